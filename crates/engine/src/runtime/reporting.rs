//! Passes a group's bugs on to the launch's log.

use super::group::{Group, Here};
use crate::Region;
use crate::abi::{REPEAT_SLOTS, Repeat};
use crate::findings::{Bug, Use};
use crate::kernel::ObjectId;
use crate::race::{Memory, Record};

/// From this many repeats on, the code counts them by itself.
const FULLY_CHECKED: u64 = 1024;

impl Group<'_> {
    pub(super) fn report(&mut self, here: Here, object: ObjectId, bug: Bug) {
        let (who, key) = (self.who(here.item), self.context.offered_repeat);
        let repeat = match bug {
            Bug::OutOfBounds(attempt) if self.tests_only_bounds(object, attempt.kind.writes()) => {
                Some(Repeat::Outside)
            }
            Bug::Freed(_) => Some(Repeat::Outside),
            Bug::PastArray { .. }
            | Bug::Misaligned { .. }
            | Bug::ReadOnlyWrite(_)
            | Bug::WriteOnlyRead(_) => Some(Repeat::Flawed).filter(|_| key as u32 == 0),
            Bug::Race(race) if !race.is_benign => {
                // A cell that another thread had locked says nothing of the next.
                Some(Repeat::Race)
                    .filter(|_| u64::from(key as u32) != Record::LOCKED & Record::ANONYMOUS)
            }
            Bug::Undefined(Use::Store(_)) => Some(Repeat::UndefinedStore),
            Bug::Undefined(Use::Branch | Use::Divisor | Use::Address) | Bug::Fault(_) => {
                Some(Repeat::Fault)
            }
            _ => None,
        };
        let is_global_race = matches!(bug, Bug::Race(race) if race.memory == Memory::Global);
        let repeats = self.tally.add(&self.run.log, bug, object, here.loc, who);
        self.observe_report(here.item);
        if repeats.count >= FULLY_CHECKED && repeat.is_some_and(|repeat| repeat.is_kind_of(key)) {
            let slot = Repeat::slot(key);
            self.flush_repeats(slot);
            self.wants_packs |= Repeat::place(self.context.repeats[slot][0]) != Repeat::place(key);
            self.is_racing |= is_global_race;
            (self.context.repeats[slot][0], self.repeated[slot]) = (key, repeats.sighting);
        }
    }

    /// Otherwise accesses inside the object fail the same test as those outside it.
    fn tests_only_bounds(&self, object: ObjectId, writes: bool) -> bool {
        let (descriptor, found) = self.object(object);
        let limit = if writes { descriptor.writable } else { descriptor.readable };
        let forbids = |region: &Region| !if writes { region.writable } else { region.readable };
        limit == descriptor.bytes || found.subject.binding.region.as_ref().is_some_and(forbids)
    }

    fn flush_repeats(&mut self, slot: usize) {
        self.run.log.count(self.repeated[slot], std::mem::take(&mut self.context.repeats[slot][1]));
    }

    pub(super) fn flush_counts(&mut self) {
        self.tally.flush(&self.run.log);
        (0..REPEAT_SLOTS).for_each(|slot| self.flush_repeats(slot));
    }

    /// What this work-item does with its made-up value is no further finding.
    pub(super) fn poison(&mut self, item: u16) {
        if self.poisoned.insert(item) {
            self.run.log.note_poisoned(self.who(item));
        }
    }

    pub(super) fn is_poisoned(&self, item: u16) -> bool {
        self.context.is_poisoned != 0 || self.poisoned.contains(&item)
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        self.flush_counts();
    }
}
