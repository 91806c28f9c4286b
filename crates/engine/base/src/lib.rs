//! Ids, sizes, launches and device memory, which all of the engine's crates share.
//!
//! This crate knows nothing of a kernel's code.

mod allocation;
mod binding;
mod block;
mod error;
mod lanes;
mod launch;
mod object;
mod padded;
mod range;
pub mod raw;
mod settings;
mod x86_64;

pub use allocation::{Allocation, Taint};
pub use binding::Binding;
pub use block::Block;
pub use error::{Error, without_panic};
pub use lanes::Lanes;
pub use launch::{AddressSpace, Argument, HostSites, Launch, Region};
pub use object::ObjectId;
pub use padded::PaddedSlice;
pub use range::{NdRange, WorkItem, coordinates};
pub use settings::Settings;
pub use x86_64::{StandardFloats, equal_words};
