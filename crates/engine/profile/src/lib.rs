//! Counts what a kernel would cost on a GPU, where a sub-group's work-items run in lock step.
//!
//! Under the profiler a sub-group's lanes take a turn for each block, so the scheduler shows which
//! lanes run it together. Each lane writes the addresses that it uses in the block into its record.
//!
//! This crate knows nothing of checks, or of the generated code that writes the records.

mod probes;
mod profiler;
mod requests;

use std::sync::Arc;

use clscope_base::NdRange;
use clscope_report::{Counts, Profile};
use parking_lot::Mutex;

pub use probes::{Probes, Word};
pub use profiler::Profiler;
pub use requests::Position;

/// What all the threads of one launch have counted.
pub struct Totals {
    probes: Arc<Probes>,
    sub_group_size: u32,
    counts: Mutex<Vec<Counts>>,
}

impl Totals {
    pub fn new(probes: &Arc<Probes>, sub_group_size: u32) -> Totals {
        Totals {
            counts: Mutex::new(vec![Counts::default(); probes.lines.len()]),
            probes: probes.clone(),
            sub_group_size,
        }
    }

    pub fn profile(&self, kernel: &str, range: &NdRange) -> Profile {
        Profile {
            kernel: kernel.to_owned(),
            launches: 1,
            work_items: range.items(),
            sub_group_size: self.sub_group_size,
            lines: self.probes.lines.clone(),
            counts: std::mem::take(&mut self.counts.lock()),
        }
    }
}
