//! The tables of the fast `float` functions, summed from power series as the crate compiles.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};

macro_rules! table {
    ($length:expr, $blank:expr, |$index:ident| $entry:expr) => {{
        let (mut table, mut $index) = ([$blank; $length], 0);
        while $index < $length {
            table[$index] = $entry;
            $index += 1;
        }
        table
    }};
}

pub const EXP_BITS: u32 = 6;
pub const EXP_STEPS: usize = 1 << EXP_BITS;

/// 2 to the power of `index / EXP_STEPS`.
pub static EXP: [f64; EXP_STEPS] =
    table!(EXP_STEPS, 0.0, |index| exp(index as f64 / EXP_STEPS as f64 * LN_2));

pub const LOG_STEPS: usize = 128;
/// How many of a double's bits lie below those that index `LOG`.
pub const LOG_SHIFT: u32 = 52 - LOG_STEPS.ilog2();
/// The bits of the first interval's start, near 0.75, chosen to put 1 at the centre of another.
pub const LOG_START: u64 = 0.75f64.to_bits() - (1 << (LOG_SHIFT - 1));

/// The reciprocal of each interval's centre, and the centre's logarithm to base 2.
pub static LOG: [(f64, f64); LOG_STEPS] = table!(LOG_STEPS, (0.0, 0.0), |index| {
    let centre = f64::from_bits(0.75f64.to_bits() + ((index as u64) << LOG_SHIFT));
    (1.0 / centre, ln(centre) / LN_2)
});

/// The argument from which `erf` rounds to 1 as a `float`.
pub const ERF_END: f64 = 127.0 / ERF_DENSITY;
pub const ERF_DENSITY: f64 = 32.0;

/// The value and the slope of `erf` at `index / ERF_DENSITY`.
pub static ERF: [(f64, f64); 128] = table!(128, (0.0, 0.0), |index| {
    let x = index as f64 / ERF_DENSITY;
    let slope = FRAC_2_SQRT_PI / exp(x * x);
    (slope * erf_over_slope(x), slope)
});

const TERMS: f64 = 80.0;

const fn exp(x: f64) -> f64 {
    let (mut sum, mut n) = (1.0, TERMS);
    while n > 0.0 {
        sum = 1.0 + sum * x / n;
        n -= 1.0;
    }
    sum
}

const fn ln(x: f64) -> f64 {
    let ratio = (x - 1.0) / (x + 1.0);
    let (mut sum, mut n) = (0.0, TERMS);
    while n >= 0.0 {
        sum = 1.0 / (2.0 * n + 1.0) + sum * ratio * ratio;
        n -= 1.0;
    }
    2.0 * ratio * sum
}

const fn erf_over_slope(x: f64) -> f64 {
    let (mut sum, mut n) = (1.0, TERMS);
    while n > 0.0 {
        sum = 1.0 + sum * 2.0 * x * x / (2.0 * n + 1.0);
        n -= 1.0;
    }
    x * sum
}
