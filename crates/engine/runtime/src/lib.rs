//! Runs a launch: binds its arguments, schedules its groups on threads, and carries out every
//! operation that the generated code hands over.
//!
//! Each module uses only those before it: `launch` is what all groups share, `checker` makes one
//! group's checked accesses, `operations` are built from those, `group` takes a group's work-items
//! from one barrier to the next, and `workers` shares groups out. A debugger plugs in as an
//! [`Observer`], and this crate knows nothing more of it.

mod checker;
mod contention;
mod group;
mod launch;
mod operands;
mod operations;
mod workers;

pub use checker::{GroupMemory, ObservedAccess, Observer};
pub use group::{Group, Progress};
pub use launch::{CompiledKernel, Job, Monitor, Object, Outcome, Run, ShadowCache, Snapshot};
pub use workers::{MAX_RESIDENT, Workers};
