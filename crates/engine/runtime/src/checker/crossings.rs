//! Races across a group barrier that does not order their memory. That barrier is what the user
//! must change.

use clscope_analysis::loads_are_used_before;
use clscope_base::ObjectId;
use clscope_findings::bugs::{CrossedBarrier, Race};
use clscope_ir::Block;
use clscope_passes::Root;
use clscope_race::{Memory, Order};
use rustc_hash::FxHashMap;

use super::Checker;
use super::place::{Place, Position};

#[derive(Default)]
pub(crate) struct Crossings {
    /// The group's latest barrier, and the last turn before it.
    pub latest: Option<(CrossedBarrier, u64)>,
    /// What [`loads_are_used_before`] has said of each block and object.
    follows_used_loads: FxHashMap<(Block, ObjectId), bool>,
}

impl Checker<'_> {
    /// Whether every load by this group that a store here can race with was used before a barrier.
    pub(super) fn follows_used_loads(&mut self, here: Position, place: Place) -> bool {
        let (kernel, memory) = (self.run.kernel, &self.memory);
        let is_of_memory = |root: Root| {
            let [own, other] =
                [place.object, kernel.objects.id(root)].map(|id| &memory.object(id).1.info);
            kernel.objects.id(root) == place.object || own.aliases(other)
        };
        let judge = || loads_are_used_before(kernel, here.point.block, is_of_memory);
        place.memory == Memory::Global
            && self.crossings.latest.is_some()
            && !self.diverged.has_happened
            && !kernel.sync.sequential[Memory::Global]
            && *self
                .crossings
                .follows_used_loads
                .entry((here.point.block, place.object))
                .or_insert_with(judge)
    }

    /// The barrier that the group has passed between a race's two accesses, if it surely has.
    pub(super) fn crossed_barrier(&mut self, place: Place, race: &Race) -> Option<CrossedBarrier> {
        let (barrier, turn) = self.crossings.latest.filter(|_| !self.diverged.has_happened)?;
        let is_crossed = match race.order {
            Order::UsedLoad => true,
            _ if race.is_benign || race.other.group != self.memory.group => false,
            _ => self.was_no_later_than(turn, place, race),
        };
        is_crossed.then_some(barrier)
    }
}
