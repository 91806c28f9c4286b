//! Launches that were recorded on a real device: their folder, and how to run them again.
#![allow(clippy::macro_metavars_in_unsafe, reason = "the macros are the C boundary")]

mod compare;
mod element;
mod folder;
mod host;
mod manifest;
mod npy;
pub mod opencl;
mod pointers;
mod signature;

pub use compare::{Comparison, Difference, Tolerance};
pub use element::Element;
pub use folder::{Capture, Writer};
pub use host::{Outcome, run};
pub use manifest::{Argument, File, Image, Launch, Manifest, Memory, MemoryKind, Unit, Value};
pub use pointers::words;
pub use signature::{Parameter, Pointer, Signature};
