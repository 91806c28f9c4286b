//! One version of pack code, and how long to back off from it after its packs were abandoned.

use std::ops::Range;

use clscope_base::PaddedSlice;
use clscope_codegen::Code;

use crate::launch::Run;

/// How many successful packs it takes to pay for one that is abandoned.
const COST_OF_FAILURE: u32 = 6;
const MAX_PENALTY: u32 = 8 * COST_OF_FAILURE;
/// The shortest and longest back-off after repeated failures, in work-items.
const BACK_OFF: Range<usize> = 64..1 << 16;

pub(super) struct Tier<'a> {
    code: &'a Code,
    pub lanes: usize,
    /// The statistics for each suspension that work-items resume from.
    statistics: PaddedSlice<Statistics>,
}

/// How often recent packs were abandoned.
#[derive(Clone, Copy, Default)]
struct Statistics {
    penalty: u32,
    /// How many work-items must run in another way before the next pack, and the last back-off's
    /// length.
    back_off: usize,
    last_back_off: usize,
}

impl<'a> Tier<'a> {
    pub fn new(code: &'a Code, lanes: usize, run: &Run) -> Tier<'a> {
        let resumes = run.variant.tables.suspensions.len() + 1;
        Tier { code, lanes, statistics: PaddedSlice::new(Statistics::default(), resumes) }
    }

    /// The code, and the leading work-items that fill whole packs. None during a back-off.
    #[inline]
    pub fn attempt(&self, items: Range<usize>, resume: u32) -> Option<(&'a Code, Range<usize>)> {
        let whole = items.start..items.end - (items.len() & (self.lanes - 1));
        (self.statistics[resume as usize].back_off == 0).then_some((self.code, whole))
    }

    /// Notes how many packs succeeded, and whether the one after them was abandoned.
    #[inline]
    pub fn note(&mut self, resume: u32, packs: u32, is_abandoned: bool) {
        let it = &mut self.statistics[resume as usize];
        it.penalty = it.penalty.saturating_sub(packs);
        it.last_back_off = if it.penalty == 0 { 0 } else { it.last_back_off };
        if is_abandoned {
            it.penalty += COST_OF_FAILURE;
            it.back_off = self.lanes;
        }
        if it.penalty > MAX_PENALTY {
            it.penalty -= 2 * COST_OF_FAILURE;
            it.last_back_off = (2 * it.last_back_off).clamp(BACK_OFF.start, BACK_OFF.end);
            it.back_off = it.last_back_off;
        }
    }

    /// How many of the `left` remaining work-items must run in another way before the next pack.
    #[inline]
    pub fn take_back_off(&mut self, left: usize, resume: u32) -> usize {
        let it = &mut self.statistics[resume as usize];
        let others = it.back_off.min(left);
        it.back_off = (it.back_off - others + self.lanes - 1) & !(self.lanes - 1);
        others
    }
}
