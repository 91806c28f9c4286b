//! The control-flow graph of a function's reachable blocks, and its dominator tree.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Edge, Function};

const UNREACHABLE: u32 = u32::MAX;

pub struct Cfg {
    /// Reverse postorder, with a branch's first edge before its second. The blocks of each
    /// routine follow, and count as dominated by the function's entry.
    pub order: Vec<Block>,
    /// A predecessor is listed once for each of its edges to the block.
    pub predecessors: SecondaryMap<Block, SmallVec<[Block; 4]>>,
    /// Each block's immediate dominator.
    pub dominator: SecondaryMap<Block, Option<Block>>,
    /// Each block's position in `order`.
    rank: SecondaryMap<Block, u32>,
    /// A block's place in a preorder walk of the dominator tree, and the size of its subtree.
    subtree: SecondaryMap<Block, (u32, u32)>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let mut cfg = Cfg {
            order: Vec::new(),
            predecessors: SecondaryMap::new(),
            dominator: SecondaryMap::new(),
            rank: SecondaryMap::with_default(UNREACHABLE),
            subtree: SecondaryMap::with_default((0, 1)),
        };
        let mut seen = SecondaryMap::new();
        reverse_postorder(function, function.entry(), &mut seen, &mut cfg.order);
        for &first in function.routines.values() {
            reverse_postorder(function, first, &mut seen, &mut cfg.order);
            cfg.dominator[first] = Some(function.entry());
        }
        for (rank, &block) in (0..).zip(&cfg.order) {
            cfg.rank[block] = rank;
            function.successors(block).for_each(|next| cfg.predecessors[next].push(block));
        }
        cfg.find_dominators();
        cfg.number_subtrees();
        cfg
    }

    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (start, size) = self.subtree[above];
        (start..start + size).contains(&self.subtree[below].0)
    }

    /// The block itself, and then its dominators from the nearest to the entry.
    pub fn dominators(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(Some(block), |&at| self.dominator[at])
    }

    /// Whether this edge closes a cycle. Every cycle has such an edge.
    pub fn goes_back(&self, from: Block, to: Block) -> bool {
        self.rank[to] <= self.rank[from]
    }

    /// Whether an edge that closes a cycle leads to this block.
    pub fn starts_cycle(&self, block: Block) -> bool {
        self.predecessors[block].iter().any(|&from| self.goes_back(from, block))
    }

    /// The edge that enters a loop and its back edge, each with its source, if there is one of
    /// each.
    pub fn edges_into_loop<'f>(
        &self,
        function: &'f Function,
        header: Block,
    ) -> Option<[(Block, &'f Edge); 2]> {
        let [entry, latch] = self.predecessors[header][..] else { return None };
        if self.dominates(header, entry) || !self.dominates(header, latch) {
            return None;
        }
        let edge = |from: Block| {
            Some((from, function[from].exit.edges.iter().find(|edge| edge.block == header)?))
        };
        Some([edge(entry)?, edge(latch)?])
    }

    /// The blocks in preorder of the dominator tree.
    pub fn dominator_order(&self) -> Vec<Block> {
        let mut order = self.order.clone();
        order.sort_unstable_by_key(|&block| self.subtree[block].0);
        order
    }

    fn find_dominators(&mut self) {
        let entry = self.order[0];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in self.order.iter().filter(|&&it| !self.predecessors[it].is_empty()) {
                // From the last to the first, the edges out of a long chain each take a short walk.
                let sources = self.predecessors[block].iter().rev().copied();
                let seen = sources.filter(|&from| from == entry || self.dominator[from].is_some());
                let found = seen.reduce(|a, b| self.common_dominator(a, b));
                changed |= std::mem::replace(&mut self.dominator[block], found) != found;
            }
        }
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.rank[a] > self.rank[b] { &mut a } else { &mut b };
            *later = self.dominator[*later].expect("only the entry has no dominator");
        }
        a
    }

    fn number_subtrees(&mut self) {
        for &block in self.order.iter().rev() {
            if let Some(parent) = self.dominator[block] {
                self.subtree[parent].1 += self.subtree[block].1;
            }
        }
        let mut numbered = SecondaryMap::<Block, u32>::with_default(1);
        for &block in &self.order {
            if let Some(parent) = self.dominator[block] {
                self.subtree[block].0 = self.subtree[parent].0 + numbered[parent];
                numbered[parent] += self.subtree[block].1;
            }
        }
    }
}

/// Adds to `order` the blocks that can be reached from `first`.
fn reverse_postorder(
    function: &Function,
    first: Block,
    seen: &mut SecondaryMap<Block, bool>,
    order: &mut Vec<Block>,
) {
    let (start, mut stack) = (order.len(), vec![(first, function.successors(first))]);
    while let Some((block, rest)) = stack.last_mut() {
        match rest.next_back() {
            Some(next) if !std::mem::replace(&mut seen[next], true) => {
                stack.push((next, function.successors(next)));
            }
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order[start..].reverse();
}
