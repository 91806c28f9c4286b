//! Checks one group's accesses against the race shadows, and records them there.

use std::ops::Range;

use clscope_abi::Context;
use clscope_base::{Error, ObjectId};
use clscope_ir::Space;
use clscope_race::{AccessKind, Cells, Clock, Conflict, Memory, Overflow, PerMemory, Pruning};
use clscope_race::{NewAccess, Record, Scope, Timeline};
use rustc_hash::FxHashSet;

use super::memory::GroupMemory;
use super::place::{Place, Position};
use crate::launch::Run;

pub(crate) struct RaceDetector<'a> {
    run: &'a Run<'a>,
    pub clock: Clock<'a>,
    pub(super) local_cells: Option<Cells>,
    local_overflow: Overflow,
    first_local_epoch: u32,
    /// The cells of global memory whose histories this group has found in the overflow table.
    overflowed: FxHashSet<(ObjectId, u64)>,
    /// Two ranges of groups that are known to have finished: one at the start of the launch, and
    /// one at the start of the groups that this thread has claimed.
    finished: [Range<u32>; 2],
}

/// One scalar access to be checked for races.
#[derive(Clone, Copy)]
pub(crate) struct ScalarAccess {
    pub bytes: u64,
    pub kind: AccessKind,
    pub scope: Scope,
    /// The value of a plain store. The detector stores it, to see whether it changes memory.
    pub stored: Option<u64>,
    /// See [`NewAccess::follows_used_loads`].
    pub follows_used_loads: bool,
}

impl ScalarAccess {
    pub fn plain(bytes: u64, kind: AccessKind) -> ScalarAccess {
        ScalarAccess { bytes, kind, scope: Scope::Device, stored: None, follows_used_loads: false }
    }
}

