//! Writes clscope's files so that nothing is lost.
//!
//! Every file is written atomically: a reader, or a run that fails, sees the old contents or the
//! new ones and never a part. A file that the user names goes through [`Outputs`], which also
//! refuses to replace an input or a source.

mod atomic;
mod output;

pub use atomic::{AtomicFile, write_atomically};
pub use output::{Format, Output, Outputs};
