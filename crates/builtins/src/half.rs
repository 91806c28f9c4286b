//! Conversions to and from `half`. Arithmetic on a `half` is `widen`, the `F32` operation, then
//! `narrow`.

use std::cell::RefCell;

use clscope_ir::{Builder, Conversion, Type, Value};

use crate::native::native;
use crate::rounding::{Rounding, rounding_from};
use crate::term::{Sign, Term, call_native};

const INFINITY: u16 = 0x7C00;

/// Converts a `half` to an `F32`. Any other value is returned unchanged.
pub fn widen(builder: &mut Builder, value: Value) -> Value {
    Term::new(&RefCell::new(builder), value).widen().value
}

/// Rounds a float to the nearest `half` if `to` is `I16`. Otherwise returns the value unchanged.
pub fn narrow(builder: &mut Builder, value: Value, to: Type) -> Value {
    Term::new(&RefCell::new(builder), value).narrow(to).value
}

impl Term<'_> {
    pub(crate) fn widen(self) -> Self {
        if self.ty != Type::I16 {
            return self;
        }
        let bits = self.resize(Type::I32, Sign::Unsigned);
        let moved = (bits & 0x7FFF) << 13;
        // The multiplication corrects the exponent's bias, and also normalises a subnormal.
        let finite = (moved.bitcast(Type::F32) * 2f64.powi(112)).bits();
        let magnitude = moved.below(u64::from(INFINITY) << 13).select(finite, moved | 0x7F80_0000);
        (magnitude | ((bits & 0x8000) << 16)).bitcast(Type::F32)
    }

    pub(crate) fn narrow(self, to: Type) -> Self {
        if to == Type::I16 && self.ty.is_float() { self.round_to_half(Rounding::RTE) } else { self }
    }

    pub(crate) fn round_to_half(self, rounding: Rounding) -> Self {
        let code = native!("half", |x: f64, mode: u32| -> u16 { round(x, rounding_from(mode)) });
        call_native(code, &[self.to_double(), self.constant(Type::I32, rounding as u64)])
    }

    pub(crate) fn to_double(self) -> Self {
        self.widen().convert(Conversion::FloatResize, Type::F64)
    }

    /// Converts a float to any float type, rounding to nearest.
    pub(crate) fn round_to(self, to: Type) -> Self {
        if to == Type::I16 { self.narrow(to) } else { self.convert(Conversion::FloatResize, to) }
    }
}

/// Rounds to a `half`. The `half` crate cannot be used: it has no directed rounding, and rounds an
/// `f64` twice.
#[inline(always)]
fn round(x: f64, rounding: Rounding) -> u16 {
    let sign = (x.to_bits() >> 48) as u16 & 0x8000;
    let bits = x.abs().to_bits();
    if !x.is_finite() {
        return sign | INFINITY | if x.is_nan() { 0x200 | (bits >> 42) as u16 & 0x3FF } else { 0 };
    }
    let outward = rounding == if sign == 0 { Rounding::RTP } else { Rounding::RTN };
    let exponent = (bits >> 52) as i32 - 1023;
    if exponent > 15 {
        return sign | (INFINITY - u16::from(!outward && rounding != Rounding::RTE));
    }
    let significand = bits & ((1 << 52) - 1) | u64::from(bits != 0) << 52;
    let dropped = 42 + (-14 - exponent).clamp(0, 20);
    let bias = match rounding {
        Rounding::RTE => (1 << (dropped - 1)) - 1 + (significand >> dropped & 1),
        _ if outward => (1 << dropped) - 1,
        _ => 0,
    };
    // The leading one, and any carry out of the fraction, add to the exponent field.
    sign | ((((exponent + 14).max(0) as u16) << 10) + ((significand + bias) >> dropped) as u16)
}
