//! Fast `float` functions: a small table or an exact reduction, then a short Taylor series.
//!
//! Each takes a `float` as a `double`, and is accurate enough that rounding its result to a `float`
//! errs by less than 1 ULP. None uses FMA, so their results are the same on every processor.
//!
//! For rare operands they give NaN, and the `double` form is used. So they need no branches, and
//! the same code serves vectors.

use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_10, LOG2_E, LOG10_2, PI};

use super::tables::{ERF, ERF_DENSITY, ERF_END, EXP, EXP_BITS, EXP_STEPS};
use super::tables::{LOG, LOG_SHIFT, LOG_START, LOG_STEPS};

/// The nearest whole number, as a float and in the low bits of an integer.
#[inline(always)]
pub(super) fn nearest(x: f64) -> (f64, u64) {
    const NO_FRACTION: f64 = (3u64 << 51) as f64;
    let shifted = x + NO_FRACTION;
    (shifted - NO_FRACTION, shifted.to_bits())
}

/// `(scale, rest)` such that 2 to the power of `x * factor` is `scale * (1 + rest)`.
#[inline(always)]
fn split_power(x: f64, factor: f64) -> (f64, f64) {
    const STEP: f64 = LN_2 / EXP_STEPS as f64;
    const FAR_PAST_ANY_FLOAT: f64 = 200.0 * EXP_STEPS as f64;
    let steps = (x * (factor * EXP_STEPS as f64)).clamp(-FAR_PAST_ANY_FLOAT, FAR_PAST_ANY_FLOAT);
    let (whole, bits) = nearest(steps);
    let scale = EXP[bits as usize % EXP_STEPS].to_bits().wrapping_add(bits >> EXP_BITS << 52);
    let r = steps - whole;
    let tail = STEP * STEP / 2.0 + r * (STEP * STEP * STEP / 6.0);
    (f64::from_bits(scale), r * STEP + r * r * tail)
}

#[inline(always)]
fn power(x: f64, factor: f64) -> f64 {
    let (scale, rest) = split_power(x, factor);
    scale * (1.0 + rest)
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    power(x, LOG2_E)
}

#[inline(always)]
pub fn exp2(x: f64) -> f64 {
    power(x, 1.0)
}

#[inline(always)]
pub fn exp10(x: f64) -> f64 {
    power(x, LOG2_10)
}

#[inline(always)]
pub fn expm1(x: f64) -> f64 {
    let (scale, rest) = split_power(x, LOG2_E);
    (scale - 1.0 + scale * rest).copysign(x)
}

#[inline(always)]
pub fn sinh(x: f64) -> f64 {
    let exponential = expm1(x.abs());
    (0.5 * (exponential + exponential / (exponential + 1.0))).copysign(x)
}

#[inline(always)]
pub fn cosh(x: f64) -> f64 {
    let exponential = exp(x);
    0.5 * exponential + 0.5 / exponential
}

#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    let exponential = expm1(2.0 * x);
    exponential / (exponential + 2.0)
}

#[inline(always)]
fn is_positive_and_finite(x: f64) -> bool {
    x.to_bits().wrapping_sub(1) < f64::MAX.to_bits()
}

/// A product, since the compiler would turn a choice of `x` into a branch around its computation.
#[inline(always)]
pub(super) fn nan_unless(condition: bool, x: f64) -> f64 {
    x * if condition { 1.0 } else { f64::NAN }
}

#[inline(always)]
fn log2_of_positive(x: f64) -> f64 {
    let from_start = x.to_bits().wrapping_sub(LOG_START);
    let exponent = (from_start >> 32) as i32 >> 20;
    let significand = f64::from_bits(x.to_bits().wrapping_sub((exponent as u64) << 52));
    let (reciprocal, logarithm) = LOG[(from_start >> LOG_SHIFT) as usize % LOG_STEPS];
    let r = significand * reciprocal - 1.0;
    let square = r * r;
    let tail = (LOG2_E / -2.0 + r * (LOG2_E / 3.0)) + square * (LOG2_E / -4.0);
    (f64::from(exponent) + logarithm + r * LOG2_E) + square * tail
}

