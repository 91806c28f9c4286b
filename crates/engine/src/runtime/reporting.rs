//! Passes a group's bugs on to the launch's log.

use super::group::{Group, Here};
use crate::abi::{REPEAT_SLOTS, Repeat};
use crate::findings::{Bug, Use};
use crate::kernel::ObjectId;

/// From this many repeats on, the code counts them by itself.
const FULLY_CHECKED: u64 = 1024;

impl Group<'_> {
    pub(super) fn report(&mut self, here: Here, object: ObjectId, bug: Bug) {
        let repeat = match bug {
            // Otherwise accesses inside the object fail the same test.
            Bug::OutOfBounds(attempt) if self.allows(object, attempt.kind.writes()) => {
                Some(Repeat::Outside)
            }
            Bug::Freed(_) => Some(Repeat::Outside),
            Bug::Race(race) if !race.is_benign => Some(Repeat::Race),
            Bug::Undefined(Use::Store(_)) => Some(Repeat::UndefinedStore),
            Bug::Undefined(Use::Branch | Use::Divisor) | Bug::Fault(_) => Some(Repeat::Fault),
            _ => None,
        };
        let (who, key) = (self.who(here.item), self.context.offered_repeat);
        let repeats = self.tally.add(&self.run.log, bug, object, here.loc, who);
        self.observe_report(here.item);
        if repeats.count >= FULLY_CHECKED && repeat.is_some_and(|repeat| repeat.is_kind_of(key)) {
            let slot = Repeat::slot(key);
            self.flush_repeats(slot);
            (self.context.repeats[slot][0], self.repeated[slot]) = (key, repeats.sighting);
        }
    }

    fn allows(&self, object: ObjectId, writes: bool) -> bool {
        let (descriptor, _) = self.object(object);
        descriptor.bytes == if writes { descriptor.writable } else { descriptor.readable }
    }

    fn flush_repeats(&mut self, slot: usize) {
        self.run.log.count(self.repeated[slot], std::mem::take(&mut self.context.repeats[slot][1]));
    }

    pub(super) fn flush_counts(&mut self) {
        self.tally.flush(&self.run.log);
        (0..REPEAT_SLOTS).for_each(|slot| self.flush_repeats(slot));
    }

    /// What this work-item does with its made-up value is no further finding.
    pub(super) fn mislead(&mut self, item: u16) {
        if self.misled.insert(item) {
            self.run.log.note_misled(self.who(item));
        }
    }

    pub(super) fn is_misled(&self, item: u16) -> bool {
        self.context.is_misled != 0 || self.misled.contains(&item)
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        self.flush_counts();
    }
}
