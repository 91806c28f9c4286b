//! Data races.
//!
//! The rule: two accesses to one byte by different work-items, one a write, that the OpenCL memory
//! model leaves unordered. The promise: a race is found whichever access ran first, and accesses
//! that are ordered are never reported.
//!
//! `model` has the ordering rules. Each granule of shared memory remembers earlier accesses as
//! [`Record`]s. A record is stamped with an *epoch*, a number that belongs to one group and grows at
//! its barriers and releases. This crate knows nothing of the IR or of generated code.

mod cells;
mod clock;
pub mod compact;
mod epochs;
mod history;
mod model;
mod overflow;
mod record;
mod release;
mod shadow;
mod timeline;
mod vector_clock;

pub use cells::Cells;
pub use clock::Clock;
pub use compact::CompactFormat;
pub use epochs::Epochs;
pub use history::{Conflict, NewAccess, Pruning};
pub use model::{Barrier, Memory, PerMemory, Scope, Semantics};
pub use overflow::Overflow;
pub use record::{AccessKind, Record};
pub use release::{AtomicStep, Releases};
pub use shadow::{Shadow, ShadowContext, ShadowPool};
pub use timeline::{Order, Timeline};
