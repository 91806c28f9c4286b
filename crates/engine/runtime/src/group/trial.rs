//! Finds out by measurement whether wide packs are quicker than the other code.
//!
//! They are not where most lanes idle under masks, and that depends on the data. So now and then a
//! thread times a few groups each way, and the winner gains a vote.

use std::time::{Duration, Instant};

/// The shortest time that is worth comparing.
const SAMPLE: Duration = Duration::from_micros(50);
/// The largest lead in votes. Each vote of the lead halves the time that goes to the loser.
const MAX_LEAD: i32 = 5;

#[derive(Clone, Copy)]
enum Phase {
    /// The favourite runs this many more work-items.
    Resting(u64),
    TimingWide,
    /// Wide packs took this many seconds for each work-item.
    TimingOthers(f64),
}

#[derive(Clone, Copy)]
pub(crate) struct Trial {
    /// The votes for wide packs, less those against.
    lead: i32,
    phase: Phase,
    /// The work-items and the time of the current sample, and when its running group began.
    items: u64,
    spent: Duration,
    began: Option<Instant>,
}

impl Default for Trial {
    fn default() -> Trial {
        Trial { lead: 2, phase: Phase::Resting(1), items: 0, spent: Duration::ZERO, began: None }
    }
}

impl Trial {
    /// Ends the last group, and says whether one of this many work-items should run in wide packs.
    #[inline]
    pub fn next_group(&mut self, items: u64) -> bool {
        self.end_group();
        match &mut self.phase {
            Phase::Resting(0) => self.phase = Phase::TimingWide,
            Phase::Resting(left) => {
                *left = left.saturating_sub(items);
                return self.lead >= 0;
            }
            Phase::TimingWide | Phase::TimingOthers(_) => {}
        }
        (self.items, self.began) = (self.items + items, Some(Instant::now()));
        matches!(self.phase, Phase::TimingWide)
    }

    #[inline]
    pub fn end_group(&mut self) {
        if let Some(began) = self.began.take() {
            self.add_time(began.elapsed());
        }
    }

    fn add_time(&mut self, spent: Duration) {
        self.spent += spent;
        if self.spent < SAMPLE {
            return;
        }
        let (spent, items) = (std::mem::take(&mut self.spent), std::mem::take(&mut self.items));
        let each = spent.as_secs_f64() / items as f64;
        let Phase::TimingOthers(wide) = self.phase else {
            self.phase = Phase::TimingOthers(each);
            return;
        };
        self.lead = (self.lead + if wide <= each { 1 } else { -1 }).clamp(-MAX_LEAD, MAX_LEAD);
        // A thread that was preempted has measured nonsense, which must not prolong the rest.
        let slowdown = (wide.max(each) / wide.min(each)).min(16.0);
        self.phase = Phase::Resting((items as f64 * slowdown) as u64 * (4 << self.lead.abs()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of 20,000 groups that run in wide packs, given each way's microseconds for a group.
    fn share_of_wide(trial: &mut Trial, wide: u64, others: u64) -> f64 {
        let is_wide = |_: &u32| {
            let is_wide = trial.next_group(64);
            if trial.began.take().is_some() {
                trial.add_time(Duration::from_micros(if is_wide { wide } else { others }));
            }
            is_wide
        };
        (0..20_000).filter(is_wide).count() as f64 / 20_000.0
    }

    #[test]
    fn the_quicker_code_gets_nearly_all_the_work_even_after_the_data_changes() {
        let trial = &mut Trial::default();
        assert!(share_of_wide(trial, 20, 60) > 0.98);
        assert!(share_of_wide(trial, 90, 60) < 0.1);
        assert!(share_of_wide(trial, 90, 60) < 0.02);
    }
}
