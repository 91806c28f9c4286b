//! Keeps a launch in its kernel's count of pending launches, from its enqueue to its end.

use std::sync::atomic::Ordering::Relaxed;

use super::linux::generation;
use crate::counters::Counters;

/// Dropping this marks the launch as ended. The launcher reports any that is never dropped.
pub struct PendingLaunch {
    counters: &'static Counters,
    /// A forked child inherits a copy, but the launch and the counters remain its parent's.
    generation: u32,
    is_blocked: bool,
}

impl PendingLaunch {
    pub(super) fn new(counters: &'static Counters) -> PendingLaunch {
        counters.pending.fetch_add(1, Relaxed);
        PendingLaunch { counters, generation: generation(), is_blocked: false }
    }

    /// Records whether the launch waits, directly or through other commands, for a user event.
    pub fn set_blocked(&mut self, is_blocked: bool) {
        if self.is_blocked != is_blocked && self.generation == generation() {
            self.is_blocked = is_blocked;
            match is_blocked {
                true => self.counters.blocked.fetch_add(1, Relaxed),
                false => self.counters.blocked.fetch_sub(1, Relaxed),
            };
        }
    }
}

impl Drop for PendingLaunch {
    fn drop(&mut self) {
        self.set_blocked(false);
        if self.generation == generation() {
            self.counters.pending.fetch_sub(1, Relaxed);
        }
    }
}
