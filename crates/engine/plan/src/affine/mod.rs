//! Proves that accesses are free of races in one launch, so that they need no run-time check.
//!
//! Each offset is written as an affine expression in the work-item's ids and in loop iteration
//! numbers, using the launch's sizes and scalar arguments. A value equals its expression modulo 2
//! to the power of its bit width. The proof shows that no work-item writes a byte that another
//! accesses.

mod columns;
mod conditions;
mod division;
mod expression;
mod ids;
mod intervals;
mod loops;
mod pairs;
mod prover;
mod ranges;
mod rows;
mod strides;
mod values;

use clscope_analysis::StaticAccess;
use clscope_ir::Space;
use clscope_race::Memory;

use ids::{Id, IdVariables};
use intervals::Interval;
use pairs::Relation;
pub(crate) use prover::Prover;
use ranges::AccessRange;

/// The pairs of work-items that a proof is about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WorkItemPairs {
    All,
    InOneGroup,
    /// Pairs whose work-items are in different groups.
    AcrossGroups,
}

impl Prover<'_> {
    /// Tries the stride test, which takes a few microseconds.
    pub fn is_race_free_by_strides(&mut self, accesses: &[StaticAccess], space: Space) -> bool {
        // The first attempt ignores branch conditions, which are slow to analyse and seldom needed.
        [false, true].into_iter().any(|narrows| {
            let ranges = accesses
                .iter()
                .map(|access| self.access_range(access, space != Space::Local, narrows));
            let ranges: Option<Vec<AccessRange>> = ranges.collect();
            ranges.and_then(|ranges| strides::are_disjoint(&ranges, space)).is_some()
        })
    }

    /// Tries the slower dependence test of each pair of accesses, if need be for each barrier
    /// interval separately.
    pub fn is_race_free_by_pairs(&mut self, accesses: &[StaticAccess], space: Space) -> bool {
        let bases = [IdVariables::local_and_group(self.range), IdVariables::global(self.range)];
        let whole: Interval = accesses.iter().map(|access| (access, None)).collect();
        let is_proved = match space {
            Space::Local => self.prove_by_intervals(accesses, Memory::Local),
            _ => {
                bases.into_iter().any(|ids| self.prove(&whole, ids, WorkItemPairs::All))
                    || self.kernel.sync.suspends
                        && self.prove_by_intervals(accesses, Memory::Global)
            }
        };
        self.start_over(bases[0]);
        is_proved
    }

    fn prove_by_intervals(&mut self, accesses: &[StaticAccess], memory: Memory) -> bool {
        let ids = IdVariables::local_and_group(self.range);
        self.start_over(ids);
        self.intervals(accesses, memory).is_some_and(|all| {
            all.iter().all(|interval| self.prove(interval, ids, WorkItemPairs::InOneGroup))
                && (memory == Memory::Local
                    || self.prove(&all.concat(), ids, WorkItemPairs::AcrossGroups))
        })
    }

    /// Tests every pair of accesses. If an expression needs an id to be split into digits, splits
    /// the id and tries again.
    fn prove(&mut self, interval: &Interval, ids: IdVariables, which: WorkItemPairs) -> bool {
        self.start_over(ids);
        !interval.iter().any(|(access, _)| access.writes)
            || self.prove_in_pairs(interval, which).is_some()
            || {
                let finer = self.wanted_split.and_then(|split| ids.after(split));
                finer.is_some_and(|finer| self.prove(interval, finer, which))
            }
    }

    fn prove_in_pairs(&mut self, interval: &Interval, which: WorkItemPairs) -> Option<()> {
        let mut ranges = Vec::new();
        for (access, constants) in interval {
            self.set_constants(constants.as_ref());
            let range = self.access_range(access, which == WorkItemPairs::All, true)?;
            if !ranges.contains(&range) {
                ranges.push(range);
            }
        }
        let relation = |var| match (which, self.ids.is_part_of(Id::Group, var)) {
            (WorkItemPairs::InOneGroup, true) => Relation::Same,
            (WorkItemPairs::AcrossGroups, false) => Relation::Any,
            _ => Relation::MayDiffer,
        };
        pairs::never_overlap(&ranges, relation, &mut self.pairs_left)
    }
}
