//! Replays the logs of a sub-group's work-items as a GPU would have run them.

use std::mem::take;

use clscope_report::Counts;

use crate::log::END;
use crate::probes::{BlockProbe, Probes};
use crate::requests::Requests;

pub(crate) struct Lockstep<'a> {
    blocks: Vec<BlockCounts<'a>>,
    /// The cost of the memory accesses so far, for each line.
    counts: Vec<Counts>,
    /// The waiting work-items, sorted so that the lowest-numbered block is last.
    waiting: Vec<WaitingLanes>,
    /// The number of instructions that the sub-group has issued.
    clock: u64,
    /// Each running work-item's offset in the logs when it last stopped waiting.
    cursors: Vec<usize>,
}

/// Work-items that wait at the start of a block.
#[derive(Clone, Copy)]
struct WaitingLanes {
    block: u64,
    /// A mask with a bit for each work-item.
    lanes: u128,
    since: u64,
    /// The block whose divergent branch caused the wait.
    cause: Option<usize>,
}

struct BlockCounts<'a> {
    probe: &'a BlockProbe,
    /// One entry for each of the block's accesses, made when the block first runs.
    requests: Vec<Requests>,
    work_items: u64,
    sub_groups: u64,
    groups: u64,
    divergent: u64,
    idle: u64,
}

impl<'a> Lockstep<'a> {
    pub fn new(probes: &'a Probes) -> Lockstep<'a> {
        let unrun = |probe| BlockCounts {
            probe,
            requests: Vec::new(),
            work_items: 0,
            sub_groups: 0,
            groups: 0,
            divergent: 0,
            idle: 0,
        };
        let (waiting, clock, cursors) = Default::default();
        let counts = vec![Counts::default(); probes.lines.len()];
        let blocks = probes.blocks.iter().map(unrun).collect();
        Lockstep { blocks, counts, waiting, clock, cursors }
    }

    /// Replays one sub-group, whose logs start at `offsets` in `words`. `is_first` marks the
    /// group's first sub-group, which counts the events that happen once for each group.
    pub fn replay(&mut self, words: &[u64], offsets: &mut [usize], is_first: bool) {
        let everyone = u128::MAX.unbounded_shr(128 - offsets.len() as u32);
        self.split(words, offsets, everyone, 0, None);
        while let Some(block) = self.waiting.last().map(|waiters| waiters.block) {
            let mut lanes = 0;
            while let Some(waiters) = self.waiting.pop_if(|waiters| waiters.block == block) {
                lanes |= waiters.lanes;
                if let Some(cause) = waiters.cause {
                    let waited = self.clock - waiters.since;
                    self.blocks[cause].idle += waited * u64::from(waiters.lanes.count_ones());
                }
            }
            if block != END {
                self.run(words, offsets, lanes, block, is_first);
            }
        }
    }

    /// Runs blocks until the work-items in `lanes` diverge, or until waiting work-items should run
    /// first.
    fn run(
        &mut self,
        words: &[u64],
        offsets: &mut [usize],
        lanes: u128,
        mut block: u64,
        is_first: bool,
    ) {
        let (waiting_at, cause) =
            self.waiting.last().map_or((END, None), |it| (it.block, it.cause));
        self.cursors.clear();
        for_each(lanes, |lane| self.cursors.push(offsets[lane]));
        let (cursors, mut read) = (&self.cursors[..], 0);
        loop {
            let counts = &mut self.blocks[block as usize];
            let probe = counts.probe;
            if counts.sub_groups == 0 {
                counts.requests.extend(probe.accesses.iter().copied().map(Requests::new));
            }
            for requests in &mut counts.requests {
                requests.add(&words[read..], cursors, is_first, &mut self.counts);
            }
            counts.work_items += cursors.len() as u64;
            counts.sub_groups += 1;
            counts.groups += u64::from(is_first);
            (read, self.clock) = (read + probe.words, self.clock + probe.instructions);

            let (rest, mut differences) = (&words[read..], 0);
            let next = rest[cursors[0]];
            for &cursor in cursors {
                differences |= rest[cursor] ^ next;
            }
            // Work-items that spin may also stop after a block that has no branch.
            if differences != 0 {
                let cause = probe.branch.map(|_| block as usize);
                counts.divergent += 1;
                return self.split(words, offsets, lanes, read, cause);
            } else if next == END {
                return self.wait(END, lanes, cause);
            } else if next >= waiting_at {
                for_each(lanes, |lane| offsets[lane] += read);
                return self.wait(next, lanes, cause);
            }
            block = next;
        }
    }

    /// Advances each work-item's log by `read` words, and makes the work-item wait at the block
    /// that it logged there.
    fn split(
        &mut self,
        words: &[u64],
        offsets: &mut [usize],
        mut lanes: u128,
        mut read: usize,
        cause: Option<usize>,
    ) {
        while lanes != 0 {
            let block = words[offsets[lanes.trailing_zeros() as usize] + read];
            let mut halves = [0u64; 2];
            for (half, first) in halves.iter_mut().zip([0, 64]) {
                let mut alike = 0;
                for_each(((lanes >> first) as u64).into(), |lane| {
                    let place = &mut offsets[first + lane];
                    *place += read;
                    alike |= u64::from(words[*place] == block) << lane;
                });
                *half = alike;
            }
            let alike = u128::from(halves[1]) << 64 | u128::from(halves[0]);
            self.wait(block, alike, cause);
            (lanes, read) = (lanes & !alike, 0);
        }
    }

    fn wait(&mut self, block: u64, lanes: u128, cause: Option<usize>) {
        let later = self.waiting.iter().rposition(|waiters| waiters.block >= block);
        let waiters = WaitingLanes { block, lanes, since: self.clock, cause };
        self.waiting.insert(later.map_or(0, |index| index + 1), waiters);
    }

    pub fn add_to(&mut self, totals: &mut [Counts]) {
        for counts in take(&mut self.blocks).into_iter().filter(|counts| counts.sub_groups > 0) {
            for work in &counts.probe.work {
                let line = &mut self.counts[work.line];
                line.operations += work.operations * counts.work_items;
                line.float_operations += work.float_operations * counts.work_items;
                line.image_accesses += work.image_accesses * counts.work_items;
                line.instructions += work.instructions * counts.sub_groups;
                line.barriers += work.barriers * counts.groups;
            }
            if let Some(line) = counts.probe.branch {
                self.counts[line].branches += counts.sub_groups;
                self.counts[line].divergent_branches += counts.divergent;
                self.counts[line].idle_instructions += counts.idle;
            }
        }
        totals.iter_mut().zip(&self.counts).for_each(|(total, own)| *total += own);
    }
}

#[inline(always)]
fn for_each(lanes: u128, mut visit: impl FnMut(usize)) {
    for (mut bits, first) in [(lanes as u64, 0), ((lanes >> 64) as u64, 64)] {
        while bits != 0 {
            visit(first + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}
