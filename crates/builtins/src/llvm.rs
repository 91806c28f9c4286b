//! The pure LLVM intrinsics that optimised modules keep as imports.

use clscope_ir::{Builder, Value};

use crate::{Error, Shape};

/// Takes a whole name, such as `llvm.usub.sat.i32`. `result` describes the first member of a
/// `with.overflow` function's struct; the `Bool` lanes of the second follow it in what is returned.
pub fn expand(
    _builder: &mut Builder,
    _name: &str,
    _operands: &[Vec<Value>],
    _result: Shape,
) -> Result<Vec<Value>, Error> {
    Err(Error::Unsupported)
}
