//! Makes threads take turns where a race has them fight over a cache line, which is slower than
//! one thread alone. The first thread to meet the race times both ways, and again now and then.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

const TRIAL: Duration = Duration::from_micros(300);

#[derive(Default)]
pub(crate) struct ContentionControl {
    has_meter: AtomicBool,
    is_serial: AtomicBool,
    serial_lock: Mutex<()>,
}

/// One thread's part.
pub(crate) struct ThreadGate<'a> {
    contention: &'a ContentionControl,
    threads: usize,
    held: Option<MutexGuard<'a, ()>>,
    meter: Option<ThroughputMeter>,
}

struct ThroughputMeter {
    stage: Stage,
    since: Instant,
    groups: u32,
    /// How long a verdict stands.
    interval: Duration,
}

#[derive(Clone, Copy)]
enum Stage {
    Together,
    /// With the groups a second that all threads managed.
    Alone(f64),
    Decided,
}

impl ContentionControl {
    /// No group may wait for another.
    pub fn gate(&self, threads: usize) -> ThreadGate<'_> {
        ThreadGate { contention: self, threads, held: None, meter: None }
    }
}

impl ThroughputMeter {
    /// Gives whether turns are to be taken, when a stage ends.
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
    /// It may wait. A thread keeps its turn until it finds no more work.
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
            // Nobody else may get the turn while the judge has work left.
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
