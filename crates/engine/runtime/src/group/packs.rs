//! Decides when work-items run in packs, and undoes a pack that has been abandoned.
#![allow(unsafe_code)]

use std::ops::Range;

use clscope_abi::{Context, LANES, Overwritten, Repeat};
use clscope_base::{Block, Error, PaddedSlice};
use clscope_codegen::Code;

use crate::launch::Run;

/// The capacity of a pack's undo log, in stores. A pack that makes more is abandoned.
const MAX_UNDONE: usize = 1 << 15;
/// How many successful packs it takes to pay for one that is abandoned.
const COST_OF_FAILURE: u32 = 6;
const MAX_PENALTY: u32 = 8 * COST_OF_FAILURE;
/// The shortest and longest back-off after repeated failures, in work-items.
const BACK_OFF: Range<usize> = 64..1 << 16;

/// One thread's state for running packs.
#[derive(Default)]
pub(super) struct Packs<'a> {
    ready: Option<Ready<'a>>,
    /// The pack code has been fetched, and no new finding has outdated it since.
    pub is_up_to_date: bool,
}

struct Ready<'a> {
    code: &'a Code,
    /// Generated code reaches the undo log through the context.
    _undo_log: Block,
    /// The statistics for each suspension that work-items resume from.
    statistics: PaddedSlice<Statistics>,
}

/// How often recent packs were abandoned, which decides how long to back off.
#[derive(Clone, Copy, Default)]
struct Statistics {
    penalty: u32,
    /// How many work-items must run one by one before the next pack, and the last back-off's
    /// length.
    back_off: usize,
    last_back_off: usize,
}

impl Statistics {
    fn note_done(&mut self, packs: usize) {
        self.penalty = self.penalty.saturating_sub(packs as u32);
        self.last_back_off = if self.penalty == 0 { 0 } else { self.last_back_off };
    }

    fn note_abandoned(&mut self) {
        self.penalty += COST_OF_FAILURE;
        self.back_off = LANES;
        if self.penalty > MAX_PENALTY {
            self.penalty -= 2 * COST_OF_FAILURE;
            self.last_back_off = (2 * self.last_back_off).clamp(BACK_OFF.start, BACK_OFF.end);
            self.back_off = self.last_back_off;
        }
    }
}

impl<'a> Packs<'a> {
    /// Fetches the pack code that suits the bugs seen so far, once it is worth compiling. Call this
    /// between groups.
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
        // A launch can run without packs, so a failure to compile them is an error only under
        // `--eager`.
        if let Some(code) = if settings.eager { made? } else { made.ok().flatten() } {
            self.ready = code.map(|code| Ready::new(code, run, context)).transpose()?;
            self.is_up_to_date = true;
        }
        Ok(())
    }

    /// The pack code, and the leading work-items that fill whole packs. None during a back-off.
    #[inline]
    pub fn attempt(&self, items: Range<usize>, resume: u32) -> Option<(&'a Code, Range<usize>)> {
        let ready =
            self.ready.as_ref().filter(|it| it.statistics[resume as usize].back_off == 0)?;
        Some((ready.code, items.start..items.end - items.len() % LANES))
    }

    pub fn is_ready(&self) -> bool {
        self.ready.is_some()
    }

    /// Undoes the stores of the abandoned pack, if there is one, and updates the statistics.
    /// Returns the first work-item that has not run.
    pub fn conclude(&mut self, context: &mut Context, tried: Range<usize>, resume: u32) -> usize {
        while context.undo_top != context.undo_log {
            context.undo_top -= size_of::<Overwritten>() as u64;
            // SAFETY: generated code wrote this entry, for bytes that it then overwrote.
            unsafe {
                let entry = &*(context.undo_top as *const Overwritten);
                let old = &entry.old[..entry.bytes as usize];
                (entry.address as *mut u8).copy_from(old.as_ptr(), old.len());
            }
        }
        let (next, statistics) = (context.next_pack as usize, self.statistics(resume));
        statistics.note_done((next - tried.start) / LANES);
        if next < tried.end {
            statistics.note_abandoned();
        }
        next
    }

    /// How many of the `left` remaining work-items must run one by one before the next pack.
    pub fn take_back_off(&mut self, left: usize, resume: u32) -> usize {
        let statistics = self.statistics(resume);
        let alone = statistics.back_off.min(left);
        statistics.back_off = (statistics.back_off - alone).next_multiple_of(LANES);
        alone
    }

    fn statistics(&mut self, resume: u32) -> &mut Statistics {
        &mut self.ready.as_mut().expect("packs are ready").statistics[resume as usize]
    }
}

impl<'a> Ready<'a> {
    fn new(code: &'a Code, run: &Run, context: &mut Context) -> Result<Ready<'a>, Error> {
        let entry = size_of::<Overwritten>() as u64;
        let log = Block::plain((MAX_UNDONE + LANES) as u64 * entry).ok_or(Error::OutOfMemory)?;
        (context.undo_log, context.undo_top) = (log.address(), log.address());
        context.undo_limit = log.address() + MAX_UNDONE as u64 * entry;
        let statistics =
            PaddedSlice::new(Statistics::default(), run.variant.tables.suspensions.len() + 1);
        Ok(Ready { code, _undo_log: log, statistics })
    }
}
