//! Runs a launch forwards and back for a debugger. It knows nothing of the debugger's front ends.

mod addresses;
mod event;
mod journal;
mod observed;
mod probed;
mod replay;
mod skim;
mod view;

pub use addresses::{LOCAL, PRIVATE, is_same_memory};
pub use event::{Event, Touched};
pub use journal::Contents;
pub use probed::{Home, Probe, ProbeKind, Probed, mark_statements};
pub use replay::{Debugger, Replay, Skimmed, debug};
pub use view::{Extent, View};
