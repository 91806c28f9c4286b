//! The operations of atomics and collectives, on raw bits.

use clscope_ir::Type;
use clscope_ir::sync::Combine;
use half::f16;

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

fn number(ty: Type, bits: u64) -> f64 {
    match ty.bits() {
        16 => f16::from_bits(bits as u16).into(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn bits(ty: Type, number: f64) -> u64 {
    match ty.bits() {
        16 => f16::from_f32(number as f32).to_bits().into(),
        32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}