#[inline(always)]
pub fn log2(x: f64) -> f64 {
    nan_unless(is_positive_and_finite(x), log2_of_positive(x))
}

#[inline(always)]
pub fn log(x: f64) -> f64 {
    log2(x) * LN_2
}

#[inline(always)]
pub fn log10(x: f64) -> f64 {
    log2(x) * LOG10_2
}

#[inline(always)]
pub fn log1p(x: f64) -> f64 {
    // From 1e-8 up, `1 + x` is exact in a `double`. Below that the result rounds to `x`.
    if x.abs() < 1e-8 { x } else { log(1.0 + x) }
}

#[inline(always)]
pub fn pow(x: f64, y: f64) -> f64 {
    let (size, (whole, count)) = (powr(x.abs(), y), nearest(y));
    let is_whole = (whole == y) & (y.abs() < f64::from(i32::MAX));
    negated_if_odd(nan_unless((x > 0.0) | is_whole, size), count & x.to_bits() >> 63)
}

#[inline(always)]
pub fn pown(x: f64, n: i32) -> f64 {
    pow(x, n.into())
}

#[inline(always)]
pub fn powr(x: f64, y: f64) -> f64 {
    nan_unless(is_positive_and_finite(x) & y.is_finite(), exp2(y * log2_of_positive(x)))
}

/// For arguments below this size, the number of half turns times `PI_HEAD` is exact.
const REDUCIBLE: f64 = (1 << 22) as f64;

/// The sine of `x - half_turns * PI`, which must be within a quarter turn of zero.
#[inline(always)]
fn reduced_sin(x: f64, half_turns: f64) -> f64 {
    const PI_HEAD: f64 = f64::from_bits(PI.to_bits() >> 24 << 24);
    const BEYOND_DOUBLE_PI: f64 = 1.2246467991473532e-16;
    const PI_TAIL: f64 = PI - PI_HEAD + BEYOND_DOUBLE_PI;
    let r = x - half_turns * PI_HEAD - half_turns * PI_TAIL;
    let square = r * r;
    let fourth = square * square;
    let low = 1.0 + square * (-1.0 / 6.0);
    let middle = 1.0 / 120.0 + square * (-1.0 / 5040.0);
    let high = 1.0 / 362_880.0 + square * (-1.0 / 39_916_800.0) + fourth * (1.0 / 6_227_020_800.0);
    let sine = r * (low + fourth * (middle + fourth * high));
    if x.abs() < REDUCIBLE { sine } else { f64::NAN }
}

#[inline(always)]
pub(super) fn negated_if_odd(x: f64, count: u64) -> f64 {
    f64::from_bits(x.to_bits() ^ count << 63)
}

#[inline(always)]
pub fn sin(x: f64) -> f64 {
    let (half_turns, count) = nearest(x * FRAC_1_PI);
    negated_if_odd(reduced_sin(x, half_turns), count)
}

#[inline(always)]
pub fn cos(x: f64) -> f64 {
    let (half_turns, count) = nearest(x * FRAC_1_PI + 0.5);
    negated_if_odd(reduced_sin(x, half_turns - 0.5), count)
}

#[inline(always)]
pub fn tan(x: f64) -> f64 {
    sin(x) / cos(x)
}

#[inline(always)]
pub fn erf(x: f64) -> f64 {
    let size = x.abs().clamp(0.0, ERF_END);
    let (steps, index) = nearest(size * ERF_DENSITY);
    let (value, slope) = ERF[index as usize % ERF.len()];
    let node = steps / ERF_DENSITY;
    let (d, bend) = (size - node, node * node);
    let tail = (bend * (2.0 / 3.0) - 1.0 / 3.0) + d * node * (0.5 - bend * (1.0 / 3.0));
    (value + slope * d * (1.0 - node * d + d * d * tail)).copysign(x)
}
