//! OpenCL's `printf`.

use clscope_ir::Type;

#[derive(Clone, Debug)]
pub struct Argument {
    pub ty: Type,
    /// Zero-extended bits.
    pub lanes: Vec<u64>,
}

/// A format that is malformed or doesn't fit its arguments.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("`{0}` is not a conversion of OpenCL's printf")]
    Malformed(String),
}

/// Appends the text to `out`. `string_at(i)` gives the text that argument `i` points to.
pub fn format(
    format: &[u8],
    _arguments: &[Argument],
    _string_at: &mut dyn FnMut(usize) -> Vec<u8>,
    _out: &mut Vec<u8>,
) -> Result<(), Mismatch> {
    Err(Mismatch::Malformed(String::from_utf8_lossy(format).into()))
}
