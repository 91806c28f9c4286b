//! The `OpenCL.std` extended instructions, all but `printf`.

use clscope_ir::{Builder, Value};
pub use spirv::OpenclStd100Op as Instruction;

use crate::{Error, Shape};

/// How many of the instruction's last words are literal numbers, not ids.
pub fn literal_count(op: Instruction) -> usize {
    use Instruction::*;
    let has_width = matches!(op, vloadn | vload_halfn | vloada_halfn);
    usize::from(has_width || matches!(op, vstore_half_r | vstore_halfn_r | vstorea_halfn_r))
}

pub fn expand(
    _builder: &mut Builder,
    _op: Instruction,
    _operands: &[Vec<Value>],
    _literals: &[u32],
    _result: Shape,
) -> Result<Vec<Value>, Error> {
    Err(Error::Unsupported)
}
