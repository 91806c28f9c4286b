//! Counts the blocks that one thread's sub-groups run, and the time that diverged lanes wait.

use clscope_base::Lanes;
use clscope_ir::Block;
use clscope_report::Counts;
use cranelift_entity::SecondaryMap;

use crate::Totals;
use crate::requests::Requests;

/// One thread's counts. Dropping the profiler adds them to the totals.
pub struct Profiler<'a> {
    totals: &'a Totals,
    /// Each work-item's record of the block that it last ran.
    records: Vec<u64>,
    /// The offsets in `records` of the lanes that ran the latest block.
    cursors: Vec<usize>,
    blocks: SecondaryMap<Block, BlockCounts>,
    /// The cost of the memory accesses so far, for each line.
    counts: Vec<Counts>,
    /// The block that has been entered and not yet counted.
    running: Option<(Block, Lanes)>,
    waiting: Vec<WaitingLanes>,
    /// The number of instructions that have been issued.
    clock: u64,
}

/// Lanes that wait while others of their sub-group run.
struct WaitingLanes {
    mask: u128,
    since: u64,
    /// The block whose divergent branch caused the wait.
    cause: Option<Block>,
}

#[derive(Clone, Default)]
struct BlockCounts {
    /// One entry for each of the block's accesses, made when the block first runs.
    requests: Vec<Requests>,
    work_items: u64,
    sub_groups: u64,
    groups: u64,
    divergent: u64,
    idle: u64,
}

impl<'a> Profiler<'a> {
    pub fn new(totals: &'a Totals, items: u64) -> Profiler<'a> {
        let (cursors, blocks, running, waiting, clock) = Default::default();
        let records = vec![0; items as usize * totals.probes.record_words];
        let counts = vec![Counts::default(); totals.probes.lines.len()];
        Profiler { totals, records, cursors, blocks, counts, running, waiting, clock }
    }

    /// The address of the records, for generated code. It never changes.
    pub fn records(&mut self) -> u64 {
        self.records.as_mut_ptr() as u64
    }

    /// Notes that lanes are about to run a block. `have_parted` says whether the lanes that ran the
    /// previous block now wait in different blocks.
    pub fn enter(&mut self, block: Block, lanes: Lanes, have_parted: impl FnOnce(Lanes) -> bool) {
        let previous = self.running.map_or(0, |(_, lanes)| lanes.mask);
        let branch = self.count_running(have_parted);
        if previous != lanes.mask {
            let resumed = self.resume(lanes.mask);
            let (mask, cause) = (previous & !lanes.mask, branch.or(resumed));
            self.waiting.extend((mask != 0).then_some(WaitingLanes {
                mask,
                since: self.clock,
                cause,
            }));
        }
        self.running = Some((block, lanes));
    }

    /// Notes that the sub-group has finished, or has to wait for others.
    pub fn leave(&mut self, have_parted: impl FnOnce(Lanes) -> bool) {
        self.count_running(have_parted);
        self.resume(u128::MAX);
    }

    /// Counts the block that has just run. Returns it if its branch has diverged.
    fn count_running(&mut self, have_parted: impl FnOnce(Lanes) -> bool) -> Option<Block> {
        let ((block, lanes), probes) = (self.running.take()?, &self.totals.probes);
        let (probe, counts) = (&probes.blocks[block], &mut self.blocks[block]);
        // A group's first sub-group counts the events that happen once for each group.
        let is_first = lanes.first == 0;
        if !probe.accesses.is_empty() {
            if counts.requests.is_empty() {
                counts.requests.extend(probe.accesses.iter().copied().map(Requests::new));
            }
            self.cursors.clear();
            self.cursors.extend(lanes.items().map(|item| item * probes.record_words));
            for requests in &mut counts.requests {
                requests.add(&self.records, &self.cursors, is_first, &mut self.counts);
            }
        }
        counts.work_items += lanes.count() as u64;
        counts.sub_groups += 1;
        counts.groups += u64::from(is_first);
        self.clock += probe.instructions;
        let diverges = probe.branch.is_some() && have_parted(lanes);
        counts.divergent += u64::from(diverges);
        diverges.then_some(block)
    }

    /// Ends the waits of the lanes in a mask. Returns the cause of the latest of those waits.
    fn resume(&mut self, mask: u128) -> Option<Block> {
        let mut latest = None;
        self.waiting.retain_mut(|waiting| {
            if let Some(cause) = waiting.cause.filter(|_| waiting.mask & mask != 0) {
                let lanes = u64::from((waiting.mask & mask).count_ones());
                self.blocks[cause].idle += (self.clock - waiting.since) * lanes;
                latest = Some(cause);
            }
            waiting.mask &= !mask;
            waiting.mask != 0
        });
        latest
    }
}

impl Drop for Profiler<'_> {
    fn drop(&mut self) {
        for (block, counts) in self.blocks.iter().filter(|(_, counts)| counts.sub_groups > 0) {
            let probe = &self.totals.probes.blocks[block];
            for work in &probe.work {
                let line = &mut self.counts[work.line];
                line.operations += work.operations * counts.work_items;
                line.float_operations += work.float_operations * counts.work_items;
                line.image_accesses += work.image_accesses * counts.work_items;
                line.instructions += work.instructions * counts.sub_groups;
                line.barriers += work.barriers * counts.groups;
            }
            if let Some(line) = probe.branch {
                self.counts[line].branches += counts.sub_groups;
                self.counts[line].divergent_branches += counts.divergent;
                self.counts[line].idle_instructions += counts.idle;
            }
        }
        let mut totals = self.totals.counts.lock();
        totals.iter_mut().zip(&self.counts).for_each(|(total, own)| *total += own);
    }
}
