//! Runs the groups that the debugger need not stop in, as fast as in any checked launch.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use clscope_base::{Error, StandardFloats, without_panic};
use clscope_runtime::{Group, Run};

const ITEMS_PER_CLAIM: u64 = 2048;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How many poll intervals running groups get to finish, after the debugger asks to stop.
const GRACE_POLLS: u32 = 15;

pub(crate) struct FastForward {
    next: AtomicU64,
    end: u64,
    /// Set when no more groups may be claimed.
    draining: AtomicBool,
    /// Every loop of the kernel polls this word, and ends its work-item if the word is set.
    abort: AtomicU32,
    first_aborted: AtomicU32,
}

impl FastForward {
    pub fn new(groups: Range<u32>) -> FastForward {
        FastForward {
            next: AtomicU64::new(groups.start.into()),
            end: groups.end.into(),
            draining: AtomicBool::new(false),
            abort: AtomicU32::new(0),
            first_aborted: AtomicU32::new(u32::MAX),
        }
    }

    /// The first group that has not run, or as an error the first group that was aborted.
    pub fn reached(&self) -> Result<u32, u32> {
        match self.first_aborted.load(Relaxed) {
            u32::MAX => Ok(self.next.load(Relaxed).min(self.end) as u32),
            group => Err(group),
        }
    }

    pub fn supervise(&self, run: &Run, threads: usize, should_stop: &mut dyn FnMut() -> bool) {
        let claim = (ITEMS_PER_CLAIM / run.range().group_items()).max(1);
        let claims = (self.end - self.next.load(Relaxed)).div_ceil(claim);
        let (working, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            for working in vec![working; threads.min(claims as usize)] {
                let builder = thread::Builder::new().name("clscope".into()).stack_size(8 << 20);
                let started = builder.spawn_scoped(scope, move || {
                    let (_working, _floats) = (working, StandardFloats::enable());
                    without_panic(|| self.work(run, claim)).unwrap_or_else(|error| run.fail(error));
                });
                started.map(drop).unwrap_or_else(|_| run.fail(Error::OutOfMemory));
            }
            let mut polls = 0;
            while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                polls += u32::from(polls > 0 || should_stop());
                self.draining.store(polls > 0, Relaxed);
                if polls == GRACE_POLLS {
                    self.abort.store(1, Relaxed);
                    run.stop();
                }
            }
        });
    }

    fn work(&self, run: &Run, claim: u64) -> Result<(), Error> {
        let mut group = Group::new(run)?;
        group.interrupt_by(&self.abort);
        while !self.draining.load(Relaxed) {
            let start = self.next.fetch_add(claim, Relaxed);
            if start >= self.end {
                break;
            }
            for number in start as u32..self.end.min(start + claim) as u32 {
                group.start(number);
                group.advance();
                if self.abort.load(Relaxed) != 0 || run.is_stopped() {
                    self.first_aborted.fetch_min(number, Relaxed);
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
