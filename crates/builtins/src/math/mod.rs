//! Math functions that generated code calls.
//!
//! Each function has a `double` form. The `float` form rounds the `double` result, unless
//! [`single`] has a faster implementation.

pub mod double;
pub mod single;
mod tables;

use clscope_ir::{Native, Type};

use crate::native::native;
use crate::term::{Term, call_native};

#[derive(Clone, Copy)]
pub struct Function {
    pub single: &'static Native,
    pub double: &'static Native,
}

impl Function {
    pub fn call<'a>(self, operands: &[Term<'a>]) -> Term<'a> {
        call_native(if operands[0].ty == Type::F32 { self.single } else { self.double }, operands)
    }
}

macro_rules! function {
    ($double:path; $($operand:ident: $narrow:ty | $wide:ty),+) => {
        $crate::math::function!($double; $($operand: $wide),+;
            $crate::native::native!(stringify!($double), |$($operand: $narrow),+| -> f32 {
                $double($(<$wide>::from($operand)),+) as f32
            })
        )
    };
    ($double:path, $single:path; $($operand:ident: $narrow:ty | $wide:ty),+) => {
        $crate::math::function!($double; $($operand: $wide),+;
            $crate::native::native!(stringify!($single), |$($operand: $narrow),+| -> f32 {
                $(let $operand = <$wide>::from($operand);)+
                let usual = $single($($operand),+);
                (if usual.is_nan() { $double($($operand),+) } else { usual }) as f32
            }, {
                $single($(<$wide>::from($operand)),+) as f32
            })
        )
    };
    ($double:path; $($operand:ident: $wide:ty),+; $single:expr) => {
        $crate::math::Function {
            single: $single,
            double: $crate::native::native!(stringify!($double), |$($operand: $wide),+| -> f64 {
                $double($($operand),+)
            }),
        }
    };
}

macro_rules! unary {
    ($($form:path),+) => { $crate::math::function!($($form),+; x: f32 | f64) };
}

macro_rules! binary {
    ($($form:path),+) => { $crate::math::function!($($form),+; x: f32 | f64, y: f32 | f64) };
}

macro_rules! with_integer {
    ($($form:path),+) => { $crate::math::function!($($form),+; x: f32 | f64, n: i32 | i32) };
}

pub(crate) use {binary, function, unary, with_integer};

pub const COS: Function = unary!(f64::cos, single::cos);
pub const FMOD: Function = binary!(libm::fmod);
pub const LGAMMA: Function = unary!(libm::lgamma);
pub const REMAINDER: Function = binary!(libm::remainder);
pub const SIN: Function = unary!(f64::sin, single::sin);

pub fn ilogb(x: Term) -> Term {
    call_native(native!("ilogb", |x: f64| -> i32 { double::ilogb(x) }), &[x.to_double()])
}

pub fn frexp([x]: [Term; 1]) -> (Term, Term) {
    let exponent = native!("frexp", |x: f64| -> i32 { libm::frexp(x).1 });
    (unary!(double::significand).call(&[x]), call_native(exponent, &[x.to_double()]))
}

pub fn lgamma_r([x]: [Term; 1]) -> (Term, Term) {
    let sign = native!("lgamma_r", |x: f64| -> i32 { libm::lgamma_r(x).1 });
    (LGAMMA.call(&[x]), call_native(sign, &[x.to_double()]))
}

pub fn remquo([x, y]: [Term; 2]) -> (Term, Term) {
    let quotient = native!("remquo", |x: f64, y: f64| -> i32 { libm::remquo(x, y).1 % 128 });
    (REMAINDER.call(&[x, y]), call_native(quotient, &[x.to_double(), y.to_double()]))
}
