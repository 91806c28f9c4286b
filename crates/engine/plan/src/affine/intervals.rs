//! Enumerates a group's barrier intervals, with the values that loop variables have in each.
//!
//! In a tree reduction, each interval divides memory among the work-items differently, so each
//! needs its own proof.

use std::rc::Rc;

use clscope_analysis::{StaticAccess, ends_interval};
use clscope_ir::{Block, Edge, Value};
use clscope_race::Memory;
use rustc_hash::{FxHashMap, FxHashSet};

use super::expression::Affine;
use super::prover::{LoopConstants, Prover};

const MOST_INTERVALS: usize = 200;
/// The value of an induction variable is not tracked if its loop may have more iterations than
/// this.
const MOST_ITERATIONS: i64 = 12;

/// The accesses that a group may make in one barrier interval, each with the known loop variables.
pub(super) type Interval<'t> = Vec<(&'t StaticAccess, Option<LoopConstants>)>;

impl Prover<'_> {
    pub(super) fn intervals<'t>(
        &mut self,
        accesses: &'t [StaticAccess],
        memory: Memory,
    ) -> Option<Vec<Interval<'t>>> {
        let (function, headers) = (&self.kernel.function, &self.kernel.sync.barrier_loops);
        let variables = headers.iter().flat_map(|&header| &function[header].params).copied();
        let followed: FxHashSet<Value> =
            variables.filter(|&it| !self.counts_beyond(it, MOST_ITERATIONS)).collect();
        let start = (function.entry(), LoopConstants::default());
        let (mut seen, mut starts) = (FxHashSet::from_iter([start.clone()]), vec![start]);
        let mut intervals = Vec::new();
        while let Some(start) = starts.pop() {
            let (interval, barriers) = self.walk(start, accesses, memory, &followed)?;
            intervals.push(interval);
            for (barrier, constants) in barriers {
                let next = (function.successors(barrier).next()?, constants);
                starts.extend(seen.insert(next.clone()).then_some(next));
            }
            (seen.len() <= MOST_INTERVALS).then_some(())?;
        }
        Some(intervals)
    }

    /// Collects one barrier interval's accesses, and the barriers that may end it. Work-items that
    /// reach different barriers have diverged, which is reported in place of any race. None if one
    /// barrier can be reached with different values of the loop variables.
    fn walk<'t>(
        &mut self,
        start: (Block, LoopConstants),
        accesses: &'t [StaticAccess],
        memory: Memory,
        followed: &FxHashSet<Value>,
    ) -> Option<(Interval<'t>, FxHashMap<Block, LoopConstants>)> {
        let function = &self.kernel.function;
        let (mut interval, mut barriers) = (Interval::new(), FxHashMap::default());
        let (mut seen, mut pending) = (FxHashSet::from_iter([start.clone()]), vec![start]);
        while let Some((block, constants)) = pending.pop() {
            self.exprs_left = self.exprs_left.checked_sub(1)?;
            let here = accesses.iter().filter(|access| access.block == block);
            interval.extend(here.map(|access| (access, Some(constants.clone()))));
            if ends_interval(function, block, memory) {
                barriers.insert(block, constants).is_none().then_some(())?;
                continue;
            }
            let exit = &function[block].exit;
            self.set_constants(Some(&constants));
            let tested = exit.args.first().and_then(|&arg| self.bits(arg));
            let taken = tested.and_then(|bits| exit.taken(bits)).map(std::slice::from_ref);
            for edge in taken.unwrap_or(&exit.edges) {
                let next = (edge.block, self.constants_after(edge, &constants, followed));
                pending.extend(seen.insert(next.clone()).then_some(next));
            }
        }
        Some((interval, barriers))
    }

    fn constants_after(
        &mut self,
        edge: &Edge,
        constants: &LoopConstants,
        followed: &FxHashSet<Value>,
    ) -> LoopConstants {
        let mut after = constants.clone();
        let passed = self.kernel.function[edge.block].params.iter().zip(&edge.args);
        for (&param, &arg) in passed.filter(|(param, _)| followed.contains(param)) {
            match self.expr(arg).and_then(Affine::as_constant) {
                Some(value) => Rc::make_mut(&mut after).insert(param, value),
                None => Rc::make_mut(&mut after).remove(&param),
            };
        }
        after
    }

    /// Makes later expressions assume these values of the loop variables. With None, the
    /// expressions hold in every iteration.
    pub(super) fn set_constants(&mut self, constants: Option<&LoopConstants>) {
        if self.constants.as_ref() != constants {
            self.constants = constants.cloned();
            self.clear_cache();
        }
    }
}
