//! The operations of atomics and collectives, on raw bits.

use clscope_ir::Type;
use clscope_ir::sync::Combine;
use half::f16;

#[inline(always)]
pub fn combine(op: Combine, ty: Type, a: u64, b: u64) -> u64 {
    // `f64` is wide enough that rounding twice still gives the correctly rounded result.
    let float = |function: fn(f64, f64) -> f64| bits(ty, function(number(ty, a), number(ty, b)));
    match (op.on_integers(), op) {
        (Some(integer), _) => integer.apply(ty, a, b),
        (_, Combine::FAdd) => float(|a, b| a + b),
        (_, Combine::FMul) => float(|a, b| a * b),
        (_, Combine::FMin) => float(f64::min),
        _ => float(f64::max),
    }
}

/// Replaces each value with the combination of all the values up to it.
pub fn accumulate(op: Combine, ty: Type, values: &mut [u64]) {
    #[inline(always)]
    fn scan(op: Combine, ty: Type, values: &mut [u64]) {
        for index in 1..values.len() {
            values[index] = combine(op, ty, values[index - 1], values[index]);
        }
    }
    // The common cases get loops of their own, in which `combine` is an instruction or two.
    macro_rules! specialised {
        ($($op:ident $ty:ident),*) => {
            match (op, ty) {
                $((Combine::$op, Type::$ty) => scan(Combine::$op, Type::$ty, values),)*
                _ => scan(op, ty, values),
            }
        };
    }
    specialised!(
        Add I32, Add I64, SMin I32, SMax I32, UMin I32, UMax I32, And I8, Or I8,
        FAdd F32, FAdd F64, FMin F32, FMax F32
    );
}

/// The identity element of an operation, which an exclusive scan gives its first work-item.
pub fn identity(op: Combine, ty: Type) -> u64 {
    match op {
        Combine::Add | Combine::UMax | Combine::Or | Combine::Xor | Combine::FAdd => 0,
        Combine::Mul => 1,
        Combine::UMin | Combine::And => ty.mask(),
        Combine::SMin => ty.mask() >> 1,
        Combine::SMax => ty.mask() ^ (ty.mask() >> 1),
        Combine::FMul => bits(ty, 1.0),
        Combine::FMin => bits(ty, f64::INFINITY),
        Combine::FMax => bits(ty, f64::NEG_INFINITY),
    }
}

#[inline]
fn number(ty: Type, bits: u64) -> f64 {
    match ty.bits() {
        16 => f16::from_bits(bits as u16).into(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

#[inline]
fn bits(ty: Type, number: f64) -> u64 {
    match ty.bits() {
        16 => f16::from_f32(number as f32).to_bits().into(),
        32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}
