//! Fast `double` functions: an exact reduction, then a Taylor series. Each is well within the
//! specification's bound on its error.
//!
//! As in [`super::single`], they have no branches and no FMA, and give NaN for rare operands.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E, SQRT_2};

use super::single::{nan_unless, nearest, negated_if_odd};

/// A constant as a short head, whose product with a number below 2²⁰ is exact, and the rest.
const fn split(rounded: f64, beyond_double: f64) -> (f64, f64) {
    let head = f64::from_bits(rounded.to_bits() >> 20 << 20);
    (head, rounded - head + beyond_double)
}

const LN_2_PARTS: (f64, f64) = split(LN_2, 2.3190468138462996e-17);
const QUARTER_TURN: (f64, f64) = split(FRAC_PI_2, 6.123233995736766e-17);

/// The reciprocals of the factorials of `first`, `first + step` and so on.
const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let (mut all, mut factorial, mut n) = ([0.0; N], 1.0, 1);
    while n < first + N * step {
        factorial *= n as f64;
        if n >= first && (n - first).is_multiple_of(step) {
            all[(n - first) / step] = 1.0 / factorial;
        }
        n += 1;
    }
    all
}

/// Sums the even and the odd terms apart, which halves the chain of dependent operations.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let (square, mut sums) = (x * x, [coefficients[N - 2], coefficients[N - 1]]);
    for pair in coefficients[..N - 2].chunks_exact(2).rev() {
        sums = [sums[0] * square + pair[0], sums[1] * square + pair[1]];
    }
    sums[0] + x * sums[1]
}

/// e to the power of a small `r`, times 2 to the power of a count from [`nearest`].
#[inline(always)]
fn scaled_exp(r: f64, count: u64) -> f64 {
    let near_one = 1.0 + (r + r * r * polynomial(r, const { inverse_factorials::<12>(2, 1) }));
    near_one * f64::from_bits(count.wrapping_add(1023) << 52)
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let (whole, count) = nearest(x * LOG2_E);
    let r = x - whole * LN_2_PARTS.0 - whole * LN_2_PARTS.1;
    nan_unless(x.abs() < 700.0, scaled_exp(r, count))
}

#[inline(always)]
pub fn exp2(x: f64) -> f64 {
    let (whole, count) = nearest(x);
    nan_unless(x.abs() < 1000.0, scaled_exp((x - whole) * LN_2, count))
}

/// `(e, l)` such that the natural logarithm of `x` is `e * LN_2 + l`.
#[inline(always)]
fn split_log(x: f64) -> (f64, f64) {
    const ATANH: [f64; 10] = {
        let (mut all, mut k) = ([0.0; 10], 0);
        while k < all.len() {
            all[k] = 2.0 / (2 * k + 3) as f64;
            k += 1;
        }
        all
    };
    let exponent = (x.to_bits().wrapping_sub((SQRT_2 / 2.0).to_bits()) >> 32) as i32 >> 20;
    let f = f64::from_bits(x.to_bits().wrapping_sub((exponent as u64) << 52)) - 1.0;
    // ln(1 + f) is 2 atanh(s), and 2s is f - fs. The exact `f` is added last.
    let s = f / (2.0 + f);
    let rest = s * (f - s * s * polynomial(s * s, ATANH));
    (exponent.into(), nan_unless((f64::MIN_POSITIVE..=f64::MAX).contains(&x), f - rest))
}

#[inline(always)]
pub fn log(x: f64) -> f64 {
    let (exponent, small) = split_log(x);
    exponent * LN_2_PARTS.0 + (small + exponent * LN_2_PARTS.1)
}

#[inline(always)]
pub fn log2(x: f64) -> f64 {
    let (exponent, small) = split_log(x);
    exponent + small * LOG2_E
}

/// The sine and cosine of what is left of `x` after whole quarter turns, and the count of those.
#[inline(always)]
fn reduced(x: f64) -> (f64, f64, u64) {
    const MOST_TURNS: f64 = (1 << 20) as f64;
    let (turns, count) = nearest(x * FRAC_2_PI);
    let r = x - turns * QUARTER_TURN.0 - turns * QUARTER_TURN.1;
    // Close to a multiple of a quarter turn, the rest would need more digits of pi.
    let is_accurate = (turns.abs() < MOST_TURNS) & (r.abs() >= turns.abs() / (1 << 28) as f64);
    let z = nan_unless(is_accurate, -r * r);
    let sine = r + r * z * polynomial(z, const { inverse_factorials::<8>(3, 2) });
    let cosine = 1.0 + z * polynomial(z, const { inverse_factorials::<8>(2, 2) });
    (sine.copysign(r), cosine, count)
}

#[inline(always)]
fn turned_sine(sine: f64, cosine: f64, quarters: u64) -> f64 {
    negated_if_odd(if quarters & 1 == 0 { sine } else { cosine }, quarters >> 1)
}

#[inline(always)]
pub fn sin(x: f64) -> f64 {
    let (sine, cosine, count) = reduced(x);
    turned_sine(sine, cosine, count)
}

#[inline(always)]
pub fn cos(x: f64) -> f64 {
    let (sine, cosine, count) = reduced(x);
    turned_sine(sine, cosine, count.wrapping_add(1))
}

#[inline(always)]
pub fn tan(x: f64) -> f64 {
    sin(x) / cos(x)
}
