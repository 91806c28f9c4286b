//! Runs a launch forwards and back for a debugger. It knows nothing of the debugger's front ends.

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
