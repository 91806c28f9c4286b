//! SPIR-V's own instructions that are more than one IR operation.

use clscope_ir::{Builder, Value};

use crate::{Error, Shape};

/// Takes `FRem`, `FMod`, `Dot`, `IsNan`, `IsInf`, `IsFinite`, `IsNormal`, `SignBitSet`,
/// `LessOrGreater`, `Ordered`, `Unordered`, `BitReverse`, `BitFieldInsert`, `BitFieldSExtract`,
/// `BitFieldUExtract` and `QuantizeToF16`.
pub fn expand(
    _builder: &mut Builder,
    _op: spirv::Op,
    _operands: &[Vec<Value>],
    _result: Shape,
) -> Result<Vec<Value>, Error> {
    Err(Error::Unsupported)
}
