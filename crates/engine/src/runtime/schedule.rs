//! Takes a group's work-items from one suspension to the next.

use std::ops::Range;

use clscope_ir::sync::{Collective, CollectiveOp, scope, semantics};

use super::collectives::{self, Member};
use super::group::{Group, Here};
use super::operands::{Operands, Scalar};
use crate::abi::{FINISHED, NOT_BEGUN, Reason, Step, Suspension};
use crate::kernel::orders_memory;
use crate::race::{Memory, Scope};

/// Rounds of spinning before the thread tries another group.
const MOST_SPINS: u32 = 8;

#[derive(PartialEq, Eq)]
pub(super) enum Progress {
    Finished,
    /// It may be waiting for another group.
    Stalled,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Waits {
    Never,
    Spinning,
    ForSubGroup { uniform: bool },
    ForGroup,
}

impl<'a> Group<'a> {
    pub(super) fn advance(&mut self) -> Progress {
        let all = 0..self.states.len();
        if self.states[0] == NOT_BEGUN {
            self.enter(all.clone(), NOT_BEGUN);
        }
        let mut spins = 0;
        while self.run.kernel.waiting.suspends && !self.run.queue.is_closed() {
            self.poll(None);
            let state = self.states[0];
            let is_level =
                self.states.iter().fold(0, |differ, &other| differ | (other ^ state)) == 0;
            if is_level && state == FINISHED {
                self.report_abandoned_copies();
                break;
            } else if is_level && self.waits(0) == Waits::ForGroup {
                self.release(all.clone(), state, true);
            } else if let Some(spun) = self.advance_sub_groups() {
                spins += u32::from(spun);
                if spins == MOST_SPINS {
                    return Progress::Stalled;
                }
            } else {
                self.release_diverged(all.clone(), |waits| waits == Waits::ForGroup);
            }
        }
        self.retire_records();
        Progress::Finished
    }

    pub(super) fn step(&self, state: u32) -> &'a Step<Suspension> {
        &self.run.variant.tables.suspensions[state as usize - 1]
    }

    #[inline]
    pub(super) fn exchanged(&self, item: usize, index: usize) -> u64 {
        self.frame(item as u16) + self.run.variant.tables.exchange + 8 * index as u64
    }

    fn operand(&self, item: usize, index: usize) -> u64 {
        let known = self.step(self.states[item]).operands[index];
        known.unwrap_or_else(|| self.frames.read(self.exchanged(item, index), 8))
    }

    /// Without the loop counters.
    fn operands(&self, item: usize) -> Operands {
        let step = self.step(self.states[item]);
        let skipped = step.what.counters;
        Operands::new(&step.operands[skipped..], |index| self.operand(item, skipped + index))
    }

    #[inline]
    fn give(&mut self, item: usize, index: usize, scalar: Scalar) {
        for (word, bits) in scalar.words().into_iter().enumerate() {
            self.frames.write(self.exchanged(item, 3 * index + word), 8, bits);
        }
    }

    /// Where a waiting work-item is.
    pub(super) fn position(&self, item: usize) -> Option<Here> {
        let step = self
            .run
            .variant
            .tables
            .suspensions
            .get((self.states[item] as usize).checked_sub(1)?)?;
        Some(Here { item: item as u16, loc: step.loc, site: step.site })
    }

    pub(super) fn waits(&self, item: usize) -> Waits {
        if self.states[item] == FINISHED {
            return Waits::Never;
        }
        let Suspension { counters, reason } = self.step(self.states[item]).what;
        match reason {
            Reason::Spin => Waits::Spinning,
            Reason::AsyncCopy { .. } | Reason::AsyncWait => Waits::ForGroup,
            _ if self.operand(item, counters) <= scope::GROUP.into() => Waits::ForGroup,
            Reason::Barrier => Waits::ForSubGroup { uniform: true },
            Reason::Collective(collective) => Waits::ForSubGroup { uniform: collective.uniform },
        }
    }

