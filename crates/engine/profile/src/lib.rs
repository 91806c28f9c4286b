//! Counts what a kernel would cost on a GPU, where a sub-group's work-items run in lockstep.
//!
//! On the virtual device they run one after another. So each work-item logs the blocks that it
//! enters and the addresses that it uses, and the logs of a sub-group are then replayed together.
//!
//! This crate knows nothing of checks, or of the generated code that writes the logs.

mod lockstep;
mod log;
mod probes;
mod requests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clscope_base::NdRange;
use clscope_report::{Counts, Profile};
use parking_lot::Mutex;

use lockstep::Lockstep;
pub use log::Lane;
use log::Logs;
pub use probes::{Probes, Word};
pub use requests::Position;

/// What all the threads of one launch have counted.
pub struct Totals {
    probes: Arc<Probes>,
    sub_group_size: u32,
    counts: Mutex<Vec<Counts>>,
    is_approximate: AtomicBool,
}

/// One thread's logs and counts. Dropping the profiler adds its counts to the totals.
pub struct Profiler<'a> {
    totals: &'a Totals,
    logs: Logs,
    lockstep: Lockstep<'a>,
    /// The first work-item of the sub-group that is being logged.
    first: usize,
    /// The first work-item that has not yet run.
    next: usize,
}

impl Totals {
    pub fn new(probes: &Arc<Probes>, sub_group_size: u32) -> Totals {
        Totals {
            counts: Mutex::new(vec![Counts::default(); probes.lines.len()]),
            is_approximate: AtomicBool::new(false),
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
            is_approximate: self.is_approximate.load(Ordering::Relaxed),
            lines: self.probes.lines.clone(),
            counts: std::mem::take(&mut self.counts.lock()),
        }
    }
}

impl<'a> Profiler<'a> {
    pub fn new(totals: &'a Totals) -> Profiler<'a> {
        let longest = totals.probes.blocks.iter().map(|block| block.words).max();
        let logs = Logs::new(totals.sub_group_size as usize, longest.unwrap_or(1));
        Profiler { totals, logs, lockstep: Lockstep::new(&totals.probes), first: 0, next: 0 }
    }

    /// Prepares the logs for the work-items of `start..end` that are in the sub-group of `start`.
    /// Returns the end of those work-items, and the address that generated code needs as
    /// `Context::lanes`.
    pub fn prepare(&mut self, start: usize, end: usize) -> (usize, u64) {
        let size = self.totals.sub_group_size as usize;
        if start < self.next || start >= self.first + size {
            self.replay_logs();
            self.first = start - start % size;
        }
        self.next = end.min(self.first + size);
        (self.next, self.logs.address().wrapping_sub((self.first * size_of::<Lane>()) as u64))
    }

    /// Handles a full log by growing the logs. At the size limit the logs are replayed early, which
    /// makes the profile approximate.
    pub fn make_room(&mut self) {
        if !self.logs.grow() {
            self.totals.is_approximate.fetch_or(self.next - self.first > 1, Ordering::Relaxed);
            self.replay_logs();
        }
    }

    fn replay_logs(&mut self) {
        let is_first = self.first == 0;
        self.logs.drain(|words, starts| self.lockstep.replay(words, starts, is_first));
    }
}

impl Drop for Profiler<'_> {
    fn drop(&mut self) {
        self.replay_logs();
        self.lockstep.add_to(&mut self.totals.counts.lock());
    }
}
