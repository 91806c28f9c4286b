//! Compiles kernels to checked machine code and runs them. It knows nothing of the OpenCL API.

mod device;
mod footprint;
mod launch;
mod memory;
mod program;

pub use device::{Device, Error, Outcome, Settings, Snapshot};
pub use footprint::{Footprint, Touch};
pub use launch::{AddressSpace, Argument, History, Launch, NdRange, Region};
pub use memory::Allocation;
pub use program::Program;
