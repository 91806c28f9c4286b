//! Keeps a launch in its kernel's count of pending launches, from its enqueue to its end.

use std::sync::atomic::Ordering::Relaxed;

use crate::counters::Counters;

/// Dropping this marks the launch as ended. The launcher reports any that is never dropped.
/// A forked child must forget its copies, since the counters are still its parent's.
pub struct PendingLaunch {
    counters: &'static Counters,
    is_blocked: bool,
}

impl PendingLaunch {
    pub(super) fn new(counters: &'static Counters) -> PendingLaunch {
        counters.pending.fetch_add(1, Relaxed);
        PendingLaunch { counters, is_blocked: false }
    }

    /// Records whether the launch waits, directly or through other commands, for a user event.
    pub fn set_blocked(&mut self, is_blocked: bool) {
        if self.is_blocked != is_blocked {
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
        self.counters.pending.fetch_sub(1, Relaxed);
    }
}
