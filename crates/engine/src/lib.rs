//! Compiles kernels to checked machine code and runs them. It knows nothing of the OpenCL API.

mod abi;
mod codegen;
mod device;
mod findings;
mod footprint;
mod host;
mod instrument;
mod kernel;
mod launch;
mod memory;
mod profile;
mod program;
mod race;
mod runtime;
mod x86_64;

/// What a debugger needs to drive a launch.
pub mod debug {
    pub use clscope_builtins::image::ImageLayout;

    pub use crate::kernel::{Home, Probe, ProbeKind, Probed};
    pub use crate::runtime::replay::{Contents, LOCAL, PRIVATE, Touched};
    pub use crate::runtime::replay::{Debugger, Event, Extent, Replay, Skimmed, View, Who};
}

pub use device::{Device, Error, Outcome, Settings, Snapshot};
pub use footprint::{Footprint, Touch};
pub use host::{HostDevice, Locate};
pub use launch::{AddressSpace, Argument, History, Launch, NdRange, Region};
pub use memory::Allocation;
pub use program::Program;
