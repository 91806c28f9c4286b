//! Runs a launch forwards and backwards for a debugger, by restoring memory and running groups
//! again.
//!
//! It knows nothing of breakpoints, of expressions, or of the debugger's front ends.

mod addresses;
mod event;
mod fast_forward;
mod observed;
mod probed;
mod replay;
mod undo_log;
mod view;

pub use addresses::{LOCAL, PRIVATE, is_same_memory};
pub use event::{Event, TracedAccess};
pub use probed::{Home, Probe, ProbeKind, Probed, mark_statements};
pub use replay::{Debugger, FastForwarded, Replay, debug};
pub use undo_log::Contents;
pub use view::{Extent, View};
