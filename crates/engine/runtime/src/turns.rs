//! Makes threads take turns where a race has them fight over a cache line, which is slower than
//! one thread alone. The first thread to meet the race times both ways, and again now and then.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

const TRIAL: Duration = Duration::from_micros(300);

#[derive(Default)]
pub(crate) struct Turns {
    has_judge: AtomicBool,
    are_taken: AtomicBool,
    turn: Mutex<()>,
}

/// One thread's part.
pub(crate) struct Taker<'a> {
    turns: &'a Turns,
    threads: usize,
    held: Option<MutexGuard<'a, ()>>,
    judge: Option<Judge>,
}

struct Judge {
    stage: Stage,
    since: Instant,
    groups: u32,
    /// How long a verdict stands.
    term: Duration,
}

#[derive(Clone, Copy)]
enum Stage {
    Together,
    /// With the groups a second that all threads managed.
    Alone(f64),
    Decided,
}

impl Turns {
    /// No group may wait for another.
    pub fn taker(&self, threads: usize) -> Taker<'_> {
        Taker { turns: self, threads, held: None, judge: None }
    }
}

impl Judge {
    /// Gives whether turns are to be taken, when a stage ends.
    fn count_group(&mut self, threads: usize) -> Option<bool> {
        self.groups += 1;
        let (elapsed, is_decided) = (self.since.elapsed(), matches!(self.stage, Stage::Decided));
        (elapsed >= if is_decided { self.term } else { TRIAL }).then_some(())?;
        let speed = f64::from(std::mem::take(&mut self.groups)) / elapsed.as_secs_f64();
        let (stage, takes_turns) = match self.stage {
            Stage::Together => (Stage::Alone(speed * threads as f64), true),
            Stage::Alone(together) => {
                self.term = 2 * self.term.max(elapsed);
                (Stage::Decided, speed > together)
            }
            Stage::Decided => (Stage::Together, false),
        };
        (self.stage, self.since) = (stage, Instant::now());
        Some(takes_turns)
    }
}

impl Taker<'_> {
    /// It may wait. A thread keeps its turn until it finds no more work.
    pub fn before_group(&mut self, is_racing: bool) {
        let turns = self.turns;
        if is_racing && !turns.has_judge.load(Relaxed) && !turns.has_judge.swap(true, Relaxed) {
            let (stage, since) = (Stage::Together, Instant::now());
            self.judge = Some(Judge { stage, since, groups: 0, term: 4 * TRIAL });
        } else if let Some(verdict) =
            self.judge.as_mut().and_then(|it| it.count_group(self.threads))
        {
            // Nobody else may get the turn while the judge has work left.
            if verdict && self.held.is_none() {
                self.held = Some(turns.turn.lock());
            }
            turns.are_taken.store(verdict, Relaxed);
            self.held.take_if(|_| !verdict);
        }
        if self.held.is_none() && turns.are_taken.load(Relaxed) {
            self.held = Some(turns.turn.lock()).filter(|_| turns.are_taken.load(Relaxed));
        }
    }
}
