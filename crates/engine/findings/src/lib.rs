//! What can go wrong in a kernel, how each bug is worded, and which occurrences form one finding.
//!
//! A new bug is a type in [`bugs`] that implements [`Bug`]. The check that finds the bug reports a
//! value of that type, and no other code needs to know of it.
//!
//! This crate knows nothing of how bugs are detected, or of how reports are rendered.

mod bug;
pub mod bugs;
mod footprint;
mod log;
mod merge;
mod names;
pub mod taints;

pub use bug::{AttemptedAccess, Bug};
pub use footprint::{AccessedRange, Footprint};
pub use log::{Log, RepeatCounts, Verdict};
pub use names::{Line, Names, ObjectInfo};
