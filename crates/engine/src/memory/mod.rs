//! Device memory, and the shadow that says which of its bits are defined.

mod allocation;
mod block;
pub(crate) mod raw;

pub use allocation::Allocation;
pub(crate) use block::Block;
