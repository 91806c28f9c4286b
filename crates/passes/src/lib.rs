//! Analyses and rewrites of the IR. No pass adds, drops or moves anything that a check could see.
//! Under debug assertions each pass validates its output.

// A wildcard would let a new operation pass unnoticed.
#![deny(clippy::wildcard_enum_match_arm)]

mod arguments;
mod call_graph;
mod code_motion;
mod dead;
mod editor;
mod flatten;
mod inline;
mod lanes;
mod loops;
mod params;
mod pointers;
mod promote;
mod reconvergence;
mod routines;
mod selects;
mod simplify;
mod slots;
mod sycl;
#[cfg(test)]
mod tests;
mod unroll;
mod varying;

pub use clscope_ir::Cfg;
pub use code_motion::code_motion;
pub use editor::Editor;
pub use flatten::{Flat, FlattenError, Inlining, MAX_CALL_VALUES, SourceVariables, flatten};
pub use loops::{Loop, find_loops};
pub use params::incoming;
pub use pointers::{Pointers, Root, Targets};
pub use reconvergence::{LoopNest, Reconvergence};
pub use routines::{MAX_CALL_DEPTH, Routines, link};
pub use selects::{Arms, branches_to_selects};
pub use simplify::simplify;
pub use slots::{Slot, Slots};
pub use sycl::is_sycl_library_barrier;
pub use varying::varying;
