//! Runs work-items in packs where that pays, and one by one where a pack is abandoned.

use std::ops::Range;

use super::group::Group;
use crate::Error;
use crate::abi::{LANES, Overwritten, Repeat};
use crate::codegen::Code;
use crate::memory::{Block, Isolated};

/// Of the stores that one pack can undo. One that makes more is abandoned.
const MOST_UNDONE: usize = 1 << 15;
/// How many packs must get through to make up for one that is abandoned.
const COST_OF_FAILURE: u32 = 6;
const MOST_DEBT: u32 = 8 * COST_OF_FAILURE;
/// In work-items.
const PAUSES: Range<usize> = 64..1 << 16;

/// What a thread needs to run packs.
pub(super) struct Packs<'a> {
    code: &'a Code,
    /// The code finds it through the context.
    _undo_log: Block,
    /// By the suspension that work-items go on from.
    records: Isolated<Record>,
}

/// How packs have fared of late.
#[derive(Clone, Copy, Default)]
struct Record {
    debt: u32,
    /// Work-items to run one by one before the next try, and how many that was last time.
    paused_for: usize,
    last_pause: usize,
}

impl Record {
    fn note_done(&mut self, packs: usize) {
        self.debt = self.debt.saturating_sub(packs as u32);
        self.last_pause = if self.debt == 0 { 0 } else { self.last_pause };
    }

    fn note_abandoned(&mut self) {
        self.debt += COST_OF_FAILURE;
        self.paused_for = LANES;
        if self.debt > MOST_DEBT {
            self.debt -= 2 * COST_OF_FAILURE;
            self.last_pause = (2 * self.last_pause).clamp(PAUSES.start, PAUSES.end);
            self.paused_for = self.last_pause;
        }
    }
}

impl<'a> Group<'a> {
    /// Between groups: takes up the code for packs that suits the bugs met so far, once it is due.
    pub(super) fn look_for_packs(&mut self) -> Result<(), Error> {
        let (run, variant) = (self.run, &*self.run.variant);
        let may_pack = run.plan.may_pack && run.launch.range.group_items() >= LANES as u64;
        let is_due = || run.device.settings.eager || variant.is_due_for_packs(run.began);
        if self.wants_packs && may_pack && is_due() {
            let is_repeatable = run.device.settings.threads == 1;
            let keys = self.context.repeats.iter().map(|&[key, _]| key);
            let counted =
                keys.filter(|&key| key != 0 && !(is_repeatable && Repeat::Race.is_kind_of(key)));
            let places = counted.map(Repeat::place).collect();
            let made = variant.packs(run.kernel, &run.plan, &places);
            // The launch can do without them, and only a test needs to know.
            if let Some(code) = if run.device.settings.eager { made? } else { made.ok().flatten() }
            {
                self.packs = code.map(|code| self.prepare_for(code)).transpose()?;
                self.wants_packs = false;
            }
        }
        Ok(())
    }

    fn prepare_for(&mut self, code: &'a Code) -> Result<Packs<'a>, Error> {
        let entry = size_of::<Overwritten>() as u64;
        let log = Block::plain((MOST_UNDONE + LANES) as u64 * entry).ok_or(Error::OutOfMemory)?;
        (self.context.undo_log, self.context.undo_top) = (log.address(), log.address());
        self.context.undo_limit = log.address() + MOST_UNDONE as u64 * entry;
        let records =
            Isolated::new(Record::default(), self.run.variant.tables.suspensions.len() + 1);
        Ok(Packs { code, _undo_log: log, records })
    }

    /// Runs as many of the first work-items as packs get through. Gives those that are to run one
    /// by one after them, which may be none.
    pub(super) fn run_packs(&mut self, items: Range<usize>, resume: u32) -> Range<usize> {
        let whole = items.len() - items.len() % LANES;
        let fits_rows = self.run.plan.has_flat_groups
            || (self.context.local_size[0] as usize | items.start).is_multiple_of(LANES);
        // After a divergence, even memory that was proved free of races may have some.
        let Some(packs) = self.packs.as_ref().filter(|_| whole != 0 && fits_rows && !self.diverged)
        else {
            return items;
        };
        let (code, mut record) = (packs.code, packs.records[resume as usize]);
        let mut next = items.start;
        if record.paused_for == 0 {
            next = self.call_packs(code, items.start..items.start + whole, resume);
            record.note_done((next - items.start) / LANES);
            if next < items.start + whole {
                record.note_abandoned();
            }
        }
        let alone = record.paused_for.min(items.end - next);
        record.paused_for = (record.paused_for - alone).next_multiple_of(LANES);
        self.packs.iter_mut().for_each(|packs| packs.records[resume as usize] = record);
        next..next + alone
    }
}
