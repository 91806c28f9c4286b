//! Device memory, and the shadow that says which of its bits are defined.

mod allocation;
mod block;
mod isolated;
pub(crate) mod raw;

pub use allocation::Allocation;
pub(crate) use block::Block;
pub(crate) use isolated::Isolated;
