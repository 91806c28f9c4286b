//! What the OpenCL builtin functions compute.
//!
//! Most of them expand into IR. An expansion has no branch, and a lane of its result depends only
//! on the lanes that the function itself uses, because the engine follows undefined bits through it.
//! The rest ([`printf`], [`image`], [`combine`]) are pure functions that the engine calls as it runs.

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

pub use combine::{combine, identity};

/// The type of a result's lanes, and their number. No result is `(Type::Void, 0)`.
pub type Shape = (clscope_ir::Type, usize);

/// Why a builtin has no expansion. The caller knows its name.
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
