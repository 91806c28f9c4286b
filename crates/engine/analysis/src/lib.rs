//! Facts about a kernel: its objects, which accesses may share memory, and how its work-items wait.
//!
//! This crate knows nothing of launches, so each fact holds for all of them.

mod gathers;
mod kernel;
mod normalise;
mod objects;
mod program;
mod sharing;
mod speculation;
mod waiting;

pub use gathers::Gather;
pub use kernel::{Kernel, KernelIndex, Role};
pub use normalise::{MOST_LANES, unit};
pub use objects::{Declared, Objects, local_stride};
pub use program::Program;
pub use sharing::{Cluster, Sharing, Touch, Usage, ends_interval};
pub use waiting::{Waiting, orders_memory};
