//! Decides when work-items run in packs and in which, and undoes a pack that has been abandoned.
//!
//! The work-items of an abandoned pack go to the next tier, and after the last they run one by one.
#![allow(unsafe_code)]

use std::ops::Range;

use clscope_abi::{Context, LANES, MAX_LANES, Overwritten, Repeat};
use clscope_base::{Block, Error};

use super::tier::Tier;
use super::trial::Trial;
use crate::launch::Run;

/// The tiers: wide packs that speculate, wide packs that don't, and narrow packs.
const SPECULATIVE: usize = 0;
const GENERAL: usize = 1;
const NARROW: usize = 2;

/// The capacity of a pack's undo log. A pack that needs more is abandoned.
const LOG_BYTES: u64 = 1 << 20;
/// The general tier is worth compiling if more than one speculative pack in this many is abandoned.
const TOLERATED: u32 = 48;
/// While wide code is awaited, a thread asks for it again after this many work-items.
const POLL_INTERVAL: u64 = 1024;

/// What a thread has learnt about a variant's wide packs, which later launches start from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Experience {
    trial: Trial,
    /// This grows while too many speculative packs are abandoned.
    misses: u32,
    wants_general: bool,
}

/// One thread's state for running packs.
pub(super) struct Packs<'a> {
    run: &'a Run<'a>,
    tiers: [Option<Tier<'a>>; 3],
    /// The tier that the current group starts with.
    pub first: usize,
    /// Generated code reaches the undo log through the context.
    undo_log: Option<Block>,
    /// The narrow code has been fetched, and no new finding has outdated it since.
    pub is_up_to_date: bool,
    /// The lanes of a wide pack. None if this launch has no such packs.
    wide_lanes: Option<usize>,
    /// How many wide tiers have their code, or are known to have none.
    settled: usize,
    until_poll: u64,
    experience: Option<Experience>,
}

