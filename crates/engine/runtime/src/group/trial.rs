//! Finds out by measurement whether wide packs are quicker than the other code.
//!
//! They are not where most lanes idle under masks, and that depends on the data. So now and then a
//! thread times a few groups each way, and the winner gains votes. The trials are spaced by time, so
//! that the costly parts of a launch get the most say.

use std::time::{Duration, Instant};

/// The shortest time that is worth comparing.
const SAMPLE: Duration = Duration::from_micros(80);
/// The clock is read after this many work-items, or after each group if groups are larger.
const BATCH: u64 = 1024;
/// The largest lead in votes. Each vote of the lead halves the time that goes to the loser.
const MAX_LEAD: i32 = 5;

#[derive(Clone, Copy)]
enum Phase {
    /// The favourite runs for this long.
    Resting(Duration),
    TimingWide,
    TimingOthers {
        wide: Sample,
    },
}

#[derive(Clone, Copy, Default)]
struct Sample {
    items: u64,
    time: Duration,
}

#[derive(Clone, Copy)]
pub(crate) struct Trial {
    /// The votes for wide packs, less those against.
    lead: i32,
    phase: Phase,
    /// What has run in this phase.
    sample: Sample,
    /// When the running batch of groups began, and its work-items so far.
    batch: Option<(Instant, u64)>,
}

impl Default for Trial {
    fn default() -> Trial {
        Trial { lead: 2, phase: Phase::Resting(SAMPLE), sample: Sample::default(), batch: None }
    }
}

impl Trial {
    /// Says whether the next group, of this many work-items, should run in wide packs.
    #[inline]
    pub fn next_group(&mut self, items: u64) -> bool {
        // A sample ends as soon as it can, since one of the two runs the slower code.
        let is_resting = matches!(self.phase, Phase::Resting(_));
        if self.batch.is_some_and(|(_, items)| items >= BATCH || !is_resting) {
            self.end_batch();
        }
        self.batch.get_or_insert_with(|| (Instant::now(), 0)).1 += items;
        self.is_wide()
    }

    pub fn end_batch(&mut self) {
        if let Some((began, items)) = self.batch.take() {
            self.add(items, began.elapsed());
        }
    }

    fn is_wide(&self) -> bool {
        match self.phase {
            Phase::Resting(_) => self.lead >= 0,
            Phase::TimingWide => true,
            Phase::TimingOthers { .. } => false,
        }
    }

    fn add(&mut self, items: u64, time: Duration) {
        let sample = Sample { items: self.sample.items + items, time: self.sample.time + time };
        let length = if let Phase::Resting(length) = self.phase { length } else { SAMPLE };
        if sample.time < length {
            self.sample = sample;
            return;
        }
        self.sample = Sample::default();
        self.phase = match self.phase {
            Phase::Resting(_) => Phase::TimingWide,
            Phase::TimingWide => Phase::TimingOthers { wide: sample },
            Phase::TimingOthers { wide } => Phase::Resting(self.vote(wide, sample)),
        };
    }

    /// Returns the time until the next trial.
    fn vote(&mut self, wide: Sample, others: Sample) -> Duration {
        let speed = |it: Sample| it.items as f64 / it.time.as_secs_f64();
        let gain = speed(wide) / speed(others);
        let votes = if (0.67..1.5).contains(&gain) { 1 } else { 2 };
        self.lead += if gain >= 1.0 { votes } else { -votes };
        self.lead = self.lead.clamp(-MAX_LEAD, MAX_LEAD);
        // A thread that was preempted has measured nonsense, which must not prolong the rest.
        let cost = wide.time.max(others.time).min(8 * wide.time.min(others.time));
        cost * (2 << self.lead.abs())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of the work of 20,000 groups that is done in wide packs. `costs` gives a group's
    /// microseconds in those, and in other code.
    fn share_of_wide(trial: &mut Trial, costs: impl Fn(u32) -> [u64; 2]) -> f64 {
        let is_wide = |&group: &u32| {
            let is_wide = trial.is_wide();
            trial.add(64, Duration::from_micros(costs(group)[usize::from(!is_wide)]));
            is_wide
        };
        let work = |group| costs(group)[0] as f64;
        (0..20_000).filter(is_wide).map(work).sum::<f64>() / (0..20_000).map(work).sum::<f64>()
    }

    #[test]
    fn the_quicker_code_gets_nearly_all_the_work_even_after_the_data_changes() {
        let trial = &mut Trial::default();
        assert!(share_of_wide(trial, |_| [20, 60]) > 0.98);
        assert!(share_of_wide(trial, |_| [90, 60]) < 0.1);
        assert!(share_of_wide(trial, |_| [90, 60]) < 0.03);
    }

    #[test]
    fn a_few_costly_groups_outvote_many_cheap_ones() {
        let costs = |group| if group % 1000 < 100 { [100, 500] } else { [2, 1] };
        assert!(share_of_wide(&mut Trial::default(), costs) > 0.8);
    }
}
