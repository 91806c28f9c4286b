//! Float functions of one lane that take only a few operations.

use clscope_ir::{Type, UnaryOp};

use crate::term::{Sign, Term};

/// The number of stored fraction bits. An `I16` is a `half`.
fn fraction_bits(ty: Type) -> u32 {
    match ty.bits() {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

/// The gap between 1 and the next number below it.
fn gap_below_one(ty: Type) -> f64 {
    0.5f64.powi(fraction_bits(ty) as i32 + 1)
}

fn infinity_bits(ty: Type) -> u64 {
    ty.mask() >> 1 >> fraction_bits(ty) << fraction_bits(ty)
}

fn quiet_nan_bits(ty: Type) -> u64 {
    infinity_bits(ty) | 1 << (fraction_bits(ty) - 1)
}

fn magnitude_bits(x: Term) -> Term {
    x.bits() & (x.ty.mask() >> 1)
}

pub fn is_nan(x: Term) -> Term {
    if x.ty.is_float() { x.differs(x) } else { magnitude_bits(x).above(infinity_bits(x.ty)) }
}

pub fn is_infinite(x: Term) -> Term {
    magnitude_bits(x).equals(infinity_bits(x.ty))
}

pub fn is_finite(x: Term) -> Term {
    magnitude_bits(x).below(infinity_bits(x.ty))
}

pub fn is_normal(x: Term) -> Term {
    let smallest = 1 << fraction_bits(x.ty);
    (magnitude_bits(x) - smallest).below(infinity_bits(x.ty) - smallest)
}

/// Whether `x` is in one of the classes that LLVM's `is.fpclass` names with these bits.
pub fn is_in_classes(x: Term, classes: u64) -> Term {
    let (magnitude, negative) = (magnitude_bits(x), x.top_bit());
    let quiet = !magnitude.below(quiet_nan_bits(x.ty));
    let zero = magnitude.equals(0);
    let subnormal = magnitude.below(1 << fraction_bits(x.ty)) & !zero;
    let sizes = [is_infinite(x), is_normal(x), subnormal, zero];
    let signed = sizes.map(|size| size & negative).into_iter();
    let signed = signed.chain(sizes.into_iter().rev().map(|size| size & !negative));
    let tests = [is_nan(x) & !quiet, quiet].into_iter().chain(signed).enumerate();
    let wanted = tests.filter(|(bit, _)| classes >> bit & 1 == 1);
    wanted.fold(x.constant(Type::Bool, 0), |any, (_, test)| any | test)
}

pub fn nan(code: Term, ty: Type) -> Term {
    let code = code.resize(ty.as_integer(), Sign::Unsigned);
    ((code & (ty.mask() >> 1)) | quiet_nan_bits(ty)).bitcast(ty)
}

/// `fabs`, `copysign`, `fma` and `nextafter` take a `half` as its bits, not widened.
pub fn fabs(x: Term) -> Term {
    if x.ty.is_float() { x.abs() } else { magnitude_bits(x) }
}

pub fn copysign([x, y]: [Term; 2]) -> Term {
    if x.ty.is_float() { x.with_sign_of(y) } else { magnitude_bits(x) | (y & 0x8000) }
}

pub fn fma(operands @ [x, y, z]: [Term; 3]) -> Term {
    if x.ty.is_float() {
        return x.fused(y, z);
    }
    // `double` keeps every bit that can affect the rounding to `half`, and `float` does not.
    let [x, y, z] = operands.map(Term::to_double);
    (x * y + z).narrow(Type::I16)
}

pub fn nextafter([x, y]: [Term; 2]) -> Term {
    let (from, to, bits) = (x.widen(), y.widen(), x.bits());
    let inward = from.below(to).equals(x.top_bit());
    let smallest = (y.bits() ^ magnitude_bits(y)) | 1;
    let next = inward.select(bits - 1, bits + 1).replace_if(from.equals(0.0), smallest);
    next.bitcast(x.ty).replace_if(from.equals(to) | is_nan(y), y).replace_if(is_nan(x), x)
}

pub fn fmax([x, y]: [Term; 2]) -> Term {
    x.replace_if(x.below(y) | is_nan(x), y)
}

pub fn fmin([x, y]: [Term; 2]) -> Term {
    x.replace_if(y.below(x) | is_nan(x), y)
}

/// IEEE's `maximum`, which unlike `fmax` propagates a NaN and orders -0 below +0.
pub fn maximum([x, y]: [Term; 2]) -> Term {
    x.replace_if(x.below(y) | is_nan(y) | (x.equals(y) & x.top_bit()), y)
}

pub fn minimum([x, y]: [Term; 2]) -> Term {
    x.replace_if(y.below(x) | is_nan(y) | (x.equals(y) & y.top_bit()), y)
}

pub fn maxmag([x, y]: [Term; 2]) -> Term {
    fmax([x, y]).replace_if(x.abs().above(y.abs()), x).replace_if(y.abs().above(x.abs()), y)
}

pub fn minmag([x, y]: [Term; 2]) -> Term {
    fmin([x, y]).replace_if(x.abs().below(y.abs()), x).replace_if(y.abs().below(x.abs()), y)
}

pub fn clamp([x, low, high]: [Term; 3]) -> Term {
    fmin([fmax([x, low]), high])
}

pub fn fdim([x, y]: [Term; 2]) -> Term {
    (x - y).replace_if(x.below(y) | x.equals(y), 0.0)
}

/// Rounds to the nearest whole number, with ties away from zero.
pub fn round([x]: [Term; 1]) -> Term {
    let almost_half = x.like(0.5 - gap_below_one(x.ty) / 2.0);
    (x + almost_half.with_sign_of(x)).unary(UnaryOp::Trunc)
}

/// The fraction and the floor of `x`. The fraction stays below 1 even when rounded to `ty`.
pub fn fract(x: Term, ty: Type) -> (Term, Term) {
    let whole = x.unary(UnaryOp::Floor);
    let (fraction, limit) = (x - whole, 1.0 - gap_below_one(ty));
    let zero = x.like(0.0).with_sign_of(x);
    let fraction = fraction.replace_if(fraction.above(limit), limit);
    (fraction.replace_if(is_infinite(x) | x.equals(0.0), zero), whole)
}

pub fn modf([x]: [Term; 1]) -> (Term, Term) {
    let whole = x.unary(UnaryOp::Trunc);
    ((x - whole).replace_if(is_infinite(x), 0.0).with_sign_of(x), whole)
}

pub fn sign([x]: [Term; 1]) -> Term {
    x.like(1.0).with_sign_of(x).replace_if(x.equals(0.0), x).replace_if(is_nan(x), 0.0)
}

pub fn smoothstep([low, high, x]: [Term; 3]) -> Term {
    let t = clamp([(x - low) / (high - low), x.like(0.0), x.like(1.0)]);
    t * t * (t * -2.0 + 3.0)
}
