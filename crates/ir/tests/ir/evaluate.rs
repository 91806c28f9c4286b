//! The constant evaluator, at the edges where a processor would trap or differ.

use clscope_ir::Type::{F32, F64, I8, I16, I32, I64, Ptr};
use clscope_ir::{BinaryOp, Comparison, Conversion, Op, UnaryOp};

#[test]
fn integer_operations_are_total() {
    use BinaryOp::*;
    for op in [SDiv, UDiv, SRem, URem] {
        assert_eq!(op.apply(I32, 7, 0), 0, "{op:?}");
    }
    assert_eq!(SDiv.apply(I64, 1 << 63, u64::MAX), 1 << 63);
    assert_eq!(SRem.apply(I64, 1 << 63, u64::MAX), 0);
    assert_eq!(Shl.apply(I32, 1, 33), 2);
    assert_eq!(RotateLeft.apply(I64, 5, 64), 5);
    assert_eq!(UnaryOp::LeadingZeros.apply(I16, 0), 16);
    assert_eq!(UnaryOp::TrailingZeros.apply(I16, 0), 16);
}

#[test]
fn bytes_compute_as_rust_does() {
    use BinaryOp::*;
    for (a, b) in (0..=255u8).flat_map(|a| (1..=255u8).step_by(7).map(move |b| (a, b))) {
        let (signed_a, signed_b) = (a as i8, b as i8);
        for (op, expected) in [
            (Sub, a.wrapping_sub(b)),
            (SMulHigh, ((i16::from(signed_a) * i16::from(signed_b)) >> 8) as u8),
            (UMulHigh, ((u16::from(a) * u16::from(b)) >> 8) as u8),
            (SDiv, signed_a.wrapping_div(signed_b) as u8),
            (SRem, signed_a.wrapping_rem(signed_b) as u8),
            (AShr, signed_a.wrapping_shr(b.into()) as u8),
            (RotateLeft, a.rotate_left(b.into())),
            (SMin, signed_a.min(signed_b) as u8),
        ] {
            assert_eq!(op.apply(I8, a.into(), b.into()), u64::from(expected), "{op:?} {a} {b}");
        }
    }
}

#[test]
fn only_inequality_holds_for_a_nan() {
    use Comparison::*;
    let nan = f32::NAN.to_bits().into();
    assert_eq!([FEq, FNe, FLt, FLe].map(|it| it.apply(F32, nan, nan)), [false, true, false, false]);
}

#[test]
fn conversions_saturate_and_round_once() {
    use Conversion::*;
    assert_eq!(FloatToSigned.apply(F64, I32, 1e30f64.to_bits()), i32::MAX as u64);
    assert_eq!(FloatToUnsigned.apply(F64, I32, (-1f64).to_bits()), 0);
    assert_eq!(FloatToSigned.apply(F64, I64, f64::NAN.to_bits()), 0);
    // Rounding this number to `f64` first would lose the last bit, and then round it down.
    let above_tie = (1 << 60) + (1 << 36) + 1;
    let rounded = f32::from_bits(UnsignedToFloat.apply(I64, F32, above_tie) as u32);
    assert_eq!(rounded as u64, (1 << 60) + (1 << 37));
}

#[test]
fn only_null_is_a_constant_pointer() {
    let pointer = |address| Op::Convert(Conversion::IntToPtr).evaluate(&[(I64, address)], Ptr);
    assert_eq!([pointer(0), pointer(64)], [Some(0), None]);
}
