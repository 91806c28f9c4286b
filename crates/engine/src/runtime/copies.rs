//! Copies and fills of any length, by a work-item or for its whole group.

use clscope_ir::{Loc, Space};

use super::access::{Extent, Place};
use super::group::{Group, Here};
use super::operands::{Operands, Pointer, Scalar};
use crate::findings::{Bug, Use};
use crate::kernel::{ObjectId, unit};
use crate::launch::WorkItem;
use crate::race::{AccessKind, Memory, PerMemory, Record, Scope};

/// An asynchronous copy is made at once, but counts as going on until its event is waited for.
pub(super) struct PendingCopy {
    event: u64,
    here: Here,
    unit: u64,
    /// What it does in local memory, whose cells a barrier would make forget.
    local: Vec<(Place, u64, AccessKind)>,
    /// Its entries in the clock's list.
    epochs: Vec<PerMemory<u32>>,
}

impl Group<'_> {
    pub(super) fn copy(&mut self, here: Here, operands: &mut Operands, align: u32, unit: u64) {
        let (to, from) = (operands.pointer(), operands.pointer());
        if let Some(extent) = self.extent(here, operands.scalar(), align) {
            self.transfer(here, &to, &from, extent, unit);
        }
    }

    pub(super) fn fill(&mut self, here: Here, operands: &mut Operands, align: u32, unit: u64) {
        let (to, byte) = (operands.pointer(), operands.scalar());
        let Some(extent) = self.extent(here, operands.scalar(), align) else { return };
        let Some(to) = self.locate(here, &to, extent, AccessKind::Write) else { return };
        if byte.origin == 0 && self.fill_in_bulk(here, to, byte.value as u8) {
            return;
        }
        let [value, bits] =
            [byte.value, byte.bits].map(|byte| (byte & 0xff) * 0x0101_0101_0101_0101);
        for at in (0..extent.bytes).step_by(unit as usize) {
            self.write(here, to.plus(at), unit, Scalar { value, bits, ..byte }, true);
        }
    }

    fn extent(&mut self, here: Here, bytes: Scalar, align: u32) -> Option<Extent> {
        if bytes.origin != 0 {
            self.report_undefined(here, bytes.origin, Use::Address);
        }
        (bytes.origin == 0 && bytes.value != 0).then_some(Extent::new(bytes.value, align))
    }

    /// Returns where it wrote and where it read.
    fn transfer(
        &mut self,
        here: Here,
        to: &Pointer,
        from: &Pointer,
        extent: Extent,
        unit: u64,
    ) -> [Option<Place>; 2] {
        let from = self.locate(here, from, extent, AccessKind::Read);
        let Some(to) = self.locate(here, to, extent, AccessKind::Write) else {
            return [None, from];
        };
        if from.is_some_and(|from| self.copy_in_bulk(here, to, from)) {
            return [Some(to), from];
        }
        let backwards = from.is_some_and(|from| from.address() < to.address());
        for at in (0..extent.bytes).step_by(unit as usize) {
            let at = if backwards { extent.bytes - unit - at } else { at };
            let scalar = from.map(|from| self.read(here, from.plus(at), unit));
            self.write(here, to.plus(at), unit, scalar.unwrap_or_default(), true);
        }
        [Some(to), from]
    }

    /// Returns its event.
    pub(super) fn start_copy(
        &mut self,
        loc: Loc,
        site: u16,
        element: u64,
        operands: &mut Operands,
    ) -> u64 {
        let (to, from) = (operands.pointer(), operands.pointer());
        let [count, to_stride, from_stride, mut event] = [(); 4].map(|()| operands.word());
        if event == 0 {
            self.events += 1;
            event = self.events;
        }
        let (here, unit) = (Here { item: WorkItem::COPIER, loc, site }, unit(8, Some(element)));
        let mut copy = PendingCopy { event, here, unit, local: Vec::new(), epochs: Vec::new() };
        // Element by element, a copy that goes wrong does as much of its work as it can.
        let whole = count.checked_mul(element).filter(|&bytes| {
            (to_stride, from_stride) == (1, 1)
                && self.may_access(&to, bytes, AccessKind::Write)
                && self.may_access(&from, bytes, AccessKind::Read)
        });
        let (count, piece) = whole.map_or((count, element), |bytes| (count.min(1), bytes));
        self.in_epoch_of(&mut copy, |group, copy| {
            for index in 0..count {
                let at = |stride: u64| index.wrapping_mul(stride).wrapping_mul(element);
                let (to, from) = (to.plus(at(to_stride)), from.plus(at(from_stride)));
                let places = group.transfer(here, &to, &from, Extent::new(piece, 1), unit);
                for (place, kind) in places.into_iter().zip([AccessKind::Write, AccessKind::Read]) {
                    let local = place.filter(|place| place.space == Space::Local);
                    copy.local.extend(local.map(|place| (place, piece, kind)));
                }
                // A wild count must not take for ever.
                if places[0].is_none() || places[1].is_none() && to_stride == 0 {
                    break;
                }
            }
        });
        self.copies.push(copy);
        event
    }

    /// Gives a copy's accesses an epoch to themselves.
    fn in_epoch_of(
        &mut self,
        copy: &mut PendingCopy,
        accesses: impl FnOnce(&mut Self, &mut PendingCopy),
    ) {
        self.clock.tick();
        copy.epochs.push(self.clock.epoch);
        self.clock.copies.push(self.clock.epoch);
        accesses(self, copy);
        self.clock.tick();
    }

    /// After a barrier, which doesn't wait for copies.
    pub(super) fn remember_copies(&mut self) {
        let mut copies = std::mem::take(&mut self.copies);
        for copy in &mut copies {
            self.in_epoch_of(copy, |group, copy| {
                for &(place, bytes, kind) in &copy.local {
                    for at in (0..bytes).step_by(copy.unit as usize) {
                        group.watch(
                            copy.here,
                            place.plus(at),
                            copy.unit,
                            kind,
                            Scope::Device,
                            None,
                        );
                    }
                }
            });
        }
        self.copies = copies;
    }

    pub(super) fn wait_for_copies(&mut self, here: Here, event: u64) {
        if event > self.events {
            self.report(here, ObjectId::NULL, Bug::UnknownEvent);
            self.diverged = true;
        }
        let mut copies = std::mem::take(&mut self.copies);
        copies.extract_if(.., |copy| copy.event == event).for_each(|copy| self.forget_copy(&copy));
        self.copies = copies;
        self.clock.copies = self.copies.iter().flat_map(|copy| &copy.epochs).copied().collect();
    }

    /// All that the group does from now on follows the copy, and so can take the fast paths.
    fn forget_copy(&self, copy: &PendingCopy) {
        let is_its_own = |record: Record| {
            record.item() == WorkItem::COPIER
                && copy.epochs.iter().any(|epoch| epoch[Memory::Local] == record.epoch())
        };
        for &(place, bytes, _) in copy.local.iter().filter(|_| self.run.plan.fast_paths) {
            let watched = self.local_cells.as_ref().zip(self.object(place.object).1.watched);
            let Some((cells, (first, shift))) = watched else { continue };
            let granules = place.offset >> shift..(place.offset + bytes) >> shift;
            granules.for_each(|granule| cells.forget(first + granule, is_its_own));
        }
    }

    pub(super) fn report_abandoned_copies(&mut self) {
        for copy in std::mem::take(&mut self.copies) {
            if !self.diverged {
                self.report(copy.here, ObjectId::NULL, Bug::AbandonedCopy);
            }
        }
    }
}
