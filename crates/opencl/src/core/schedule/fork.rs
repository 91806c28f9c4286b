//! A forked child goes on with its own copy of the objects, and of the commands that had not run.
//!
//! A command that was running at the fork cannot go on. Its thread does not exist in the child, and
//! may have held any of the engine's locks, so every command of that child fails.

use super::{Failure, State};
use crate::core::report_unsupported;

impl State {
    pub(super) fn reset_after_fork(&mut self) {
        (self.has_background, self.due, self.alarm, self.sleepers) = (false, None, None, 0);
        self.working_waiters = 0;
        self.graph.disown_launches();
        for command in self.graph.running_commands() {
            self.was_forked_while_busy = true;
            std::mem::forget(self.graph.end(&command, Err(Failure::Resources)));
        }
    }

    /// Reports that this child cannot use OpenCL. Call this when the program enqueues a command or
    /// asks about one, since a child that only releases what it inherited does no harm.
    pub(super) fn report_unsafe_fork(&self) {
        if self.was_forked_while_busy {
            report_unsupported(
                "a child process uses OpenCL, and was forked while a command was running: call \
                 `clFinish` before `fork`",
            );
        }
    }
}
