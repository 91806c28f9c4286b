//! Puts an access through the race check, and reports what that finds.

use std::ops::Range;

use clscope_ir::Space;
use smallvec::SmallVec;

use super::access::{Place, mask};
use super::group::{Group, Here};
use crate::findings::{Attempt, Bug, Race};
use crate::race::{AccessKind, Cells, Conflict, Memory, Pruning, Record, Scope, Visit};

impl Group<'_> {
    /// Carries out the store of `value` too, if there is one. Returns whether the access races.
    pub(super) fn watch(
        &mut self,
        here: Here,
        place: Place,
        bytes: u64,
        kind: AccessKind,
        scope: Scope,
        value: Option<u64>,
    ) -> bool {
        let (_, object) = self.object(place.object);
        let memory = if place.space == Space::Local { Memory::Local } else { Memory::Global };
        // An access finer than the cells has been proved not to race.
        let watched = object.watched.filter(|(_, shift)| place.watched && bytes >> shift != 0);
        let Some((first, shift)) = watched else {
            value.into_iter().for_each(|value| place.set(bytes, value));
            return false;
        };
        let scope =
            if memory == Memory::Local && scope == Scope::Group { Scope::Device } else { scope };
        let record = Record::new(self.clock.epoch[memory], kind, scope, here.item, here.site);
        let (pruning, strict) = (
            self.run.plan.pruning(self.run.kernel, memory),
            self.run.device.settings.uniform_writes,
        );
        let (granule, ledger) = (1 << shift, self.run.ledger());
        let (mut found, mut crowded) = (None, SmallVec::<[u64; 8]>::new());
        for at in (0..bytes).step_by(granule as usize) {
            let part = place.plus(at);
            let store = |value: u64| {
                let (old, new) = (part.get(granule), value >> (8 * at) & mask(granule));
                part.set(granule, new);
                old == new
            };
            let visit =
                Visit { clock: &self.clock, memory, pruning, record, keeps_value: false, strict };
            let (index, act) = (first + (part.offset >> shift), || value.is_some_and(store));
            let conflict = match &object.cells {
                Some(shadow) => {
                    let visited = shadow.visit(index, ledger, visit, act);
                    if pruning != Pruning::None {
                        crowded.extend(shadow.overflowed_cell(index, ledger));
                    }
                    visited.map_err(|error| self.run.fail(error)).unwrap_or_default()
                }
                None => {
                    let cells = self.local_cells.as_ref().expect("what is watched has cells");
                    cells.visit(index, &self.local_overflow, visit, act)
                }
            };
            found =
                found.into_iter().chain(conflict).min_by_key(|it: &Conflict| it.is_benign(kind));
        }
        self.crowded.extend(crowded.into_iter().map(|cell| (place.object, cell)));
        found
            .inspect(|&conflict| {
                self.report_race(
                    here,
                    place,
                    Attempt { kind, offset: place.offset, bytes },
                    conflict,
                    memory,
                )
            })
            .is_some()
    }

    /// At the group's end, so that the overflow holds little more than running groups need.
    pub(super) fn retire_records(&mut self) {
        if self.crowded.is_empty() {
            return;
        }
        let (memory, mut crowded) = (Memory::Global, std::mem::take(&mut self.crowded));
        let visit = Visit {
            clock: &self.clock,
            memory,
            pruning: self.run.plan.pruning(self.run.kernel, memory),
            record: Record::new(self.clock.epoch[memory], AccessKind::Read, Scope::Device, 0, 0),
            keeps_value: false,
            strict: self.run.device.settings.uniform_writes,
        };
        for (object, cell) in crowded.drain() {
            let shadow = self.object(object).1.cells.iter();
            shadow.for_each(|shadow| shadow.retire(cell, self.run.ledger(), &visit));
        }
        self.crowded = crowded;
    }

    /// The cells of a whole extent of local memory, if none has a record since the last barrier.
    pub(super) fn untouched_cells(&self, place: Place) -> Option<(&Cells, Range<u64>)> {
        let is_local = place.space == Space::Local && place.watched && self.run.plan.fast_paths;
        let (first, shift) = self.object(place.object).1.watched.filter(|_| is_local)?;
        ((place.offset | place.room).trailing_zeros() >= shift).then_some(())?;
        let range = first + (place.offset >> shift)..first + ((place.offset + place.room) >> shift);
        let (cells, epoch) = (self.local_cells.as_ref()?, self.clock.stale_before(Memory::Local));
        cells.are_older(range.clone(), epoch).then_some((cells, range))
    }

    /// Records an access in all of such cells, if there are any.
    pub(super) fn watch_untouched(
        &self,
        here: Here,
        untouched: Option<(&Cells, Range<u64>)>,
        kind: AccessKind,
    ) {
        if let Some((cells, range)) = untouched {
            let epoch = self.clock.epoch[Memory::Local];
            let record = Record::new(epoch, kind, Scope::Device, here.item, here.site);
            range.for_each(|index| cells.set(index, [record.0, 0]));
        }
    }

    fn report_race(
        &mut self,
        here: Here,
        place: Place,
        attempt: Attempt,
        conflict: Conflict,
        memory: Memory,
    ) {
        let (log, earlier) = (&self.run.log, conflict.earlier);
        if self.diverged || self.is_poisoned(here.item) || log.is_poisoned(conflict.by) {
            return;
        }
        if attempt.kind.writes() && self.with_shadow(here, place, attempt.bytes, 0).origin != 0 {
            log.note_early_read(place.object);
        }
        let race = Race {
            attempt,
            other: conflict.by,
            other_kind: earlier.kind(),
            other_loc: self.run.variant.tables.sites[usize::from(earlier.site())],
            memory,
            order: conflict.order,
            is_benign: conflict.is_benign(attempt.kind),
            is_equal_store: conflict.is_equal_store,
        };
        self.report(here, place.object, Bug::Race(race));
    }
}
