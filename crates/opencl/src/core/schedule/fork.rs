//! A forked child goes on with its own copy of the objects, and of the commands that had not run.
//!
//! A command that was running is another matter. Its thread is gone, and may have held any of the
//! engine's locks, so in that child every command fails.

use std::cell::Cell;

use super::lock::Lock;
use super::{Failure, State};
use crate::core::{host, report_unsupported};

thread_local! {
    /// Held across the fork, so that the child's state is whole.
    static HELD: Cell<Option<Lock>> = const { Cell::new(None) };
}

pub fn watch() {
    extern "C" fn before() {
        let _ = HELD.try_with(|held| held.set(Some(Lock::take())));
    }
    extern "C" fn in_parent() {
        let _ = HELD.try_with(Cell::take);
    }
    extern "C" fn in_child() {
        if let Ok(Some(mut state)) = HELD.try_with(Cell::take) {
            state.lose_threads();
        }
    }
    host::at_fork(before, in_parent, in_child);
}

impl State {
    fn lose_threads(&mut self) {
        (self.has_background, self.due, self.alarm, self.sleepers) = (false, None, None, 0);
        self.working_waiters = 0;
        for command in self.graph.running_commands() {
            self.was_forked_while_busy = true;
            std::mem::forget(self.graph.end(&command, Err(Failure::Resources)));
        }
    }

    /// Call it when the program gives a command or asks for one. A child that only releases what
    /// it inherited does no harm.
    pub(super) fn explain_fork(&self) {
        if self.was_forked_while_busy {
            report_unsupported(
                "a child process uses OpenCL, and was forked while a command was running: call \
                 `clFinish` before `fork`",
            );
        }
    }
}
