//! Times kernels without the compilation that happens in the middle of a launch.

use std::cell::Cell;
use std::time::{Duration, Instant};

thread_local! {
    /// How long this thread has compiled, or waited for another to compile.
    static COMPILING: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Times the thread that starts it.
pub(crate) struct Stopwatch {
    began: Instant,
    compiling: Duration,
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch { began: Instant::now(), compiling: COMPILING.get() }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed().saturating_sub(COMPILING.get() - self.compiling)
    }

    /// Stops this thread's stopwatches for as long as `compile` takes.
    pub fn paused<T>(compile: impl FnOnce() -> T) -> T {
        let (began, result) = (Instant::now(), compile());
        COMPILING.set(COMPILING.get() + began.elapsed());
        result
    }
}
