//! The operations of atomics and collectives, on raw bits.

use clscope_ir::sync::Combine;
use clscope_ir::{BinaryOp, Type};
use half::f16;

pub fn combine(op: Combine, ty: Type, a: u64, b: u64) -> u64 {
    // An `f64` is wide enough that rounding its result again gives the correctly rounded one.
    let float = |function: fn(f64, f64) -> f64| bits(ty, function(number(ty, a), number(ty, b)));
    let integer = match op {
        Combine::Add => BinaryOp::Add,
        Combine::Mul => BinaryOp::Mul,
        Combine::SMin => BinaryOp::SMin,
        Combine::SMax => BinaryOp::SMax,
        Combine::UMin => BinaryOp::UMin,
        Combine::UMax => BinaryOp::UMax,
        Combine::And => BinaryOp::And,
        Combine::Or => BinaryOp::Or,
        Combine::Xor => BinaryOp::Xor,
        Combine::FAdd => return float(|a, b| a + b),
        Combine::FMul => return float(|a, b| a * b),
        Combine::FMin => return float(f64::min),
        Combine::FMax => return float(f64::max),
    };
    integer.apply(ty, a, b)
}

/// What an exclusive scan gives its first work-item.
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
