//! Turns a device's times into the host's.
//!
//! A command is queued during the call that enqueues it, so each command gives a lower bound on how
//! far the host's clock is ahead. The best bound of each short interval is an anchor. Between
//! anchors the offset is interpolated, which follows the drift of the two clocks.

const INTERVAL_NANOSECONDS: u64 = 250_000_000;

pub struct Clock {
    /// Each anchor is a time on the device's clock, and the offset to the host's.
    anchors: Vec<(u64, i128)>,
}

impl Clock {
    /// Each sample is the device's time when a command was queued, and the host's time when its
    /// call began.
    pub fn new(mut samples: Vec<(u64, u64)>) -> Clock {
        samples.sort_unstable();
        let bound = |&(device, host): &(u64, u64)| (device, i128::from(host) - i128::from(device));
        let intervals =
            samples.chunk_by(|a, b| a.0 / INTERVAL_NANOSECONDS == b.0 / INTERVAL_NANOSECONDS);
        let best =
            intervals.filter_map(|interval| interval.iter().map(bound).max_by_key(|it| it.1));
        let mut anchors: Vec<_> = best.collect();
        // An interval with only slow calls gives a poor bound. Its neighbours improve it, since
        // clocks drift by less than a thousandth.
        let raise = |from: (u64, i128), to: &mut (u64, i128)| {
            to.1 = to.1.max(from.1 - i128::from(from.0.abs_diff(to.0) / 1000));
        };
        (1..anchors.len()).for_each(|index| raise(anchors[index - 1], &mut anchors[index]));
        (1..anchors.len()).rev().for_each(|index| raise(anchors[index], &mut anchors[index - 1]));
        Clock { anchors }
    }

    pub fn host_time(&self, time: u64) -> u64 {
        let (earlier, later) =
            self.anchors.split_at(self.anchors.partition_point(|it| it.0 <= time));
        let ahead = match (earlier.last(), later.first()) {
            (Some(&(start, from)), Some(&(end, to))) => {
                from + (to - from) * i128::from(time - start) / i128::from(end - start)
            }
            (one, other) => one.or(other).map_or(0, |anchor| anchor.1),
        };
        (i128::from(time) + ahead).clamp(0, u64::MAX.into()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_a_drifting_clock_through_slow_calls() {
        // The device's clock has another origin, and gains 100 microseconds a second.
        let device = |host: u64| 1_700_000_000_000_000_000 + host + host / 10_000;
        let sample = |call: u64| {
            let (start, delay) =
                (call * 10_000_000, if call.is_multiple_of(5) { 2_000 } else { 900_000 });
            (device(start + delay), start)
        };
        let clock = Clock::new((1..6000).map(sample).collect());
        for host in (1..60).map(|second| second * 1_000_000_000) {
            assert!(clock.host_time(device(host)).abs_diff(host) < 5_000, "{host}");
        }
    }
}
