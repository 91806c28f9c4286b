//! Passes one thread's bugs on to the launch's log, and lets the code count their repeats.

use clscope_abi::{Context, REPEAT_SLOTS, Repeat};
use clscope_base::{ObjectId, Region};
use clscope_findings::{Bug, Log, Tally, Use};
use clscope_race::Record;

use super::memory::GroupMemory;
use super::place::Here;

/// From this many repeats on, the code counts them by itself.
const FULLY_CHECKED: u64 = 1024;

#[derive(Default)]
pub(crate) struct Reporter {
    tally: Tally,
    /// For each of the context's repeat slots, the sighting that it counts for.
    repeated: [usize; REPEAT_SLOTS],
    /// The code has begun to count the repeats of another place, which packs should count too.
    pub has_new_repeats: bool,
    /// The code counts the repeats of a race on global memory.
    pub is_racing: bool,
}

impl Reporter {
    pub(super) fn report(
        &mut self,
        context: &mut Context,
        memory: &GroupMemory,
        here: Here,
        object: ObjectId,
        bug: Bug,
    ) {
        let (log, key) = (&memory.run.log, context.offered_repeat);
        let repeat = match bug {
            Bug::OutOfBounds(attempt)
                if tests_only_bounds(memory, object, attempt.kind.writes()) =>
            {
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
        let is_global_race = matches!(bug, Bug::Race(race) if race.memory.spans_groups());
        let repeats = self.tally.add(log, bug, object, here.loc, memory.who(here.item));
        if repeats.count >= FULLY_CHECKED && repeat.is_some_and(|repeat| repeat.is_kind_of(key)) {
            let slot = Repeat::slot(key);
            self.flush_slot(context, log, slot);
            self.has_new_repeats |= Repeat::place(context.repeats[slot][0]) != Repeat::place(key);
            self.is_racing |= is_global_race;
            (context.repeats[slot][0], self.repeated[slot]) = (key, repeats.sighting);
        }
    }

    fn flush_slot(&self, context: &mut Context, log: &Log, slot: usize) {
        log.count(self.repeated[slot], std::mem::take(&mut context.repeats[slot][1]));
    }

    /// Brings the log's counts up to date.
    pub(super) fn flush(&mut self, context: &mut Context, log: &Log) {
        self.tally.flush(log);
        (0..REPEAT_SLOTS).for_each(|slot| self.flush_slot(context, log, slot));
    }
}

/// Whether only accesses outside the object fail the code's test of bounds.
fn tests_only_bounds(memory: &GroupMemory, object: ObjectId, writes: bool) -> bool {
    let (descriptor, found) = memory.object(object);
    let limit = if writes { descriptor.writable } else { descriptor.readable };
    let forbids = |region: &Region| !if writes { region.writable } else { region.readable };
    limit == descriptor.bytes || found.subject.binding.region.as_ref().is_some_and(forbids)
}
