//! Passes one thread's bugs on to the launch's log, and lets the code count their repeats.

use clscope_abi::{Context, REPEAT_SLOTS, Repeat};
use clscope_base::ObjectId;
use clscope_findings::{Bug, Log, RepeatCounts};

use super::memory::GroupMemory;
use super::place::Position;

/// From this many repeats on, the code counts them by itself.
const FULLY_CHECKED: u64 = 1024;

#[derive(Default)]
pub(crate) struct Reporter {
    repeat_counts: RepeatCounts,
    /// For each of the context's repeat slots, the sighting that it counts for.
    repeated: [usize; REPEAT_SLOTS],
    /// The code has begun to count the repeats of another place, which packs should count too.
    pub has_new_repeats: bool,
    /// The code counts the repeats of a race on global memory.
    pub is_racing: bool,
}

impl Reporter {
    /// `repeat` is the shortcut by which the code may count further occurrences by itself. Returns
    /// the slot in which it now begins to do so.
    pub(super) fn report(
        &mut self,
        context: &mut Context,
        memory: &GroupMemory,
        here: Position,
        object: ObjectId,
        bug: impl Bug,
        repeat: Option<Repeat>,
    ) -> Option<usize> {
        let (log, key) = (&memory.run.log, context.offered_repeat);
        let repeats =
            self.repeat_counts.add(log, bug, object, (here.loc, here.point), memory.who(here.item));
        let fully_checked = if memory.run.job.settings.eager { 1 } else { FULLY_CHECKED };
        (repeats.count >= fully_checked
            && repeat?.is_kind_of(key)
            && key as u32 != Repeat::NEVER_COUNTED)
            .then_some(())?;
        let slot = Repeat::slot(key);
        self.flush_slot(context, log, slot);
        self.has_new_repeats |= Repeat::place(context.repeats[slot][0]) != Repeat::place(key);
        self.is_racing |= repeat == Some(Repeat::Race) && memory.of(object).spans_groups();
        (context.repeats[slot][0], self.repeated[slot]) = (key, repeats.log_entry);
        Some(slot)
    }

    fn flush_slot(&self, context: &mut Context, log: &Log, slot: usize) {
        log.count(self.repeated[slot], std::mem::take(&mut context.repeats[slot][1]));
    }

    /// Brings the log's counts up to date.
    pub(super) fn flush(&mut self, context: &mut Context, log: &Log) {
        self.repeat_counts.flush(log);
        (0..REPEAT_SLOTS).for_each(|slot| self.flush_slot(context, log, slot));
    }
}
