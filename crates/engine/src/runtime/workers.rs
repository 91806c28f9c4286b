//! Shares a launch's groups out among threads.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::Run;
use super::group::Group;
use super::schedule::Progress;
use super::turns::Turns;
use crate::Error;
use crate::x86_64::StandardFloats;

/// Waking other threads costs about this much.
const WORTH_SHARING: Duration = Duration::from_micros(60);
/// How many groups one thread keeps waiting for each other.
const MOST_RESIDENT: usize = 1024;
/// Of the work-items that a thread claims at once.
const MOST_CLAIMED: u64 = 1 << 19;

pub(crate) struct Workers {
    threads: usize,
    /// All but the launching thread. Without it, that one does all the work.
    helpers: OnceLock<Option<ThreadPool>>,
}

/// Groups start in order, so that one may wait for an earlier one.
#[derive(Default)]
pub(super) struct Queue {
    claims: Mutex<Claims>,
    pub done: AtomicU64,
    closed: AtomicBool,
    turns: Turns,
}

#[derive(Default)]
struct Claims {
    next: u32,
    /// The first group of each that has not finished.
    open: BTreeSet<u32>,
}

impl Queue {
    fn finish(&self, claim: u32, groups: u64) {
        self.claims.lock().open.remove(&claim);
        self.done.fetch_add(groups, Relaxed);
    }

    pub fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }
}

impl Workers {
    pub fn new(threads: usize) -> Workers {
        Workers { threads: threads.max(1), helpers: OnceLock::new() }
    }

    pub(super) fn run(&self, run: &Run) {
        let (began, range) = (run.began, &run.launch.range);
        let expected = run.variant.item_time.load(Relaxed).saturating_mul(range.items()) / 1000;
        let seems_short = Duration::from_nanos(expected) < WORTH_SHARING && expected != 0;
        let threads = self.threads.min(range.groups() as usize);
        if threads == 1 || seems_short {
            run.work(threads, || threads > 1 && began.elapsed() > 2 * WORTH_SHARING);
        }
        let is_shared = u64::from(run.queue.claims.lock().next) < range.groups();
        if is_shared {
            self.share(run, threads);
        }
        run.variant.note_time(began.elapsed());
        let spent = began.elapsed().as_nanos() as u64 * if is_shared { threads as u64 } else { 1 };
        run.variant.item_time.store((spent.saturating_mul(1000) / range.items()).max(1), Relaxed);
    }

    fn share(&self, run: &Run, threads: usize) {
        let builder = || {
            ThreadPoolBuilder::new().num_threads(self.threads - 1).thread_name(|_| "clscope".into())
        };
        let Some(helpers) = self.helpers.get_or_init(|| builder().stack_size(8 << 20).build().ok())
        else {
            return run.work(1, || false);
        };
        helpers.in_place_scope(|scope| {
            for _ in 1..threads {
                scope.spawn(|_| {
                    let _floats = StandardFloats::new();
                    run.work(threads, || false);
                });
            }
            run.work(threads, || false);
        });
    }
}

impl Run<'_> {
    /// Shares shrink as the work runs out, so that threads finish together. Also gives the first
    /// group that has not finished.
    fn claim(&self, threads: usize) -> Option<(Range<u32>, u32)> {
        let (range, groups) = (&self.launch.range, self.launch.range.groups());
        let most = if self.kernel.waiting.spins.is_empty() {
            MOST_CLAIMED / range.group_items()
        } else {
            1
        };
        let claims = &mut *self.queue.claims.lock();
        let (start, left) = (claims.next, groups - u64::from(claims.next));
        (left != 0 && !self.queue.is_closed()).then(|| {
            claims.next += (left / (4 * threads as u64)).clamp(1, most) as u32;
            claims.open.insert(start);
            (start..claims.next, claims.open.first().copied().unwrap_or(start))
        })
    }

    fn work(&self, threads: usize, should_stop: impl Fn() -> bool) {
        if let Err(error) = self.try_work(threads, should_stop) {
            self.fail(error);
        }
    }

    fn try_work(&self, threads: usize, should_stop: impl Fn() -> bool) -> Result<(), Error> {
        let (mut idle, mut taker) = (Vec::new(), self.queue.turns.taker(threads));
        let may_take_turns = threads > 1 && self.kernel.waiting.spins.is_empty();
        // Each with the number of groups that were done when it stalled.
        let mut stalled = VecDeque::<(Box<Group>, u64)>::new();
        loop {
            let mut needs_others = stalled.is_empty() && !should_stop();
            if let Some((mut group, done)) = stalled.pop_front() {
                if group.advance() == Progress::Finished {
                    self.queue.finish(group.clock.group, 1);
                    idle.push(group);
                    continue;
                }
                let done_now = self.queue.done.load(Relaxed);
                needs_others = done == done_now && stalled.len() < MOST_RESIDENT;
                stalled.push_back((group, done_now));
            }
            let Some((claimed, first_open)) = needs_others.then(|| self.claim(threads)).flatten()
            else {
                if stalled.is_empty() {
                    return Ok(());
                }
                continue;
            };
            let mut group = idle.pop().map_or_else(|| Group::new(self), Ok)?;
            let mut progress = Progress::Finished;
            for number in claimed.clone() {
                group.past = [0..first_open, claimed.start..number];
                group.look_for_packs()?;
                taker.before_group(group.is_racing && may_take_turns);
                group.start(number);
                progress = group.advance();
                group.finished += u64::from(progress == Progress::Finished);
                group.poll(None);
            }
            match progress {
                Progress::Finished => {
                    self.queue.finish(claimed.start, std::mem::take(&mut group.finished));
                    idle.push(group);
                }
                // Only a claim of one group can stall.
                Progress::Stalled => stalled.push_back((group, u64::MAX)),
            }
        }
    }
}
