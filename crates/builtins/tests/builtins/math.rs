use std::f64::consts::PI;

use clscope_builtins::opencl_std::Instruction::{self, *};
use clscope_ir::Type;

use crate::conversions::float;
use crate::run;

const INFINITY: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const EDGES: [f32; 10] = [0.0, 0.5, 1.0, 2.0, 3.0, 1e-45, 1e10, f32::MAX, f32::INFINITY, f32::NAN];

fn edges() -> impl Iterator<Item = f32> {
    EDGES.into_iter().flat_map(|x| [x, -x])
}

fn samples(seed: u64) -> impl Iterator<Item = f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..5000).map(move |_| match random.u8(..4) {
        0 => f32::from_bits(random.u32(..)),
        1 => (f64::from(random.i32(-100_000..100_000)) * PI / 2.0) as f32,
        2 => 1.0 + (random.f32() - 0.5) * 0.5f32.powi(random.i32(0..20)),
        _ => (random.f32() - 0.5) * 2f32.powi(random.i32(-12..9)),
    })
}

fn assert_within_an_ulp(op: Instruction, operands: &[f32], exact: f64) {
    let bits: Vec<u64> = operands.iter().map(|x| x.to_bits().into()).collect();
    let lanes: Vec<_> = bits.chunks(1).map(|lane| (Type::F32, lane)).collect();
    let got = f32::from_bits(run(op, &lanes, (Type::F32, 1))[0] as u32);
    let ulp = libm::ldexp(1.0, libm::ilogb(exact).clamp(-126, 127) - 23);
    let is_right = got.to_bits() == (exact as f32).to_bits()
        || (got.is_nan() && exact.is_nan())
        || (exact != 0.0 && (f64::from(got) - exact).abs() < ulp);
    assert!(is_right, "{op:?}{operands:?} is {got:e}, not {exact:e}");
}

#[test]
fn fast_floats_are_within_an_ulp() {
    for x in edges().chain(samples(4)) {
        let wide = f64::from(x);
        for (op, exact) in [
            (cos, wide.cos()),
            (cosh, wide.cosh()),
            (erf, libm::erf(wide)),
            (exp, wide.exp()),
            (exp10, 10f64.powf(wide)),
            (exp2, wide.exp2()),
            (expm1, wide.exp_m1()),
            (log, wide.ln()),
            (log10, wide.log10()),
            (log1p, wide.ln_1p()),
            (log2, wide.log2()),
            (round, wide.round()),
            (sin, wide.sin()),
            (sinh, wide.sinh()),
            (tan, wide.tan()),
            (tanh, wide.tanh()),
        ] {
            assert_within_an_ulp(op, &[x], exact);
        }
    }
    let edge_pairs = edges().flat_map(|x| edges().map(move |y| (x, y)));
    for (x, y) in edge_pairs.chain(samples(5).zip(samples(6))) {
        for y in [y, y.round()] {
            assert_within_an_ulp(pow, &[x, y], f64::from(x).powf(y.into()));
            assert_within_an_ulp(nextafter, &[x, y], libm::nextafterf(x, y).into());
        }
    }
}

fn doubles(op: Instruction, operands: &[&[f64]], lanes: usize) -> Vec<f64> {
    let bits = |operand: &&[f64]| operand.iter().map(|x| x.to_bits()).collect();
    let bits: Vec<Vec<u64>> = operands.iter().map(bits).collect();
    let mut operands: Vec<_> = bits.iter().map(|lanes| (Type::F64, &lanes[..])).collect();
    operands.extend(matches!(op, fract | modf).then_some((Type::Ptr, &[0][..])));
    run(op, &operands, (Type::F64, lanes)).into_iter().map(f64::from_bits).collect()
}

