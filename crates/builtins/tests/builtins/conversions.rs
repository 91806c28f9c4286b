use clscope_builtins::convert::{Number, Rounding, convert};
use clscope_ir::Type;
use half::f16;

use crate::{awkward_bits, evaluate};

const ROUNDINGS: [Rounding; 4] = [Rounding::RTE, Rounding::RTZ, Rounding::RTP, Rounding::RTN];
const FLOATS: [Type; 3] = [Type::I16, Type::F32, Type::F64];

type Kind = (Number, Type);

fn integers() -> impl Iterator<Item = Kind> {
    let both = |ty| [(Number::Signed, ty), (Number::Unsigned, ty)];
    [Type::I8, Type::I16, Type::I32, Type::I64].into_iter().flat_map(both)
}

fn saturating(bits: u64, from: Kind, to: Kind, rounding: Rounding) -> u64 {
    evaluate(&[(from.1, &[bits])], |builder, operands| {
        Ok(vec![convert(builder, operands[0][0], from.0, to, Some(rounding), true)?])
    })[0]
}

fn integer((number, ty): Kind, bits: u64) -> i128 {
    if number == Number::Signed { ty.signed(bits).into() } else { bits.into() }
}

fn clamped((number, ty): Kind, exact: i128) -> u64 {
    let low = if number == Number::Signed { -1 << (ty.bits() - 1) } else { 0 };
    exact.clamp(low, low + i128::from(ty.mask())) as u64 & ty.mask()
}

pub fn float(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::I16 => f16::from_bits(bits as u16).into(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// Rounds `significand * 2^exponent` to a float type, in integer arithmetic.
fn rounded(significand: i128, exponent: i32, ty: Type, rounding: Rounding) -> f64 {
    let (precision, finest, largest) = match ty {
        Type::I16 => (11, -24, 65504.0),
        Type::F32 => (24, -149, f32::MAX.into()),
        _ => (53, -1074, f64::MAX),
    };
    let length = 128 - significand.abs().leading_zeros() as i32;
    let dropped = (length - precision).max(finest - exponent).max(0);
    let unit = 1 << dropped.min(100);
    let (below, rest) = (significand.div_euclid(unit), significand.rem_euclid(unit));
    let toward_infinity = match rounding {
        Rounding::RTE => (2 * rest, below & 1) > (unit, 0),
        Rounding::RTZ => significand < 0,
        _ => rounding == Rounding::RTP,
    };
    let steps = below + i128::from(toward_infinity && rest != 0);
    let value = libm::ldexp(steps as f64, exponent + dropped);
    let may_overflow = rounding == Rounding::RTE || toward_infinity == (significand > 0);
    match value.abs() > largest {
        true if may_overflow => f64::INFINITY.copysign(value),
        _ => value.clamp(-largest, largest),
    }
}

#[test]
fn integers_convert_to_every_type() {
    let mut random = fastrand::Rng::with_seed(2);
    for from in integers().flat_map(|from| [from; 300]) {
        let bits = awkward_bits(&mut random, from.1);
        let exact = integer(from, bits);
        for to in integers() {
            assert_eq!(saturating(bits, from, to, Rounding::RTZ), clamped(to, exact));
        }
        for (ty, rounding) in FLOATS.into_iter().flat_map(|ty| ROUNDINGS.map(|mode| (ty, mode))) {
            let got = float(ty, saturating(bits, from, (Number::Float, ty), rounding));
            assert_eq!(got, rounded(exact, 0, ty, rounding), "{exact} {ty:?} {rounding:?}");
        }
    }
}

#[test]
fn floats_convert_to_every_type() {
    let mut random = fastrand::Rng::with_seed(3);
    for ty in FLOATS.into_iter().flat_map(|ty| [ty; 3000]) {
        let (from, rounding) = ((Number::Float, ty), ROUNDINGS[random.usize(..4)]);
        let moderate =
            libm::ldexp(awkward_bits(&mut random, Type::I64) as i64 as f64, random.i32(-90..9));
        let bits = match ty {
            Type::F64 if random.u8(..4) > 0 => moderate.to_bits(),
            Type::F32 if random.bool() => (moderate as f32).to_bits().into(),
            _ => random.u64(..) & ty.mask(),
        };
        let x = float(ty, bits);
        let whole = [x.round_ties_even(), x.trunc(), x.ceil(), x.floor()][rounding as usize];
        for to in integers() {
            assert_eq!(saturating(bits, from, to, rounding), clamped(to, whole as i128));
        }
        for to in FLOATS {
            let got = float(to, saturating(bits, from, (Number::Float, to), rounding));
            let (fraction, exponent) = libm::frexp(x);
            let significand = libm::ldexp(fraction, 53) as i128;
            let expected =
                if x.is_finite() { rounded(significand, exponent - 53, to, rounding) } else { x };
            let same = got.to_bits() == expected.copysign(x).to_bits();
            assert!(same || (got.is_nan() && x.is_nan()), "{x:e} {to:?} {rounding:?}: {got:e}");
        }
    }
}
