//! Conversions between numbers, with rounding modes and saturation.

use clscope_ir::{Builder, Type, Value};
pub use spirv::FPRoundingMode as Rounding;

use crate::Error;

/// What the bits of a value stand for. A `Float` in an `I16` is a `half`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Signed,
    Unsigned,
    Float,
}

/// Converts one lane. The default rounding is to nearest for a float, and to zero for an integer.
pub fn convert(
    _builder: &mut Builder,
    _value: Value,
    _from: Number,
    _to: (Number, Type),
    _rounding: Option<Rounding>,
    _saturate: bool,
) -> Result<Value, Error> {
    Err(Error::Unsupported)
}