impl<'a> RaceDetector<'a> {
    pub(super) fn new(run: &'a Run<'a>) -> Result<RaceDetector<'a>, Error> {
        let local_cells = match run.layout.local_cells {
            0 => None,
            count => Some(Cells::new(count).ok_or(Error::OutOfMemory)?),
        };
        let tracked = PerMemory::from_fn(|memory| run.is_tracked(memory));
        let sub_group_size = run.sub_group_size() as u16;
        Ok(RaceDetector {
            clock: Clock::new(
                Timeline::new(&run.epochs, sub_group_size, tracked),
                run.releases.as_ref(),
            ),
            local_overflow: Overflow::new(1),
            overflowed: FxHashSet::default(),
            finished: Default::default(),
            first_local_epoch: 0,
            run,
            local_cells,
        })
    }

    pub(super) fn start(&mut self, group: u32, items: usize, finished: [Range<u32>; 2]) {
        if self.clock.timeline.renew_local_epochs() {
            self.local_cells.iter().for_each(Cells::clear);
        }
        self.forget_local_histories();
        self.clock.start(group, items);
        (self.finished, self.first_local_epoch) =
            (finished, self.clock.timeline.epoch[Memory::Local]);
    }

    /// Whether the latest accesses that a cell of local memory has from this group are reads.
    pub(super) fn has_only_been_read(&self, cell: u64) -> bool {
        let record = self.local_cells.as_ref().map(|cells| cells.first(cell));
        record.is_some_and(|it| it.epoch() >= self.first_local_epoch && !it.kind().writes())
    }

    pub fn finished_in_claim(&self) -> u64 {
        self.finished[1].len() as u64
    }

    /// Frees local memory's overflow histories. Call this when all its records have become stale.
    pub fn forget_local_histories(&mut self) {
        self.local_overflow.clear();
    }

    /// Writes the current epochs into the context, for the inline checks.
    pub fn publish(&self, context: &mut Context) {
        let (run, clock) = (self.run, &self.clock.timeline);
        for memory in Memory::ALL {
            context.epoch[memory] = u64::from(clock.epoch[memory]) << Record::EPOCH;
            context.stale[memory] = u64::from(clock.stale_before(memory)) << Record::EPOCH;
            let past = clock.past(memory);
            context.past_from[memory] = u64::from(past.start) << Record::EPOCH;
            context.past_span[memory] = (past.len() as u64) << Record::EPOCH;
            let (first, count) = self.clock.possibly_ordered(memory);
            context.ordered_from[memory] = u64::from(first) << Record::EPOCH;
            context.ordered_span[memory] = u64::from(count) << Record::EPOCH;
        }
        context.has_released = self.clock.has_released.into();
        if let Some(format) = &run.shadows.compact_format {
            context.compact =
                format.ranges(clock.epoch[Memory::Global], &run.epochs, &self.finished);
        }
        if clock.exhausted {
            let what = "more than 2 billion barriers or releases in one launch";
            run.fail(run.kernel.unsupported(what));
        }
    }

    /// Records an access, and returns the worst earlier one that it races with.
    pub(super) fn check(
        &mut self,
        memory: &GroupMemory,
        here: Position,
        place: Place,
        access @ ScalarAccess { bytes, kind, stored, .. }: ScalarAccess,
    ) -> Option<Conflict> {
        let mut worst = None;
        let store = |at: u64, granule| {
            stored.is_some_and(|value| place.plus(at).replace(granule, value >> (8 * at)))
        };
        let found = |_, conflict: Conflict| {
            worst = worst.into_iter().chain([conflict]).min_by_key(|it| it.mildness(kind));
        };
        if !self.check_granules(memory, here, place.first(bytes), access, store, found) {
            stored.into_iter().for_each(|value| place.set(bytes, value));
        }
        worst
    }

    /// Records accesses of one kind to all of a place. Returns false if those need no check. For each
    /// granule's offset and size, `store` is as in [`Cells::check`]. `found` gets each conflict.
    #[inline]
    pub(super) fn check_granules(
        &mut self,
        group_memory: &GroupMemory,
        here: Position,
        place: Place,
        ScalarAccess { bytes, kind, scope, follows_used_loads, .. }: ScalarAccess,
        store: impl Fn(u64, u64) -> bool,
        mut found: impl FnMut(u64, Conflict),
    ) -> bool {
        let (object, memory) = (group_memory.object(place.object).1, place.memory);
        // An access narrower than a granule has been proved not to race.
        let race_cells =
            object.race_cells.filter(|(_, shift)| place.is_tracked && bytes >> shift != 0);
        let Some((first, shift)) = race_cells else { return false };
        let scope = scope.within(memory);
        let record =
            Record::new(self.clock.timeline.epoch[memory], kind, scope, here.item, here.site);
        let new_access =
            NewAccess { follows_used_loads, ..new_access(self.run, &self.clock, memory, record) };
        let shadow_context = self.run.shadow_context();
        for at in (0..place.room >> shift).map(|granule| granule << shift) {
            let (index, act) = (first + ((place.offset + at) >> shift), || store(at, 1 << shift));
            let conflict = match &object.cells {
                Some(shadow) => {
                    let is_pruned = new_access.pruning != Pruning::None;
                    let checked = shadow.check(index, shadow_context, new_access, act);
                    let cell =
                        is_pruned.then(|| shadow.overflowed_cell(index, shadow_context)).flatten();
                    if let Some(cell) = cell {
                        self.overflowed.insert((place.object, cell));
                    }
                    checked.map_err(|error| self.run.fail(error)).unwrap_or_default()
                }
                None => {
                    let cells = self.local_cells.as_ref().expect("what is watched has cells");
                    cells.check(index, &self.local_overflow, new_access, act)
                }
            };
            conflict.into_iter().for_each(|conflict| found(at, conflict));
        }
        true
    }

    /// Shortens the histories that the finished group has added to, so that the overflow table
    /// holds little more than the running groups need.
    pub fn retire_records(&mut self, group_memory: &GroupMemory) {
        if self.overflowed.is_empty() {
            return;
        }
        let epoch = self.clock.timeline.epoch[Memory::Global];
        let record = Record::new(epoch, AccessKind::Read, Scope::Device, 0, 0);
        let new_access = new_access(self.run, &self.clock, Memory::Global, record);
        for (object, cell) in self.overflowed.drain() {
            let shadow = group_memory.object(object).1.cells.iter();
            shadow.for_each(|shadow| shadow.retire(cell, self.run.shadow_context(), &new_access));
        }
    }

    /// The cells of a place in local memory, if none of them has a record since the last barrier.
    pub(super) fn untouched_cells(&self, memory: &GroupMemory, place: Place) -> Option<Range<u64>> {
        let is_local = place.space == Space::Local && place.is_tracked && self.run.plan.fast_paths;
        let (first, shift) = memory.object(place.object).1.race_cells.filter(|_| is_local)?;
        ((place.offset | place.room).trailing_zeros() >= shift).then_some(())?;
        let range = first + (place.offset >> shift)..first + ((place.offset + place.room) >> shift);
        let (cells, epoch) =
            (self.local_cells.as_ref()?, self.clock.timeline.stale_before(Memory::Local));
        cells.are_older(range.clone(), epoch).then_some(range)
    }

    /// Records an access in each of the cells that [`Self::untouched_cells`] gave.
    pub(super) fn record_untouched(&self, here: Position, range: Range<u64>, kind: AccessKind) {
        if let Some(cells) = &self.local_cells {
            let epoch = self.clock.timeline.epoch[Memory::Local];
            let record = Record::new(epoch, kind, Scope::Device, here.item, here.site);
            range.for_each(|index| cells.set(index, [record.0, 0]));
        }
    }

    /// Clears each cell of a place in local memory whose only record passes the test.
    pub fn forget_local(
        &self,
        memory: &GroupMemory,
        (place, bytes): (Place, u64),
        test: impl Fn(Record) -> bool,
    ) {
        let race_cells = self.local_cells.as_ref().zip(memory.object(place.object).1.race_cells);
        if let Some((cells, (first, shift))) = race_cells {
            let granules = place.offset >> shift..(place.offset + bytes) >> shift;
            granules.for_each(|granule| cells.forget(first + granule, &test));
        }
    }
}

fn new_access<'a>(
    run: &Run,
    clock: &'a Clock<'a>,
    memory: Memory,
    record: Record,
) -> NewAccess<'a> {
    let (pruning, strict) = (run.plan.pruning(run.kernel, memory), run.job.settings.uniform_writes);
    NewAccess {
        clock,
        memory,
        pruning,
        record,
        keeps_value: false,
        strict,
        follows_used_loads: false,
    }
}
