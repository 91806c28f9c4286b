//! Tracks the *poisoned* work-items: those that were given a made-up value by a bad read.
//!
//! The rule: a finding is left out if a made-up value of the same work-item may have decided
//! whether its operation runs, or that operation's address or condition. Nothing else is hidden.

use clscope_abi::{Context, REPEAT_SLOTS};
use clscope_analysis::{Kernel, Slice};
use clscope_ir::Value;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::place::Position;
use crate::launch::Run;

pub(crate) struct Poison<'a> {
    kernel: &'a Kernel,
    /// For each work-item, the instructions of the bad reads that the run-time has served for it.
    sources: FxHashMap<u16, SmallVec<[Value; 2]>>,
    /// The repeat slots that count bad reads, each with the instruction that reads.
    counted: SmallVec<[(usize, Value); 2]>,
    /// The table behind [`Context::poisoned`], where generated code marks the bad reads that it
    /// counts.
    rows: Vec<u8>,
    row_bytes: usize,
    slices: FxHashMap<Value, Slice>,
}

impl<'a> Poison<'a> {
    pub(super) fn new(run: &'a Run) -> Poison<'a> {
        let (sources, counted, rows, slices) = Default::default();
        let row_bytes = run.plan.most_items() as usize;
        Poison { kernel: run.kernel, sources, counted, rows, row_bytes, slices }
    }

    pub(super) fn start(&mut self, context: &mut Context, items: usize) {
        if std::mem::take(&mut context.is_poisoned) != 0 {
            self.sources.clear();
            for &(slot, _) in &self.counted {
                self.rows[slot * self.row_bytes..][..items].fill(0);
            }
        }
    }

    /// Notes that these instructions have given a work-item a made-up value.
    pub(super) fn add(
        &mut self,
        context: &mut Context,
        item: u16,
        sources: impl Iterator<Item = Value>,
    ) {
        context.is_poisoned = 1;
        sources.for_each(|source| self.add_source(item, source));
    }

    fn add_source(&mut self, item: u16, source: Value) {
        let sources = self.sources.entry(item).or_default();
        if !sources.contains(&source) {
            sources.push(source);
        }
    }

    /// Notes that a repeat slot now counts another bug. `source` is that bug's instruction, if it
    /// is a bad read that poisons its work-item.
    pub(super) fn reuse_slot(
        &mut self,
        context: &mut Context,
        (slot, items): (usize, usize),
        source: Option<Value>,
    ) {
        self.rows.resize(REPEAT_SLOTS * self.row_bytes, 0);
        context.poisoned = self.rows.as_mut_ptr() as u64;
        let earlier = self.counted.iter().position(|&(used, _)| used == slot);
        let earlier = earlier.map(|index| self.counted.swap_remove(index).1);
        let row = slot * self.row_bytes..slot * self.row_bytes + items;
        if let Some(earlier) = earlier {
            for item in 0..items {
                if self.rows[row.start + item] != 0 {
                    self.add_source(item as u16, earlier);
                }
            }
        }
        if let Some(source) = source {
            self.rows[row.start..][..self.row_bytes].fill(0);
            self.counted.push((slot, source));
        }
    }

    /// Whether a made-up value may have decided the operation here.
    #[inline]
    pub fn decides(&mut self, context: &Context, here: Position) -> bool {
        context.is_poisoned != 0 && self.has_deciding_source(here)
    }

    fn has_deciding_source(&mut self, here: Position) -> bool {
        let (kernel, item) = (self.kernel, usize::from(here.item));
        let is_set =
            |slot: usize| item < self.row_bytes && self.rows[slot * self.row_bytes + item] != 0;
        let counted =
            self.counted.iter().filter(|&&(slot, _)| is_set(slot)).map(|(_, source)| source);
        let sources = self.sources.get(&here.item).into_iter().flatten().chain(counted);
        // A bad read that depends on itself through a loop is a repeat, which must still be
        // counted.
        sources.filter(|&&source| Some(source) != here.point.value).any(|&source| {
            let slice = self.slices.entry(source).or_insert_with(|| kernel.slice([source]));
            slice.decides(&kernel.function, here.point)
        })
    }
}
