//! The order in which the diverged lanes of a sub-group run, so that they meet again as on a GPU.
//!
//! Lanes wait at *points*, and those at the lowest-ranked point always run first. Ranks follow the
//! reverse postorder, so lanes that took one arm of a branch wait at the join for the others. A
//! loop's points are ranked together, and its *anchor* last: that is a point which every iteration
//! passes, so no lane gets an iteration ahead.

use clscope_ir::Block;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::{Cfg, Loop, find_loops};

pub struct Reconvergence {
    /// The rank of each point.
    pub ranks: Vec<u32>,
    /// For each loop header, the index of the point that is the loop's anchor.
    pub anchors: FxHashMap<Block, usize>,
}

/// A function's loops, and the ones that hold each block.
#[derive(Default)]
pub struct LoopNest {
    pub loops: Vec<Loop>,
    /// Indices into `loops`, from the outermost.
    enclosing: SecondaryMap<Block, Vec<usize>>,
}

impl LoopNest {
    pub fn new(cfg: &Cfg) -> LoopNest {
        let (loops, mut enclosing) = (find_loops(cfg), SecondaryMap::<Block, Vec<usize>>::new());
        for (index, found) in loops.iter().enumerate() {
            found.blocks.iter().for_each(|&block| enclosing[block].push(index));
        }
        LoopNest { loops, enclosing }
    }

    /// The loops that hold a block, from the outermost.
    pub fn around(&self, block: Block) -> impl DoubleEndedIterator<Item = &Loop> {
        self.enclosing[block].iter().map(|&index| &self.loops[index])
    }

    /// The loop that a point in this block can anchor: the innermost one, if each of its iterations
    /// passes the block.
    pub fn anchored_by(&self, cfg: &Cfg, block: Block) -> Option<&Loop> {
        let innermost = self.around(block).next_back()?;
        innermost.latches.iter().all(|&latch| cfg.dominates(block, latch)).then_some(innermost)
    }
}

impl Reconvergence {
    /// Ranks points, which are given by their blocks. Those of one block must be in program order.
    /// A loop's anchor is the first point that can be one and that `always_waits` accepts.
    pub fn new(
        cfg: &Cfg,
        nest: &LoopNest,
        points: &[Block],
        always_waits: impl Fn(usize) -> bool,
    ) -> Reconvergence {
        let mut positions = SecondaryMap::<Block, usize>::new();
        cfg.order.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
        let place = |point: usize| (positions[points[point]], point);
        let mut order: Vec<usize> = (0..points.len()).collect();
        order.sort_by_key(|&point| place(point));
        let mut anchors = FxHashMap::default();
        for &point in order.iter().filter(|&&point| always_waits(point)) {
            if let Some(found) = nest.anchored_by(cfg, points[point]) {
                anchors.entry(found.header).or_insert(point);
            }
        }
        // In each enclosing loop, what comes up to the anchor belongs to the next iteration.
        order.sort_by_cached_key(|&point| {
            let (mut path, mut anchor) = (Vec::new(), None);
            for found in nest.around(points[point]) {
                let start = (positions[found.header], 0);
                path.push((Some(start) <= anchor, start));
                anchor = anchors.get(&found.header).map(|&anchor| place(anchor));
            }
            path.push((Some(place(point)) <= anchor, place(point)));
            path
        });
        let mut ranks = vec![0; points.len()];
        (0..).zip(order).for_each(|(rank, point)| ranks[point] = rank);
        Reconvergence { ranks, anchors }
    }
}
