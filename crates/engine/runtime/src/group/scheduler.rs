//! Chooses which of a group's waiting work-items resume next.

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use clscope_abi::{FINISHED, NOT_BEGUN, SPIN_LIMIT, Triggers};
use clscope_base::Error;

use super::execute::Executor;
use super::work_items::Waits;
use super::{divergence, rendezvous, requests};
use crate::checker::{GroupMemory, Observer};
use crate::launch::Run;
use crate::operations::AsyncCopies;

/// How many rounds a group may spin before its thread tries another group.
const MAX_SPINS: u32 = 8;

/// The state that a work-group needs to run. A thread reuses it for one group after another.
pub struct Group<'a> {
    executor: Executor<'a>,
    copies: AsyncCopies,
    reachability: divergence::Reachability,
}

#[derive(PartialEq, Eq)]
pub enum Progress {
    Finished,
    /// The group may be waiting for another group.
    Stalled,
}

impl<'a> Group<'a> {
    pub fn new(run: &'a Run<'a>) -> Result<Box<Group<'a>>, Error> {
        let (copies, reachability) = Default::default();
        Ok(Box::new(Group { executor: Executor::new(run)?, copies, reachability }))
    }

    pub fn memory(&mut self) -> &mut GroupMemory<'a> {
        &mut self.executor.checker.memory
    }

    /// Attaches an observer to the next group, and makes that group's schedule independent of the
    /// groups that ran before it.
    pub fn observe(&mut self, observer: &'a dyn Observer, triggers: &'a Triggers) {
        let checker = &mut self.executor.checker;
        checker.observer = Some(observer);
        checker.context.triggers = std::ptr::from_ref(triggers) as u64;
        checker.context.spins_left = SPIN_LIMIT;
    }

    /// Makes the kernel's loops poll this word instead of the monitor's.
    pub fn interrupt_by(&mut self, word: &'a AtomicU32) {
        self.executor.checker.context.interrupt = word.as_ptr() as u64;
    }

    /// Gets ready to run the group with this linear id.
    pub fn start(&mut self, group: u32) {
        self.start_after(group, Default::default());
    }

    /// As [`Self::start`]. `finished` holds two ranges of groups that are known to have finished:
    /// one at the start of the launch, and one at the start of this thread's claim.
    pub(crate) fn start_after(&mut self, group: u32, finished: [Range<u32>; 2]) {
        self.copies.clear();
        self.executor.start(group, finished);
    }

    pub(crate) fn update_packs(&mut self) -> Result<(), Error> {
        self.executor.update_packs()
    }

    /// Whether this thread keeps hitting a race on global memory.
    pub(crate) fn is_racing(&self) -> bool {
        self.executor.checker.reporter.is_racing
    }

    /// Makes a snapshot of the launch, if another thread has asked for one.
    pub(crate) fn poll(&mut self) {
        requests::poll(&mut self.executor.checker, &self.executor.items, None);
    }

    /// Runs the group until it finishes, or seems to be waiting for another.
    pub fn advance(&mut self) -> Progress {
        let (run, all) = (self.executor.checker.run, self.executor.items.all());
        if self.states()[0] == NOT_BEGUN {
            self.executor.enter(all.clone(), NOT_BEGUN);
        }
        let mut spins = 0;
        while run.kernel.sync.suspends && !run.is_stopped() {
            self.poll();
            let state = self.states()[0];
            let is_converged =
                self.states().iter().fold(0, |differ, &it| differ | (it ^ state)) == 0;
            if is_converged && state == FINISHED {
                self.copies.report_abandoned(&mut self.executor.checker);
                break;
            } else if is_converged && self.waits(0) == Waits::ForGroup {
                self.release_all(all.clone(), state);
            } else if let Some(spun) = self.advance_sub_groups() {
                spins += u32::from(spun);
                if spins == MAX_SPINS {
                    return Progress::Stalled;
                }
            } else {
                self.release_diverged(all.clone(), |waits| waits == Waits::ForGroup);
            }
        }
        let checker = &mut self.executor.checker;
        checker.check_early_reads();
        checker.races.retire_records(&checker.memory);
        Progress::Finished
    }

    fn states(&self) -> &[u32] {
        &self.executor.items.states
    }

    fn waits(&self, item: usize) -> Waits {
        self.executor.items.waits(&self.executor.checker.memory, item)
    }

    /// Resumes what it can in each sub-group. Returns None if every work-item waits for the whole
    /// group, and otherwise whether any work-item was spinning.
    fn advance_sub_groups(&mut self) -> Option<bool> {
        let size = self.executor.checker.context.sub_group_size as usize;
        let (count, mut moved) = (self.states().len(), None);
        for start in (0..count).step_by(size) {
            let items = start..count.min(start + size);
            let earliest = |waits| {
                let waiting = items.clone().filter(|&item| self.waits(item) == waits);
                waiting.map(|item| self.states()[item]).min()
            };
            let (state, waits) = (self.states()[start], self.waits(start));
            if self.states()[items.clone()].iter().all(|&other| other == state)
                && waits != Waits::Spinning
            {
                match waits {
                    Waits::ForSubGroup { uniform: true } => self.release_all(items, state),
                    Waits::ForSubGroup { uniform: false } => self.release(items, &[state]),
                    Waits::Never | Waits::Spinning | Waits::ForGroup => continue,
                }
            } else if earliest(Waits::Spinning).is_some() {
                let spinning = items.filter(|&item| self.waits(item) == Waits::Spinning);
                for item in spinning.collect::<Vec<_>>() {
                    self.executor.enter(item..item + 1, self.states()[item]);
                }
                moved = Some(true);
                continue;
            } else if let Some(state) = earliest(Waits::ForSubGroup { uniform: false }) {
                self.release(items, &[state]);
            } else if earliest(Waits::ForSubGroup { uniform: true }).is_some() {
                self.release_diverged(items, |waits| matches!(waits, Waits::ForSubGroup { .. }));
            } else {
                continue;
            }
            moved.get_or_insert(false);
        }
        moved
    }

    /// Resumes a group or sub-group whose work-items all wait at one suspension.
    fn release_all(&mut self, scope: Range<usize>, state: u32) {
        let Executor { checker, items, .. } = &mut self.executor;
        divergence::check_agreement(checker, items, scope.clone(), state);
        rendezvous::meet(checker, items, &mut self.copies, scope.clone(), state);
        self.executor.enter(scope, state);
    }

    fn release_diverged(&mut self, scope: Range<usize>, is_stuck: impl Fn(Waits) -> bool) {
        let Executor { checker, items, .. } = &mut self.executor;
        let states =
            divergence::resolve(checker, items, &mut self.reachability, scope.clone(), is_stuck);
        self.release(scope, &states);
    }

    /// Resumes those work-items of a scope that wait at any of these suspensions.
    fn release(&mut self, scope: Range<usize>, states: &[u32]) {
        let Executor { checker, items, .. } = &mut self.executor;
        for &state in states {
            rendezvous::meet(checker, items, &mut self.copies, scope.clone(), state);
        }
        let mut start = scope.start;
        while start < scope.end {
            let state = self.states()[start];
            let alike =
                self.states()[start..scope.end].iter().take_while(|&&it| it == state).count();
            if states.contains(&state) {
                self.executor.enter(start..start + alike, state);
            }
            start += alike;
        }
    }
}
