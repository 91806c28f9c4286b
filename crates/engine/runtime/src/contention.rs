//! Serialises the worker threads when a data race makes them contend for a cache line, which can be
//! slower than one thread alone.
//!
//! The first thread to hit the race measures the throughput both ways, and repeats that now and
//! then.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

const TRIAL: Duration = Duration::from_micros(300);

/// Whether a launch's threads run in parallel or one at a time.
#[derive(Default)]
pub(crate) struct ContentionControl {
    has_meter: AtomicBool,
    is_serial: AtomicBool,
    serial_lock: Mutex<()>,
}

/// One thread's handle on the launch's [`ContentionControl`].
pub(crate) struct ThreadGate<'a> {
    contention: &'a ContentionControl,
    threads: usize,
    held: Option<MutexGuard<'a, ()>>,
    meter: Option<ThroughputMeter>,
}

/// Measures groups per second with all threads and with one, and chooses the faster.
struct ThroughputMeter {
    stage: Stage,
    since: Instant,
    groups: u32,
    /// How long a decision lasts before it is measured again.
    interval: Duration,
}

#[derive(Clone, Copy)]
enum Stage {
    Together,
    /// Measuring one thread alone. Holds the groups per second that all threads managed together.
    Alone(f64),
    Decided,
}

impl ContentionControl {
    /// A handle for one of the launch's threads. It may block, so groups must not wait for each
    /// other.
    pub fn gate(&self, threads: usize) -> ThreadGate<'_> {
        ThreadGate { contention: self, threads, held: None, meter: None }
    }
}

impl ThroughputMeter {
    /// Counts a finished group. At the end of a stage, returns whether to serialise the threads.
    fn count_group(&mut self, threads: usize) -> Option<bool> {
        self.groups += 1;
        let (elapsed, is_decided) = (self.since.elapsed(), matches!(self.stage, Stage::Decided));
        (elapsed >= if is_decided { self.interval } else { TRIAL }).then_some(())?;
        let speed = f64::from(std::mem::take(&mut self.groups)) / elapsed.as_secs_f64();
        let (stage, is_serial) = match self.stage {
            Stage::Together => (Stage::Alone(speed * threads as f64), true),
            Stage::Alone(together) => {
                self.interval = 2 * self.interval.max(elapsed);
                (Stage::Decided, speed > together)
            }
            Stage::Decided => (Stage::Together, false),
        };
        (self.stage, self.since) = (stage, Instant::now());
        Some(is_serial)
    }
}

impl ThreadGate<'_> {
    /// Blocks while another thread runs alone. That thread keeps the lock until it runs out of
    /// work.
    pub fn before_group(&mut self, is_racing: bool) {
        let contention = self.contention;
        if is_racing
            && !contention.has_meter.load(Relaxed)
            && !contention.has_meter.swap(true, Relaxed)
        {
            let (stage, since) = (Stage::Together, Instant::now());
            self.meter = Some(ThroughputMeter { stage, since, groups: 0, interval: 4 * TRIAL });
        } else if let Some(is_serial) =
            self.meter.as_mut().and_then(|it| it.count_group(self.threads))
        {
            // The measuring thread locks first, so that it is the one which runs alone.
            if is_serial && self.held.is_none() {
                self.held = Some(contention.serial_lock.lock());
            }
            contention.is_serial.store(is_serial, Relaxed);
            self.held.take_if(|_| !is_serial);
        }
        if self.held.is_none() && contention.is_serial.load(Relaxed) {
            self.held =
                Some(contention.serial_lock.lock()).filter(|_| contention.is_serial.load(Relaxed));
        }
    }
}