#[test]
fn fast_doubles_are_close_to_the_c_librarys() {
    let mut random = fastrand::Rng::with_seed(7);
    let near_turns = (-3000..3000).map(|it| (f64::from(it).powi(3) / 9999.0).round() * PI / 2.0);
    let filled = samples(8).map(|x| f64::from(x) * (1.0 + random.f64() * 1e-7));
    for x in edges().map(f64::from).chain([1e-310, 709.7, -744.0]).chain(near_turns).chain(filled) {
        for (op, expected, ulps) in [
            (cos, x.cos(), 2),
            (exp, x.exp(), 1),
            (exp2, x.exp2(), 1),
            (log, x.ln(), 1),
            (log2, x.log2(), 2),
            (sin, x.sin(), 2),
            (tan, x.tan(), 4),
        ] {
            let got = doubles(op, &[&[x]], 1)[0];
            let is_close = got.to_bits().abs_diff(expected.to_bits()) <= ulps;
            assert!(is_close || got.is_nan() && expected.is_nan(), "{op:?}({x:e}) is {got:e}");
        }
    }
}

/// Compares as text, so that NaNs are equal and the signs of zeros count.
fn assert_gives(op: Instruction, operands: &[&[f64]], lanes: usize, expected: &[f64]) {
    let got = doubles(op, operands, lanes);
    assert_eq!(format!("{got:?}"), format!("{expected:?}"), "{op:?}{operands:?}");
}

#[test]
fn edge_cases_are_those_of_opencl() {
    let lanewise = |op, operands: &[&[f64]], expected: &[f64]| {
        assert_gives(op, operands, operands[0].len(), expected);
    };
    lanewise(sinpi, &[&[3.0, -3.0, 1.5, INFINITY]], &[0.0, -0.0, -1.0, NAN]);
    lanewise(cospi, &[&[0.5, 1.5, 3.0, 1e300]], &[0.0, 0.0, -1.0, 1.0]);
    lanewise(tanpi, &[&[1.0, -1.0, -2.0, 0.5, 1.5]], &[-0.0, 0.0, -0.0, INFINITY, -INFINITY]);
    lanewise(powr, &[&[-1.0, 0.0, 1.0, -0.0], &[2.0, 0.0, NAN, -1.0]], &[NAN, NAN, NAN, INFINITY]);
    lanewise(fmax, &[&[NAN, 1.0], &[2.0, NAN]], &[2.0, 1.0]);
    lanewise(fdim, &[&[INFINITY, 3.0, NAN], &[INFINITY, 1.0, 1.0]], &[0.0, 2.0, NAN]);
    lanewise(sign, &[&[-0.0, NAN, -7.0]], &[-0.0, 0.0, -1.0]);
    lanewise(logb, &[&[0.0, 5e-324, -INFINITY]], &[-INFINITY, -1074.0, INFINITY]);
    lanewise(fract, &[&[-1e-300, -INFINITY]], &[1f64.next_down(), -0.0, -1.0, -INFINITY]);
    lanewise(modf, &[&[-2.0, INFINITY]], &[-0.0, 0.0, -2.0, INFINITY]);
}

#[test]
fn geometry_survives_huge_and_tiny_lanes() {
    for scale in [1.0, 2f64.powi(1000), 2f64.powi(-1000)] {
        assert_gives(length, &[&[3.0 * scale, 4.0 * scale]], 1, &[5.0 * scale]);
        assert_gives(normalize, &[&[3.0 * scale, -4.0 * scale]], 2, &[0.6, -0.8]);
    }
    assert_gives(normalize, &[&[0.5f64.powi(500), 2f64.powi(410)]], 2, &[0.5f64.powi(910), 1.0]);
    assert_gives(normalize, &[&[0.0, -0.0]], 2, &[0.0, -0.0]);
    assert_gives(normalize, &[&[-INFINITY, 5.0]], 2, &[-1.0, 0.0]);
    assert_gives(normalize, &[&[NAN, 5.0]], 2, &[NAN, NAN]);
    assert_gives(
        cross,
        &[&[1.0, 2.0, 3.0, 9.0], &[4.0, 5.0, 6.0, 9.0]],
        4,
        &[-3.0, 6.0, -3.0, 0.0],
    );
}

#[test]
fn a_half_fma_rounds_once() {
    // 1.5 * 683 is a tie between two halves, which the smallest addend must break.
    let [x, y, z] = [0x3E00, 0x6156, 0x0001].map(|bits| [bits]);
    let got = run(fma, &[(Type::I16, &x), (Type::I16, &y), (Type::I16, &z)], (Type::I16, 1));
    assert_eq!(float(Type::I16, got[0]), 1025.0);
}
