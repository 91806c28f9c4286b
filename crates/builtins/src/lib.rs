//! What the OpenCL builtin functions compute.
//!
//! Most builtins expand into IR. The engine tracks undefined bits through that IR, so an expansion
//! has no branch, and each result lane depends only on the lanes that the builtin itself uses. The
//! rest ([`printf`], [`image`], [`combine`]) are pure functions that the engine calls at run time.

mod call;
mod combine;
pub mod convert;
mod float;
mod geometric;
pub mod half;
pub mod image;
pub mod instruction;
mod integer;
pub mod llvm;
mod math;
mod native;
pub mod opencl_std;
pub mod printf;
mod rounding;
mod term;
mod vector;

pub use combine::{accumulate, combine, identity};

/// The type and number of a result's lanes. A builtin without a result has `(Type::Void, 0)`.
pub type Shape = (clscope_ir::Type, usize);

/// Why a builtin has no expansion. The caller adds the builtin's name to the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is not supported")]
    Unsupported,
    #[error("its operands or its result have the wrong number or type")]
    WrongOperands,
}

fn require(condition: bool) -> Result<(), Error> {
    condition.then_some(()).ok_or(Error::WrongOperands)
}
