//! Replays the logs of a sub-group's work-items as a GPU would have run them.

use std::mem::take;

use clscope_report::Counts;

use super::log::END;
use super::probes::{BlockProbe, Probes};
use super::requests::Requests;

pub(super) struct Lockstep<'a> {
    blocks: Vec<BlockTally<'a>>,
    /// By line, what the accesses have cost.
    counts: Vec<Counts>,
    /// For each work-item, the block at whose end it last parted from others.
    parted: Vec<Option<usize>>,
    /// The work-items that are running, and where each one's log stood when they set off.
    running: Vec<usize>,
    cursors: Vec<usize>,
}

struct BlockTally<'a> {
    probe: &'a BlockProbe,
    /// One for each of its touches, made when it first runs.
    requests: Vec<Requests>,
    work_items: u64,
    sub_groups: u64,
    groups: u64,
    divergent: u64,
    idle: u64,
}

impl<'a> Lockstep<'a> {
    pub fn new(probes: &'a Probes) -> Lockstep<'a> {
        let tally = |probe| BlockTally {
            probe,
            requests: Vec::new(),
            work_items: 0,
            sub_groups: 0,
            groups: 0,
            divergent: 0,
            idle: 0,
        };
        let (parted, running, cursors) = Default::default();
        let counts = vec![Counts::default(); probes.lines.len()];
        let blocks = probes.blocks.iter().map(tally).collect();
        Lockstep { blocks, counts, parted, running, cursors }
    }

    /// `places` has the start of each log. The group's first sub-group stands for all of it.
    pub fn replay(&mut self, words: &[u64], places: &mut [usize], is_first: bool) {
        self.parted.clear();
        self.parted.resize(places.len(), None);
        loop {
            let block = places.iter().fold(END, |lowest, &place| lowest.min(words[place]));
            if block == END {
                return;
            }
            self.running.clear();
            self.cursors.clear();
            let mut waiting_at = END;
            for (lane, &place) in places.iter().enumerate() {
                if words[place] == block {
                    self.running.push(lane);
                    self.cursors.push(place);
                } else {
                    waiting_at = waiting_at.min(words[place]);
                }
            }
            let (read, instructions) = self.run_together(words, waiting_at, is_first);
            self.running.iter().for_each(|&lane| places[lane] += read);
            if self.running.len() < places.len() {
                let mut running = self.running.iter().peekable();
                for (lane, parted) in self.parted.iter().enumerate() {
                    if let (None, &Some(block)) = (running.next_if_eq(&&lane), parted) {
                        self.blocks[block].idle += instructions;
                    }
                }
            }
        }
    }

    /// Runs blocks until the running work-items part, or others should go first. Returns how many
    /// words and instructions that was.
    fn run_together(&mut self, words: &[u64], waiting_at: u64, is_first: bool) -> (usize, u64) {
        let (cursors, mut read, mut instructions) = (&self.cursors[..], 0, 0);
        let mut block = words[cursors[0]];
        while block < waiting_at {
            let tally = &mut self.blocks[block as usize];
            let probe = tally.probe;
            if tally.sub_groups == 0 {
                tally.requests.extend(probe.touches.iter().copied().map(Requests::new));
            }
            for requests in &mut tally.requests {
                requests.add(&words[read..], cursors, is_first, &mut self.counts);
            }
            tally.work_items += cursors.len() as u64;
            tally.sub_groups += 1;
            tally.groups += u64::from(is_first);
            (read, instructions) = (read + probe.words, instructions + probe.instructions);

            let rest = &words[read..];
            let next = rest[cursors[0]];
            // Work-items that spin may stop after any block.
            if cursors.iter().fold(0, |differ, &cursor| differ | (rest[cursor] ^ next)) != 0 {
                if probe.branch.is_some() {
                    tally.divergent += 1;
                    self.running.iter().for_each(|&lane| self.parted[lane] = Some(block as usize));
                }
                break;
            }
            block = next;
        }
        (read, instructions)
    }

    pub fn add_to(&mut self, totals: &mut [Counts]) {
        for tally in take(&mut self.blocks).into_iter().filter(|tally| tally.sub_groups > 0) {
            for work in &tally.probe.work {
                let line = &mut self.counts[work.line];
                line.operations += work.operations * tally.work_items;
                line.float_operations += work.float_operations * tally.work_items;
                line.image_accesses += work.image_accesses * tally.work_items;
                line.instructions += work.instructions * tally.sub_groups;
                line.barriers += work.barriers * tally.groups;
            }
            if let Some(line) = tally.probe.branch {
                self.counts[line].branches += tally.sub_groups;
                self.counts[line].divergent_branches += tally.divergent;
                self.counts[line].idle_instructions += tally.idle;
            }
        }
        totals.iter_mut().zip(&self.counts).for_each(|(total, own)| *total += own);
    }
}
