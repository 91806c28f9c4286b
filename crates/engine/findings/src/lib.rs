//! What can go wrong in a kernel, how it is worded, and which occurrences are one finding.
//!
//! A new bug is a type in [`bugs`] that implements [`Bug`]. The rule that finds it reports a value
//! of that type, and nothing else needs to know of it.

mod bug;
pub mod bugs;
mod footprint;
mod log;
mod names;

pub use bug::{AttemptedAccess, Bug};
pub use footprint::{AccessedRange, Footprint};
pub use log::{Log, RepeatCounts};
pub use names::{Names, ObjectInfo};
