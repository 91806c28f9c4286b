//! Follows a group from barrier to barrier, with the values that its loops' variables then have.
//!
//! In a tree reduction each barrier interval shares memory out in another way, so each needs a proof.

use std::collections::BTreeMap;
use std::rc::Rc;

use clscope_analysis::{StaticAccess, ends_interval};
use clscope_ir::{Block, Edge, Value};
use clscope_race::Memory;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Prover;
use super::form::Form;

const MOST_INTERVALS: usize = 200;
/// A variable that counts through more iterations than this is not followed.
const MOST_ITERATIONS: i64 = 12;

/// The known variables of the loops that a group runs in step.
pub(super) type Pins = Rc<BTreeMap<Value, i64>>;

/// What a group may do between two barriers.
pub(super) type Interval<'t> = Vec<(&'t StaticAccess, Option<Pins>)>;

impl Prover<'_> {
    pub(super) fn intervals<'t>(
        &mut self,
        touches: &'t [StaticAccess],
        memory: Memory,
    ) -> Option<Vec<Interval<'t>>> {
        let (function, headers) = (&self.kernel.function, &self.kernel.sync.barrier_loops);
        let variables = headers.iter().flat_map(|&header| &function[header].params).copied();
        let followed: FxHashSet<Value> =
            variables.filter(|&it| !self.counts_beyond(it, MOST_ITERATIONS)).collect();
        let start = (function.entry(), Pins::default());
        let (mut seen, mut starts) = (FxHashSet::from_iter([start.clone()]), vec![start]);
        let mut intervals = Vec::new();
        while let Some(start) = starts.pop() {
            let (interval, barriers) = self.walk(start, touches, memory, &followed)?;
            intervals.push(interval);
            for (barrier, pins) in barriers {
                let next = (function.successors(barrier).next()?, pins);
                starts.extend(seen.insert(next.clone()).then_some(next));
            }
            (seen.len() <= MOST_INTERVALS).then_some(())?;
        }
        Some(intervals)
    }

    /// Also gives the barriers that may end the barrier interval. Work-items that reach different ones
    /// diverge, and then no race counts. None if they may reach one with different values.
    fn walk<'t>(
        &mut self,
        start: (Block, Pins),
        touches: &'t [StaticAccess],
        memory: Memory,
        followed: &FxHashSet<Value>,
    ) -> Option<(Interval<'t>, FxHashMap<Block, Pins>)> {
        let function = &self.kernel.function;
        let (mut interval, mut barriers) = (Interval::new(), FxHashMap::default());
        let (mut seen, mut pending) = (FxHashSet::from_iter([start.clone()]), vec![start]);
        while let Some((block, pins)) = pending.pop() {
            self.forms_left = self.forms_left.checked_sub(1)?;
            let here = touches.iter().filter(|touch| touch.block == block);
            interval.extend(here.map(|touch| (touch, Some(pins.clone()))));
            if ends_interval(function, block, memory) {
                barriers.insert(block, pins).is_none().then_some(())?;
                continue;
            }
            let exit = &function[block].exit;
            self.pin(Some(&pins));
            let tested = exit.args.first().and_then(|&arg| self.bits(arg));
            let taken = tested.and_then(|bits| exit.taken(bits)).map(std::slice::from_ref);
            for edge in taken.unwrap_or(&exit.edges) {
                let next = (edge.block, self.pins_after(edge, &pins, followed));
                pending.extend(seen.insert(next.clone()).then_some(next));
            }
        }
        Some((interval, barriers))
    }

    fn pins_after(&mut self, edge: &Edge, pins: &Pins, followed: &FxHashSet<Value>) -> Pins {
        let mut after = pins.clone();
        let passed = self.kernel.function[edge.block].params.iter().zip(&edge.args);
        for (&param, &arg) in passed.filter(|(param, _)| followed.contains(param)) {
            match self.form(arg).and_then(Form::as_constant) {
                Some(value) => Rc::make_mut(&mut after).insert(param, value),
                None => Rc::make_mut(&mut after).remove(&param),
            };
        }
        after
    }

    /// From now on forms hold for these values, or with None for all.
    pub(super) fn pin(&mut self, pins: Option<&Pins>) {
        if self.pins.as_ref() != pins {
            self.pins = pins.cloned();
            self.forget();
        }
    }
}
