//! The bytes that one access can cover, given the branches that lead to it.

use clscope_analysis::StaticAccess;
use clscope_base::NdRange;
use clscope_ir::{Block, Space};

use super::conditions::Constraint;
use super::expression::{Affine, GLOBAL, GROUP, LOCAL, Maxima, VARS};
use super::prover::Prover;

/// An access of `bytes` bytes at the offset `expr`, with each variable between its minimum and its
/// maximum.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct AccessRange {
    pub expr: Affine,
    pub bytes: u64,
    pub writes: bool,
    pub minima: [i64; VARS],
    pub maxima: Maxima,
}

impl AccessRange {
    /// Narrows each variable's bounds to the values for which `expr` can be at most zero.
    fn narrow(&mut self, expr: Affine) {
        for var in (0..VARS).filter(|&var| expr.coefficients[var] != 0) {
            let (first, last) = (self.minima[var], self.maxima[var]);
            if let Some(limit) = expr.limit_on(var, &self.maxima) {
                self.maxima[var] = limit.clamp(first, last);
            } else if let Some(floor) = expr.floor_on(var, &self.maxima) {
                self.minima[var] = floor.clamp(first, last);
            }
        }
    }

    fn apply(&mut self, constraint: Constraint, group_sizes: Option<[i64; 3]>) {
        let bound = match constraint {
            Constraint::AtMostZero(expr) => expr,
            Constraint::NotZero(expr) => match expr.as_positive(&self.maxima) {
                Some(bound) => bound,
                None => return,
            },
        };
        self.narrow(bound);
        for (axis, size) in group_sizes.into_iter().flatten().enumerate() {
            bound.with_global_id(axis, size).into_iter().for_each(|bound| self.narrow(bound));
        }
    }

    /// For ids that are not split, keeps either the global id of each axis or its two parts.
    fn choose_ids(&mut self, range: &NdRange, joins: bool) -> Option<()> {
        (0..3).try_for_each(|axis| self.join_ids(axis, range.local[axis] as i64, joins))
    }

    /// Rewrites the offset in terms of an axis's global id where possible. A bound on the global id
    /// is tighter than separate bounds on the local and group ids.
    fn join_ids(&mut self, axis: usize, size: i64, joins: bool) -> Option<()> {
        match self.expr.with_global_id(axis, size).filter(|_| joins) {
            Some(joined) => {
                let parts = [LOCAL + axis, GROUP + axis];
                let [local, group] = parts.map(|var| std::mem::take(&mut self.maxima[var]));
                parts.into_iter().for_each(|var| self.minima[var] = 0);
                let last = group.checked_mul(size)?.checked_add(local)?;
                (self.expr, self.maxima[GLOBAL + axis]) =
                    (joined, self.maxima[GLOBAL + axis].min(last));
                self.minima[GLOBAL + axis] = self.minima[GLOBAL + axis].min(last);
            }
            None => (self.minima[GLOBAL + axis], self.maxima[GLOBAL + axis]) = (0, 0),
        }
        Some(())
    }
}

impl Prover<'_> {
    /// The largest value that each variable in use can have in a block. The others get no bound.
    pub(super) fn maxima_in(&mut self, block: Block) -> Maxima {
        let mut constraints = Vec::new();
        self.constraints_in(block, self.kernel.function.entry(), &mut constraints);
        let (expr, minima, maxima) = (Affine::of(0), [0; VARS], self.cache.maxima);
        let mut range = AccessRange { expr, bytes: 0, writes: false, minima, maxima };
        constraints.into_iter().for_each(|constraint| range.apply(constraint, None));
        range.maxima[self.cache.vars_used..].fill(i64::MAX);
        range.maxima
    }

    /// The range of an access at an offset that the caller has worked out, whatever the branches.
    pub(super) fn range_at(
        &self,
        expr: Affine,
        access: StaticAccess,
        space: Space,
    ) -> Option<AccessRange> {
        let (StaticAccess { bytes, writes, .. }, maxima) = (access, self.cache.maxima);
        let mut range = AccessRange { expr, bytes, writes, minima: [0; VARS], maxima };
        range.choose_ids(self.range, space != Space::Local)?;
        Some(range)
    }

    /// The range of an access. `joins` allows local and group ids to be combined into global ids,
    /// and `narrows` applies the conditions of branches.
    pub(super) fn access_range(
        &mut self,
        access: &StaticAccess,
        joins: bool,
        narrows: bool,
    ) -> Option<AccessRange> {
        let (expr, mut constraints) = (self.expr(access.pointer)?, Vec::new());
        if narrows {
            self.constraints_in(access.block, self.kernel.function.entry(), &mut constraints);
        }
        let (maxima, minima) = (self.cache.maxima, [0; VARS]);
        let expr = expr.within(i64::MIN / 4, i64::MAX / 4, &maxima)?;
        let mut range =
            AccessRange { expr, bytes: access.bytes, writes: access.writes, minima, maxima };
        let sizes = self.ids.are_unsplit.then(|| self.range.local.map(|size| size as i64));
        constraints.into_iter().for_each(|constraint| range.apply(constraint, sizes));
        if self.ids.are_unsplit {
            range.choose_ids(self.range, joins)?;
        }
        Some(range)
    }
}
