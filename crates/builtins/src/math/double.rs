//! The `double` functions that C lacks, or defines differently from OpenCL.

use std::f64::consts::PI;

pub fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

pub fn acospi(x: f64) -> f64 {
    libm::acos(x) / PI
}

pub fn asinpi(x: f64) -> f64 {
    libm::asin(x) / PI
}

pub fn atanpi(x: f64) -> f64 {
    libm::atan(x) / PI
}

pub fn atan2pi(y: f64, x: f64) -> f64 {
    libm::atan2(y, x) / PI
}

/// The exact distance from the nearest whole number, and -1 to the power of that number.
fn half_turns(x: f64) -> (f64, f64) {
    let whole = libm::rint(x);
    let is_even = libm::rint(whole / 2.0) * 2.0 == whole;
    (x - whole, if is_even { 1.0 } else { -1.0 })
}

pub fn sinpi(x: f64) -> f64 {
    let (rest, sign) = half_turns(x);
    if rest == 0.0 { 0f64.copysign(x) } else { sign * (PI * rest).sin() }
}

pub fn cospi(x: f64) -> f64 {
    let (rest, sign) = half_turns(x);
    // Adding zero turns -0 into +0.
    sign * (PI * (0.5 - rest.abs())).sin() + 0.0
}

pub fn tanpi(x: f64) -> f64 {
    let (rest, sign) = half_turns(x);
    if rest == 0.0 {
        0f64.copysign(x) * sign
    } else if rest.abs() <= 0.25 {
        libm::tan(PI * rest)
    } else {
        rest.signum() / libm::tan(PI * (0.5 - rest.abs()))
    }
}

pub fn exp10(x: f64) -> f64 {
    // Hiding the base keeps the compiler from calling C's `exp10`, which may be less accurate.
    std::hint::black_box(10f64).powf(x)
}

pub fn ilogb(x: f64) -> i32 {
    if x.is_nan() { i32::MAX } else { libm::ilogb(x) }
}

pub fn logb(x: f64) -> f64 {
    match x {
        0.0 => f64::NEG_INFINITY,
        _ if x.is_finite() => libm::ilogb(x).into(),
        _ => x.abs(),
    }
}

pub fn significand(x: f64) -> f64 {
    libm::frexp(x).0
}

pub fn pown(x: f64, n: i32) -> f64 {
    x.powf(n.into())
}

/// `x` to the power of `y`, but a NaN wherever `exp(y * log(x))` would be one.
pub fn powr(x: f64, y: f64) -> f64 {
    let zero_times_infinity = match y {
        0.0 => x == 0.0 || x.is_infinite(),
        _ => x == 1.0 && y.is_infinite(),
    };
    if x < 0.0 || x.is_nan() || y.is_nan() || zero_times_infinity {
        return f64::NAN;
    }
    x.abs().powf(y)
}

pub fn rootn(x: f64, n: i32) -> f64 {
    let is_even = n % 2 == 0;
    if n == 0 || (is_even && x < 0.0) {
        return f64::NAN;
    }
    let (base, n) = (x.abs(), f64::from(n));
    let mut root = base.powf(1.0 / n);
    if root.is_normal() {
        // Correct for the rounding error in `1 / n`, which a large logarithm magnifies.
        let lost = libm::fma(-1.0 / n, n, 1.0) / n;
        root += root * (lost * base.ln());
    }
    if is_even { root } else { root.copysign(x) }
}
