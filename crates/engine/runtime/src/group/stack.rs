//! A stack for kernels that make real calls or have large frames. The host's thread may have too
//! small a one, and a runaway recursion must end as a finding and never as a crash.

use std::cell::Cell;

use clscope_base::Error;
use corosensei::stack::{DefaultStack, Stack};

/// Only the pages that are touched take up memory.
const BYTES: usize = 256 << 20;
/// What is left for the last routine's own frame, and for the run-time and the compiler below it.
const RESERVE: u64 = 64 << 20;

thread_local! {
    static STACK: Cell<Option<DefaultStack>> = const { Cell::new(None) };
}

/// Runs `work` on this thread's large stack. It is given the address below which to make no call.
pub(super) fn on_large_stack(work: impl FnOnce(u64)) -> Result<(), Error> {
    let mut stack = STACK
        .take()
        .map_or_else(|| DefaultStack::new(BYTES), Ok)
        .map_err(|_| Error::OutOfMemory)?;
    let limit = stack.limit().get() as u64 + RESERVE;
    corosensei::on_stack(&mut stack, || work(limit));
    STACK.set(Some(stack));
    Ok(())
}
