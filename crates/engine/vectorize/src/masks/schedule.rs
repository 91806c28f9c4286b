//! Decides the order in which a pack visits blocks once its lanes have parted.
//!
//! This is partial linearisation, after Moll and Hack (2018). The blocks are ranked, and the pack
//! always goes on to the lowest-ranked block at which lanes may be waiting. So a uniform branch
//! stays a branch, and lanes meet again at the first block that they share.

use std::collections::BTreeSet;

use clscope_ir::{Block, ExitKind, Function};
use clscope_passes::{Cfg, LoopNest};
use cranelift_entity::SecondaryMap;

pub(super) struct Schedule {
    /// A topological order, apart from back edges, in which each loop's blocks are together.
    pub order: Vec<Block>,
    ranks: SecondaryMap<Block, usize>,
    /// For each block, the ranks of the blocks at which other lanes may be waiting meanwhile.
    waiting: SecondaryMap<Block, BTreeSet<usize>>,
    /// The blocks whose exits may send lanes different ways.
    pub diverges: SecondaryMap<Block, bool>,
    /// The blocks that the pack may reach with no lane waiting there.
    may_be_empty: SecondaryMap<Block, bool>,
}

impl Schedule {
    /// A schedule in which no lanes part. The function's loops must be canonical.
    pub fn new(cfg: &Cfg) -> Schedule {
        let (mut order, nest) = (cfg.dominator_order(), LoopNest::new(cfg));
        let mut ranks = SecondaryMap::<Block, usize>::new();
        order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        order.sort_by_cached_key(|&block| {
            let headers = nest.around(block).map(|found| found.header);
            headers.chain([block]).map(|it| ranks[it]).collect::<Vec<_>>()
        });
        order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        let (waiting, diverges, may_be_empty) = Default::default();
        Schedule { order, ranks, waiting, diverges, may_be_empty }
    }

    /// Finds where lanes may wait, after `diverges` has grown.
    pub fn update(&mut self, function: &Function) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in self.order.clone() {
                let targets = targets(function, block);
                if self.diverges[block] {
                    targets.iter().for_each(|&target| self.may_be_empty[target] = true);
                    changed |= self.leave(block, &targets);
                } else {
                    targets.iter().for_each(|&target| changed |= self.leave(block, &[target]));
                }
                if self.is_tested(block) {
                    changed |= self.leave(block, &[]);
                }
            }
        }
    }

    /// Notes who waits where once a block's lanes have gone to `targets`. Returns whether that is
    /// news.
    fn leave(&mut self, block: Block, targets: &[Block]) -> bool {
        let mut pending = self.pending(block, targets);
        let Some(next) = pending.pop_first().map(|rank| self.order[rank]) else { return false };
        pending.iter().for_each(|&rank| self.may_be_empty[self.order[rank]] = true);
        let known = self.waiting[next].len();
        self.waiting[next].extend(pending);
        self.waiting[next].len() > known
    }

    fn pending(&self, block: Block, targets: &[Block]) -> BTreeSet<usize> {
        let ranks = targets.iter().map(|&target| self.ranks[target]);
        ranks.chain(self.waiting[block].iter().copied()).collect()
    }

    /// The block that the pack visits after this one, whose lanes have gone to `targets`.
    pub fn next(&self, block: Block, targets: &[Block]) -> Option<Block> {
        self.pending(block, targets).first().map(|&rank| self.order[rank])
    }

    /// Whether all lanes are sure to be in this block together.
    pub fn is_converged(&self, block: Block) -> bool {
        self.waiting[block].is_empty()
    }

    /// Whether the pack must test for lanes at this block before it runs the block.
    pub fn is_tested(&self, block: Block) -> bool {
        self.may_be_empty[block] && !self.is_converged(block)
    }

    /// Whether the lanes that take this edge may find others waiting at its target.
    pub fn merges(&self, function: &Function, block: Block, edge: usize) -> bool {
        let edges = &function[block].exit.edges;
        let target = edges[edge].block;
        self.waiting[block].contains(&self.ranks[target])
            || self.diverges[block] && edges[..edge].iter().any(|other| other.block == target)
    }
}

/// Whether a pack that enters this block is abandoned.
pub(super) fn abandons(function: &Function, block: Block) -> bool {
    function[block].exit.kind == ExitKind::Unreachable
}

/// The successors at which lanes can wait.
pub(super) fn targets(function: &Function, block: Block) -> Vec<Block> {
    function.successors(block).filter(|&next| !abandons(function, next)).collect()
}
