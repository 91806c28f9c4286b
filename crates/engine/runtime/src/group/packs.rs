//! Decides when work-items run in packs, and undoes a pack that has been abandoned.
#![allow(unsafe_code)]

use std::ops::Range;

use clscope_abi::{Context, LANES, Overwritten, Repeat};
use clscope_base::{Block, Error, PaddedSlice};
use clscope_codegen::Code;

use crate::launch::Run;

/// Of the stores that one pack can undo. One that makes more is abandoned.
const MOST_UNDONE: usize = 1 << 15;
/// How many packs must get through to make up for one that is abandoned.
const COST_OF_FAILURE: u32 = 6;
const MOST_DEBT: u32 = 8 * COST_OF_FAILURE;
/// In work-items.
const PAUSES: Range<usize> = 64..1 << 16;

/// One thread's state for running packs.
#[derive(Default)]
pub(super) struct Packs<'a> {
    ready: Option<Ready<'a>>,
    /// The code for packs has been looked for, and no new finding has outdated it since.
    pub is_up_to_date: bool,
}

struct Ready<'a> {
    code: &'a Code,
    /// The code finds this through the context.
    _undo_log: Block,
    /// One for each suspension that work-items go on from.
    records: PaddedSlice<Record>,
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

impl<'a> Packs<'a> {
    /// Between groups, takes up the code for packs that suits the bugs met so far, once it is due.
    #[inline]
    pub fn update(&mut self, run: &'a Run, context: &mut Context) -> Result<(), Error> {
        let (settings, variant) = (run.job.settings, &*run.variant);
        let may_pack = || run.plan.may_pack && run.range().group_items() >= LANES as u64;
        let is_due = || settings.eager || variant.is_due_for_packs(run.began);
        if self.is_up_to_date || !may_pack() || !is_due() {
            return Ok(());
        }
        let is_repeatable = settings.threads == 1;
        let keys = context.repeats.iter().map(|&[key, _]| key);
        let counted =
            keys.filter(|&key| key != 0 && !(is_repeatable && Repeat::Race.is_kind_of(key)));
        let made = variant.packs(run.kernel, &run.plan, &counted.map(Repeat::place).collect());
        // The launch can do without packs, so only a test needs to hear of an error.
        if let Some(code) = if settings.eager { made? } else { made.ok().flatten() } {
            self.ready = code.map(|code| Ready::new(code, run, context)).transpose()?;
            self.is_up_to_date = true;
        }
        Ok(())
    }

    /// The code to try on the first of these work-items, and those that fill whole packs.
    #[inline]
    pub fn attempt(&self, items: Range<usize>, resume: u32) -> Option<(&'a Code, Range<usize>)> {
        let ready = self.ready.as_ref().filter(|it| it.records[resume as usize].paused_for == 0)?;
        Some((ready.code, items.start..items.end - items.len() % LANES))
    }

    pub fn is_ready(&self) -> bool {
        self.ready.is_some()
    }

    /// Undoes the stores of the pack that the code abandoned, if any, and notes how the attempt
    /// went. Returns the first work-item that has not run.
    pub fn conclude(&mut self, context: &mut Context, tried: Range<usize>, resume: u32) -> usize {
        while context.undo_top != context.undo_log {
            context.undo_top -= size_of::<Overwritten>() as u64;
            // SAFETY: the code has made this entry, for bytes that it then wrote itself.
            unsafe {
                let entry = &*(context.undo_top as *const Overwritten);
                let old = &entry.old[..entry.bytes as usize];
                (entry.address as *mut u8).copy_from(old.as_ptr(), old.len());
            }
        }
        let (next, record) = (context.next_pack as usize, self.record(resume));
        record.note_done((next - tried.start) / LANES);
        if next < tried.end {
            record.note_abandoned();
        }
        next
    }

    /// How many of the work-items that are left are to run one by one before the next attempt.
    pub fn take_pause(&mut self, left: usize, resume: u32) -> usize {
        let record = self.record(resume);
        let alone = record.paused_for.min(left);
        record.paused_for = (record.paused_for - alone).next_multiple_of(LANES);
        alone
    }

    fn record(&mut self, resume: u32) -> &mut Record {
        &mut self.ready.as_mut().expect("packs are ready").records[resume as usize]
    }
}

impl<'a> Ready<'a> {
    fn new(code: &'a Code, run: &Run, context: &mut Context) -> Result<Ready<'a>, Error> {
        let entry = size_of::<Overwritten>() as u64;
        let log = Block::plain((MOST_UNDONE + LANES) as u64 * entry).ok_or(Error::OutOfMemory)?;
        (context.undo_log, context.undo_top) = (log.address(), log.address());
        context.undo_limit = log.address() + MOST_UNDONE as u64 * entry;
        let records = PaddedSlice::new(Record::default(), run.variant.tables.suspensions.len() + 1);
        Ok(Ready { code, _undo_log: log, records })
    }
}
