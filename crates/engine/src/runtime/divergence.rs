//! Finds the work-items that fail to meet, and lets the rest go on.

use std::ops::Range;

use super::group::Group;
use super::schedule::Waits;
use crate::abi::{Reason, Step, Suspension};
use crate::findings::{Bug, Divergence, Elsewhere};
use crate::kernel::ObjectId;

impl Group<'_> {
    /// As hardware does, it takes different barriers for one.
    pub(super) fn release_diverged(
        &mut self,
        scope: Range<usize>,
        is_stuck: impl Fn(Waits) -> bool,
    ) {
        let differs =
            |&item: &usize| item == scope.start || self.states[item] != self.states[item - 1];
        let stuck: Vec<usize> =
            scope.clone().filter(differs).filter(|&item| is_stuck(self.waits(item))).collect();
        let first =
            *stuck.iter().min_by_key(|&&item| self.states[item]).expect("someone is waiting");
        if let Some(other) = scope.clone().find(|&item| self.states[item] != self.states[first]) {
            let elsewhere =
                self.position(other).map_or(Elsewhere::Finished, |it| Elsewhere::At(it.loc));
            self.report_divergence(scope.clone(), first, other, elsewhere);
        }
        let mut states: Vec<u32> = stuck.into_iter().map(|item| self.states[item]).collect();
        states.sort_unstable();
        states.dedup();
        states.iter().for_each(|&state| self.meet(scope.clone(), state));
        self.resume(scope, &states);
    }

    /// All are at one place; they must also be in one iteration, and pass the same arguments.
    pub(super) fn check_agreement(&mut self, scope: Range<usize>, state: u32) {
        let Step { what: Suspension { counters, reason }, operands, .. } = self.step(state);
        let shared =
            if matches!(reason, Reason::Collective(_)) { *counters } else { operands.len() };
        for index in (0..shared).filter(|&index| operands[index].is_none()) {
            let given = |item| self.frames.read(self.exchanged(item, index), 8);
            if let Some(other) = scope.clone().find(|&item| given(item) != given(scope.start)) {
                let how =
                    if index < *counters { Elsewhere::Iteration } else { Elsewhere::Arguments };
                return self.report_divergence(scope.clone(), scope.start, other, how);
            }
        }
    }

    fn report_divergence(
        &mut self,
        scope: Range<usize>,
        item: usize,
        other: usize,
        elsewhere: Elsewhere,
    ) {
        let state = self.states[item];
        let divergence = Divergence {
            reason: self.step(state).what.reason,
            of_group: self.waits(item) == Waits::ForGroup,
            arrived: scope.clone().filter(|&item| self.states[item] == state).count(),
            expected: scope.len(),
            other: self.who(other as u16),
            elsewhere,
        };
        if let Some(here) = self.position(item).filter(|_| !self.diverged) {
            self.report(here, ObjectId::NULL, Bug::Divergence(divergence));
        }
        self.diverged = true;
    }
}