impl<'a> Packs<'a> {
    pub fn new(run: &'a Run<'a>) -> Packs<'a> {
        let (settings, row) = (run.job.settings, run.range().local[0] as usize);
        let most = settings.lanes.unwrap_or(if settings.eager { LANES } else { MAX_LANES });
        let fits = |&lanes: &usize| {
            lanes <= most.min(row) && (run.plan.has_flat_groups || row.is_multiple_of(lanes))
        };
        Packs {
            run,
            tiers: Default::default(),
            first: NARROW,
            undo_log: None,
            is_up_to_date: false,
            wide_lanes: [MAX_LANES, MAX_LANES / 2].into_iter().find(fits),
            settled: 0,
            until_poll: 0,
            experience: None,
        }
    }

    /// Fetches the code that has become worth having, and picks the next group's tiers.
    #[inline]
    pub fn update(&mut self, context: &mut Context) -> Result<(), Error> {
        let (run, items) = (self.run, self.run.range().group_items());
        if !run.plan.may_pack || items < LANES as u64 {
            return Ok(());
        }
        let is_eager = run.job.settings.eager;
        if !self.is_up_to_date && (is_eager || run.variant.is_due_for_packs(run.began)) {
            self.fetch_narrow(context)?;
        }
        let Some(lanes) = self.wide_lanes else { return Ok(()) };
        let wanted =
            1 + usize::from(is_eager || self.experience.is_some_and(|it| it.wants_general));
        self.until_poll = self.until_poll.saturating_sub(items);
        if self.settled < wanted && self.until_poll == 0 {
            self.fetch_wide(lanes, context)?;
        }
        if let Some(experience) = &mut self.experience {
            self.first = match is_eager {
                // Taking turns makes even a short launch run both.
                true if self.first == SPECULATIVE => GENERAL,
                true => SPECULATIVE,
                false if experience.trial.next_group(items) => SPECULATIVE,
                false => NARROW,
            };
        }
        Ok(())
    }

    /// Fetches the narrow code that suits the bugs seen so far.
    fn fetch_narrow(&mut self, context: &mut Context) -> Result<(), Error> {
        let (run, is_repeatable) = (self.run, self.run.job.settings.threads == 1);
        let keys = context.repeats.iter().map(|&[key, _]| key);
        let counted =
            keys.filter(|&key| key != 0 && !(is_repeatable && Repeat::Race.is_kind_of(key)));
        let made = run.variant.packs(run.kernel, &run.plan, &counted.map(Repeat::place).collect());
        if let Some(code) = self.tolerate(made)? {
            self.install(NARROW, code.map(|code| Tier::new(code, LANES, run)), context)?;
            self.is_up_to_date = true;
        }
        Ok(())
    }

    fn fetch_wide(&mut self, lanes: usize, context: &mut Context) -> Result<(), Error> {
        let (run, wide) = (self.run, &self.run.variant.wide);
        while let Some(made) = wide.poll(run, lanes, self.settled == SPECULATIVE) {
            let code = self.tolerate(made.as_ref().map(Option::as_ref).map_err(Error::clone))?;
            self.install(self.settled, code.map(|code| Tier::new(code, lanes, run)), context)?;
            self.settled += 1;
            if code.is_some() && self.experience.is_none() {
                self.experience = Some(*wide.experience.lock());
            }
            let wants_general =
                self.experience.is_some_and(|it| it.wants_general || run.job.settings.eager);
            if self.settled > GENERAL || !wants_general {
                return Ok(());
            }
        }
        self.until_poll = POLL_INTERVAL;
        Ok(())
    }

    /// A launch can run without packs, so a failure to compile them is an error only under `--eager`.
    fn tolerate<T>(&self, made: Result<Option<T>, Error>) -> Result<Option<T>, Error> {
        if self.run.job.settings.eager { made } else { Ok(made.ok().flatten()) }
    }

    fn install(
        &mut self,
        index: usize,
        tier: Option<Tier<'a>>,
        context: &mut Context,
    ) -> Result<(), Error> {
        if tier.is_some() && self.undo_log.is_none() {
            let log = Block::plain(LOG_BYTES + Overwritten::MAX_STORE).ok_or(Error::OutOfMemory)?;
            (context.undo_log, context.undo_top) = (log.address(), log.address());
            context.undo_limit = log.address() + LOG_BYTES;
            self.undo_log = Some(log);
        }
        self.tiers[index] = tier;
        Ok(())
    }

    /// The first tier from this one on whose packs fit these work-items. A pack must lie in one row.
    #[inline]
    pub fn choose(&self, from: usize, items: &Range<usize>, row: usize) -> Option<usize> {
        let fits = |tier: &Tier| {
            items.len() >= tier.lanes
                && (self.run.plan.has_flat_groups || (row | items.start) & (tier.lanes - 1) == 0)
        };
        (from..self.tiers.len()).find(|&index| self.tiers[index].as_ref().is_some_and(fits))
    }

    #[inline]
    pub fn tier(&mut self, index: usize) -> &mut Tier<'a> {
        self.tiers[index].as_mut().expect("the tier was chosen")
    }

    /// Undoes the stores of the abandoned pack, if there is one, and updates the statistics.
    /// Returns the first work-item that has not run.
    #[inline]
    pub fn conclude(
        &mut self,
        index: usize,
        context: &mut Context,
        tried: Range<usize>,
        resume: u32,
    ) -> usize {
        undo(context);
        let (next, tier) = (context.next_pack as usize, self.tier(index));
        let (packs, is_abandoned) =
            (((next - tried.start) >> tier.lanes.ilog2()) as u32, next < tried.end);
        tier.note(resume, packs, is_abandoned);
        if let (SPECULATIVE, Some(it)) = (index, &mut self.experience) {
            it.misses =
                it.misses.saturating_sub(packs).saturating_add(TOLERATED * u32::from(is_abandoned));
            it.wants_general |= it.misses > 8 * TOLERATED;
        }
        next
    }
}

impl Drop for Packs<'_> {
    fn drop(&mut self) {
        if let Some(mut experience) = self.experience {
            experience.trial.end_batch();
            *self.run.variant.wide.experience.lock() = experience;
        }
    }
}

fn undo(context: &mut Context) {
    while context.undo_top != context.undo_log {
        // SAFETY: generated code wrote this entry, for bytes that it then overwrote.
        unsafe {
            let (shape, written) = Overwritten::of_trailer(*((context.undo_top - 8) as *const u64));
            context.undo_top -= shape.size();
            let (old, bytes) = (context.undo_top as *const u8, usize::from(shape.bytes));
            let addresses = (context.undo_top + shape.addresses_at()) as *const *mut u8;
            for place in (0..usize::from(shape.places)).filter(|place| written >> place & 1 != 0) {
                (*addresses.add(place)).copy_from(old.add(place * bytes), bytes);
            }
        }
    }
}
