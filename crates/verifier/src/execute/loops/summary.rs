//! What the trace keeps of a loop.

use super::Mark;
use super::pass::{Form, Pass};
use crate::execute::Executor;
use crate::induction::{BEYOND_MEMORY, Variable, candidates};
use crate::term::{Arithmetic, Term, Unknown};
use crate::trace::{Access, Loop, Meeting, Point};

impl Executor<'_> {
    /// `outside` conditions lead to the loop. Returns the number of its last pass.
    pub(super) fn summarise(
        &mut self,
        at: Point,
        pass: &Pass,
        mark: Mark,
        outside: usize,
    ) -> Unknown {
        let (counter, goes_on, scalars) =
            (self.counter(), pass.goes_on, &pass.variables[..pass.scalars]);
        self.meet_at_each_pass(at, goes_on, mark);
        let mut candidates = candidates(self.terms, scalars, counter, goes_on);
        candidates.extend(self.claimed(mark, outside));
        let open =
            pass.variables.iter().zip(&pass.forms).filter(|it| matches!(it.1, Form::Open(_)));
        let recurrence = |(variable, _): (&Variable, _)| {
            let unknown = self.terms.unknown_of(variable.now).expect("an open form is an unknown");
            (unknown, variable.recurrence(self.terms, counter))
        };
        let recurrences = open.map(recurrence).collect();
        let last = self.terms.declare(64, self.terms.varies(goes_on));
        let is_wide = scalars.iter().any(|it| self.terms.width(it.now) == 64);
        let is_feasible = if is_wide { self.is_feasible(mark) } else { self.terms.truth(true) };
        self.trace.loops.push(Loop {
            at,
            counters: self.counters.clone(),
            last,
            goes_on,
            is_feasible,
            recurrences,
            candidates,
            invariants: Vec::new(),
        });
        last
    }

    /// Work-items that meet in a loop must leave it together.
    fn meet_at_each_pass(&mut self, entry: Point, goes_on: Term, mark: Mark) {
        let inner = &self.trace.meetings[mark.meetings..];
        let Some(first) = inner.first() else { return };
        let guard = self.terms.and(entry.guard, goes_on);
        self.trace.meetings.push(Meeting {
            at: Point { loc: first.at.loc, guard, assumed: self.trace.assumptions.len() },
            among: entry.guard,
            sub_group_only: inner.iter().all(|meeting| meeting.sub_group_only),
            operands: Vec::new(),
        });
    }

    /// Bounds go unchecked on a buffer of no given size, but it does end. So a 64-bit index that
    /// walks through it can't wrap around. One read and one write are enough to show that.
    fn is_feasible(&mut self, mark: Mark) -> Term {
        let mut facts = Vec::new();
        for writes in [false, true] {
            let walks = |access: &&Access| {
                access.writes == writes
                    && access.counters == self.counters
                    && self.objects[access.object].bytes.is_none()
                    && self.objects[access.object].image.is_none()
                    && self.terms.mentions(access.offset, self.counter())
            };
            if let Some(access) = self.trace.accesses[mark.accesses..].iter().find(walks) {
                let shifted = self.terms.with(Arithmetic::Add, access.offset, BEYOND_MEMORY);
                let is_near = self.terms.at_most(shifted, 2 * BEYOND_MEMORY);
                facts.push(self.terms.implies(access.at.guard, is_near));
            }
        }
        self.terms.all(&facts)
    }

    /// The loop's own `__invariant`s, but for those that come after an inner loop.
    fn claimed(&mut self, mark: Mark, outside: usize) -> Vec<Term> {
        let inner: Vec<_> = self.trace.loops[mark.loops..].iter().map(|it| Some(it.last)).collect();
        let mut claimed = Vec::new();
        for (_, path) in self.claims[mark.claims..].iter().filter(|it| it.0 == self.counters) {
            let fails = self.terms.all(&path[outside..]);
            let parts = self.terms.cone(&[fails]);
            if !parts.iter().any(|&it| inner.contains(&self.terms.unknown_of(it))) {
                claimed.push(self.terms.not(fails));
            }
        }
        claimed
    }
}