    /// None if all wait for the whole group; otherwise, whether any was spinning.
    fn advance_sub_groups(&mut self) -> Option<bool> {
        let (size, count) = (self.context.sub_group_size as usize, self.states.len());
        let mut moved = None;
        for start in (0..count).step_by(size) {
            let items = start..count.min(start + size);
            let earliest = |waits| {
                items
                    .clone()
                    .filter(|&item| self.waits(item) == waits)
                    .map(|item| self.states[item])
                    .min()
            };
            let (state, waits) = (self.states[start], self.waits(start));
            if self.states[items.clone()].iter().all(|&other| other == state)
                && waits != Waits::Spinning
            {
                let Waits::ForSubGroup { .. } = waits else { continue };
                self.release(items, state, waits == Waits::ForSubGroup { uniform: true });
            } else if earliest(Waits::Spinning).is_some() {
                let spinning = items.filter(|&item| self.waits(item) == Waits::Spinning);
                spinning
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|item| self.enter(item..item + 1, self.states[item]));
                moved = Some(true);
                continue;
            } else if let Some(state) = earliest(Waits::ForSubGroup { uniform: false }) {
                self.release(items, state, false);
            } else if earliest(Waits::ForSubGroup { uniform: true }).is_some() {
                self.release_diverged(items, |waits| matches!(waits, Waits::ForSubGroup { .. }));
            } else {
                continue;
            }
            moved.get_or_insert(false);
        }
        moved
    }

    /// Carries out the rendezvous for those of a scope that wait at it, and runs them on.
    fn release(&mut self, scope: Range<usize>, state: u32, everyone: bool) {
        if everyone {
            self.check_agreement(scope.clone(), state);
            self.meet(scope.clone(), state);
            self.enter(scope, state);
        } else {
            self.meet(scope.clone(), state);
            self.resume(scope, &[state]);
        }
    }

    pub(super) fn resume(&mut self, scope: Range<usize>, states: &[u32]) {
        let mut start = scope.start;
        while start < scope.end {
            let state = self.states[start];
            let alike = self.states[start..scope.end].iter().take_while(|&&it| it == state).count();
            if states.contains(&state) {
                self.enter(start..start + alike, state);
            }
            start += alike;
        }
    }

    pub(super) fn meet(&mut self, scope: Range<usize>, state: u32) {
        let step = self.step(state);
        let first =
            scope.clone().find(|&item| self.states[item] == state).expect("someone is waiting");
        let here = Here { item: first as u16, loc: step.loc, site: step.site };
        self.observe_waits(scope.clone(), state, step.loc);
        match step.what.reason {
            Reason::Barrier => {
                let [_, reach, flags] =
                    std::array::from_fn(|index| self.operand(first, step.what.counters + index));
                self.barrier(scope, self.waits(first), Scope::from_spirv(reach), flags as u32);
            }
            Reason::Collective(collective) => {
                if orders_memory(collective, self.run.kernel.module.language) {
                    self.barrier(
                        scope.clone(),
                        self.waits(first),
                        Scope::Group,
                        semantics::LOCAL | semantics::GLOBAL,
                    );
                }
                self.collective(scope, state, collective);
            }
            Reason::AsyncCopy { element } => {
                let event =
                    self.start_copy(here.loc, here.site, element.into(), &mut self.operands(first));
                for item in scope {
                    if self.states[item] == state {
                        self.give(item, 0, Scalar::defined(event));
                    }
                }
            }
            Reason::AsyncWait => self.wait_for_copies(here, self.operands(first).word()),
            Reason::Spin => {}
        }
        self.publish_clock();
    }

    fn barrier(&mut self, scope: Range<usize>, waits: Waits, reach: Scope, flags: u32) {
        // A barrier whose memory scope is the device is a fence for other groups too.
        let fence = |group: &mut Self, order: u32| {
            let memories = flags & !(semantics::ACQUIRES | semantics::RELEASES);
            scope.clone().for_each(|item| group.clock.fence(item as u16, reach, memories | order));
        };
        if reach == Scope::Device {
            fence(self, semantics::ACQUIRE);
        }
        if waits == Waits::ForGroup {
            self.clock.group_barrier(flags);
            if Memory::Local.is_fenced_by(flags) {
                self.local_overflow.clear();
                self.remember_copies();
            }
        } else {
            self.clock.sub_group_barrier(scope.clone(), flags);
        }
        if reach == Scope::Device {
            fence(self, semantics::RELEASE);
        }
    }

    fn collective(&mut self, scope: Range<usize>, state: u32, collective: Collective) {
        let step = self.step(state);
        // The first scalar follows the counters and the execution scope.
        let read = |group: &Self,
                    members: &mut [Member],
                    number: usize,
                    field: fn(&mut Member) -> &mut Scalar| {
            let first = step.what.counters + 1 + 3 * number;
            let known: [Option<u64>; 3] = std::array::from_fn(|word| step.operands[first + word]);
            for member in members {
                let at = group.exchanged(scope.start + member.id as usize, first);
                let word = |word: usize| {
                    known[word].unwrap_or_else(|| group.frames.read(at + 8 * word as u64, 8))
                };
                *field(member) = Scalar { value: word(0), bits: word(1), origin: word(2) as u32 };
            }
        };
        let mut members = Vec::with_capacity(scope.len());
        let ids = (0..).zip(&self.states[scope.clone()]).filter(|(_, it)| **it == state);
        members.extend(ids.map(|(id, _)| Member { id, ..Member::default() }));
        read(self, &mut members, 0, |it| &mut it.selector);
        let is_ballot = collective.op == CollectiveOp::Ballot;
        for lane in 0..if is_ballot { 4 } else { collective.lanes.into() } {
            // A result takes the place of operands that have been read.
            if lane == 0 || !is_ballot {
                read(self, &mut members, 1 + lane, |it| &mut it.given);
            }
            let results = collectives::results(collective, &members, lane);
            for (result, member) in results.into_iter().zip(&members) {
                self.give(scope.start + member.id as usize, lane, result);
            }
        }
    }
}
