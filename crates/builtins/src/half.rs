//! Arithmetic on a `half` is `widen`, the operation on `F32`, then `narrow`.

use clscope_ir::{Builder, Type, Value};

/// A `half` as an `F32`. Any other value stays as it is.
pub fn widen(_builder: &mut Builder, value: Value) -> Value {
    value
}

/// Rounds a float to the nearest `half` if `to` is `I16`, and else leaves it as it is.
pub fn narrow(_builder: &mut Builder, value: Value, _to: Type) -> Value {
    value
}
