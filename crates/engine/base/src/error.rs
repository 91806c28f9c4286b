//! Why a launch could not be run.

use std::panic::{AssertUnwindSafe, catch_unwind};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("kernel `{kernel}` uses {what}, which clscope does not support")]
    Unsupported { kernel: String, what: String },
    #[error("there is not enough memory to check this launch")]
    OutOfMemory,
    /// The system refused something that running a kernel needs.
    #[error("{0}")]
    System(String),
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

/// Turns a panic into an error. The engine runs inside the user's process, which must survive a
/// fault in clscope.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(Error::Internal(text.or(panic.downcast_ref().copied()).unwrap_or("a panic").into()))
    })
}
