//! Undefined values that a data race explains.
//!
//! A read that races with the store that initialises its bytes would have found them defined in
//! another order, so its undefined value is no second bug. But the same read may also reach bytes
//! that nothing ever writes, as at the edge of a tile, and then the race explains nothing.

use clscope_base::ObjectId;
use clscope_findings::bugs::Race;
use clscope_ir::Space;
use clscope_report::Kind;

use super::Checker;
use super::place::{Place, Position};

impl Checker<'_> {
    /// Handles a store of a defined value that races with an earlier access.
    pub fn explain_early_read(&mut self, here: Position, place: Place, race: Race) {
        let was_undefined = self.with_definedness(here, place, race.attempt.bytes, 0).origin != 0;
        if was_undefined
            && self.early_reads.insert((place.object, race.other_loc))
            && self.run.checks(Kind::DataRace)
        {
            let there = self.run.kernel.function.insts().filter(|(_, it)| it.loc == race.other_loc);
            for (inst, _) in there.filter(|(_, inst)| !inst.accesses().is_empty()) {
                self.run.log.explain_undefined(place.object, inst);
            }
            self.run.note_early_read(place.object);
        }
    }

    /// At a group's end, looks in its local memory for bytes that it has read and never written.
    pub fn check_early_reads(&self) {
        for &(object, _) in self.early_reads.iter().filter(|it| self.has_unwritten_read(it.0)) {
            self.run.log.leave_unexplained(object);
        }
    }

    fn has_unwritten_read(&self, id: ObjectId) -> bool {
        let ((descriptor, object), local) = (self.memory.object(id), &self.memory.local);
        let cells = object.race_cells.filter(|_| object.info.space == Space::Local);
        cells.is_some_and(|(first, shift)| {
            let start = descriptor.bits - local.address();
            let mut undefined = local.others_than(u8::MAX, start..start + descriptor.bytes);
            undefined.any(|at| {
                self.races.has_only_been_read(first + ((at - start) >> shift))
                    && !self.definedness.was_stored(descriptor.base + at - start)
            })
        })
    }
}
