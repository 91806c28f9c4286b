//! Records a loop in the trace, with the candidates for its invariants.

use super::Checkpoint;
use super::iteration::{Iteration, VariableForm};
use crate::execute::Executor;
use crate::induction::{BEYOND_MEMORY, Variable, candidates};
use crate::term::{Arithmetic, Symbol, Term};
use crate::trace::{Access, Convergence, Loop, Point};

impl Executor<'_> {
    /// Returns the symbol for the number of the loop's last iteration. The first `outside`
    /// conditions of the current path are those that lead to the loop.
    pub(super) fn summarise(
        &mut self,
        at: Point,
        iteration: &Iteration,
        checkpoint: Checkpoint,
        outside: usize,
    ) -> Symbol {
        let (counter, continues, scalars) =
            (self.counter(), iteration.continues, &iteration.variables[..iteration.scalars]);
        self.converge_at_each_iteration(at, continues, checkpoint);
        let mut candidates = candidates(self.terms, scalars, counter, continues);
        candidates.extend(self.user_candidates(checkpoint, outside));
        let open = iteration
            .variables
            .iter()
            .zip(&iteration.forms)
            .filter(|it| matches!(it.1, VariableForm::Open(_)));
        let recurrence = |(variable, _): (&Variable, _)| {
            let symbol = self.terms.symbol_of(variable.now).expect("an open form is a symbol");
            (symbol, variable.recurrence(self.terms, counter))
        };
        let recurrences = open.map(recurrence).collect();
        let last = self.terms.declare(64, self.terms.varies(continues));
        let is_wide = scalars.iter().any(|it| self.terms.width(it.now) == 64);
        let is_feasible =
            if is_wide { self.is_feasible(checkpoint) } else { self.terms.truth(true) };
        self.trace.loops.push(Loop {
            at,
            counters: self.counters.clone(),
            last,
            continues,
            is_feasible,
            recurrences,
            candidates,
            invariants: Vec::new(),
        });
        last
    }

    /// If a loop holds a barrier or collective, the work-items must all run it equally often.
    fn converge_at_each_iteration(
        &mut self,
        entry: Point,
        continues: Term,
        checkpoint: Checkpoint,
    ) {
        let inner = &self.trace.convergences[checkpoint.convergences..];
        let Some(first) = inner.first() else { return };
        let guard = self.terms.and(entry.guard, continues);
        self.trace.convergences.push(Convergence {
            at: Point { loc: first.at.loc, guard, assumed: self.trace.assumptions.len() },
            among: entry.guard,
            sub_group_only: inner.iter().all(|convergence| convergence.sub_group_only),
            operands: Vec::new(),
        });
    }

    /// A buffer of unknown size still fits in memory, so a 64-bit index that walks through it
    /// cannot wrap around. Stating that for one read and one write is enough.
    fn is_feasible(&mut self, checkpoint: Checkpoint) -> Term {
        let mut facts = Vec::new();
        for writes in [false, true] {
            let walks = |access: &&Access| {
                access.writes == writes
                    && access.counters == self.counters
                    && self.objects[access.object].bytes.is_none()
                    && self.objects[access.object].image.is_none()
                    && self.terms.mentions(access.offset, self.counter())
            };
            if let Some(access) = self.trace.accesses[checkpoint.accesses..].iter().find(walks) {
                let shifted = self.terms.with(Arithmetic::Add, access.offset, BEYOND_MEMORY);
                let is_near = self.terms.at_most(shifted, 2 * BEYOND_MEMORY);
                facts.push(self.terms.implies(access.at.guard, is_near));
            }
        }
        self.terms.all(&facts)
    }

    /// The loop's `__invariant`s, apart from those that depend on how an inner loop ended.
    fn user_candidates(&mut self, checkpoint: Checkpoint, outside: usize) -> Vec<Term> {
        let inner: Vec<_> =
            self.trace.loops[checkpoint.loops..].iter().map(|it| Some(it.last)).collect();
        let mut user_candidates = Vec::new();
        for (_, path) in self.user_invariants[checkpoint.user_invariants..]
            .iter()
            .filter(|it| it.0 == self.counters)
        {
            let fails = self.terms.all(&path[outside..]);
            let parts = self.terms.subterms(&[fails]);
            if !parts.iter().any(|&it| inner.contains(&self.terms.symbol_of(it))) {
                user_candidates.push(self.terms.not(fails));
            }
        }
        user_candidates
    }
}
