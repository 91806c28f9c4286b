//! Asynchronous copies. Each is carried out at once, but for the race check it stays in progress
//! until the group waits for its event.

use clscope_analysis::copy_unit;
use clscope_base::{ObjectId, WorkItem};
use clscope_findings::Bug;
use clscope_findings::bugs::{AbandonedCopy, UnknownEvent};
use clscope_ir::Space;
use clscope_race::{AccessKind, Memory, PerMemory, Record};

use super::copies::transfer;
use crate::checker::{Checker, Extent, Place, Position, ScalarAccess};
use crate::operands::Operands;

/// The copies that one group has started and not yet waited for.
#[derive(Default)]
pub(crate) struct AsyncCopies {
    pending: Vec<PendingCopy>,
    last_event: u64,
}

struct PendingCopy {
    event: u64,
    here: Position,
    unit: u64,
    /// The copy's accesses to local memory, whose records a barrier would make stale.
    local: Vec<(Place, u64, AccessKind)>,
    /// The epochs that are reserved for the copy's accesses.
    epochs: Vec<PerMemory<u32>>,
}

impl PendingCopy {
    fn in_own_epoch(
        &mut self,
        checker: &mut Checker,
        accesses: impl FnOnce(&mut Self, &mut Checker),
    ) {
        let clock = &mut checker.races.clock.timeline;
        clock.tick();
        self.epochs.push(clock.epoch);
        clock.copies.push(clock.epoch);
        accesses(self, checker);
        checker.races.clock.timeline.tick();
    }

    /// Clears the copy's records in local memory after the wait. Every later access is ordered
    /// after the copy, and clean cells let those accesses take the fast paths.
    fn forget(&self, checker: &Checker) {
        let is_its_own = |record: Record| {
            record.item() == WorkItem::COPIER
                && self.epochs.iter().any(|epoch| epoch[Memory::Local] == record.epoch())
        };
        for &(place, bytes, _) in self.local.iter().filter(|_| checker.run.plan.fast_paths) {
            checker.races.forget_local(&checker.memory, (place, bytes), is_its_own);
        }
    }
}

impl AsyncCopies {
    pub fn clear(&mut self) {
        self.pending.clear();
        self.last_event = 0;
    }

    /// Carries out a copy, and returns its event.
    pub fn start(
        &mut self,
        checker: &mut Checker,
        here: Position,
        element: u64,
        operands: &mut Operands,
    ) -> u64 {
        let (to, from) = (operands.pointer(), operands.pointer());
        let [count, to_stride, from_stride, mut event] = [(); 4].map(|()| operands.word());
        if event == 0 {
            self.last_event += 1;
            event = self.last_event;
        }
        let (here, unit) =
            (Position { item: WorkItem::COPIER, ..here }, copy_unit(8, Some(element)));
        let mut copy = PendingCopy { event, here, unit, local: Vec::new(), epochs: Vec::new() };
        // A bad copy goes element by element, so that its valid elements are still copied.
        let whole = count.checked_mul(element).filter(|&bytes| {
            (to_stride, from_stride) == (1, 1)
                && checker.may_access(&to, bytes, AccessKind::Write)
                && checker.may_access(&from, bytes, AccessKind::Read)
        });
        let (count, piece) = whole.map_or((count, element), |bytes| (count.min(1), bytes));
        copy.in_own_epoch(checker, |copy, checker| {
            for index in 0..count {
                let at = |stride: u64| index.wrapping_mul(stride).wrapping_mul(element);
                let (to, from) = (to.plus(at(to_stride)), from.plus(at(from_stride)));
                let places = transfer(checker, here, &to, &from, Extent::new(piece, 1), unit);
                for (place, kind) in places.into_iter().zip([AccessKind::Write, AccessKind::Read]) {
                    let local = place.filter(|place| place.space == Space::Local);
                    copy.local.extend(local.map(|place| (place, piece, kind)));
                }
                // Stop once the copy is out of bounds, since a huge count would otherwise take for
                // ever.
                if places[0].is_none() || places[1].is_none() && to_stride == 0 {
                    break;
                }
            }
        });
        self.pending.push(copy);
        event
    }

    /// Records the copies' accesses to local memory again, since a barrier doesn't wait for them.
    pub fn record_after_barrier(&mut self, checker: &mut Checker) {
        for copy in &mut self.pending {
            copy.in_own_epoch(checker, |copy, checker| {
                for &(place, bytes, kind) in &copy.local {
                    for at in (0..bytes).step_by(copy.unit as usize) {
                        checker.check_race(
                            copy.here,
                            place.plus(at),
                            ScalarAccess::plain(copy.unit, kind),
                        );
                    }
                }
            });
        }
    }

    pub fn wait(&mut self, checker: &mut Checker, here: Position, event: u64) {
        let is_unknown = event > self.last_event;
        if is_unknown {
            checker.report(here, ObjectId::NULL, UnknownEvent);
        }
        // An unknown event was meant to end some copy. Ending them all keeps this bug to one
        // finding.
        let ends_all = is_unknown && checker.run.shows(UnknownEvent.kind(), ObjectId::NULL);
        let ended = self.pending.extract_if(.., |copy| ends_all || copy.event == event);
        ended.for_each(|copy| copy.forget(checker));
        checker.races.clock.timeline.copies =
            self.pending.iter().flat_map(|it| &it.epochs).copied().collect();
    }

    /// Reports the copies that are still pending at the group's end.
    pub fn report_abandoned(&mut self, checker: &mut Checker) {
        for copy in self.pending.drain(..) {
            if !checker.diverged.explains_abandoned_copy() {
                checker.report(copy.here, ObjectId::NULL, AbandonedCopy);
            }
        }
    }
}
