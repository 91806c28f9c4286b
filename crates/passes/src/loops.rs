//! Finds natural loops.

use clscope_ir::Block;
use rustc_hash::FxHashSet;

use crate::Cfg;

pub struct Loop {
    pub header: Block,
    /// The blocks that jump back to the header.
    pub latches: Vec<Block>,
    /// All the loop's blocks, including its header and the blocks of inner loops.
    pub blocks: FxHashSet<Block>,
}

/// Lists the loops, each before the loops nested in it.
pub fn find_loops(cfg: &Cfg) -> Vec<Loop> {
    let loop_at = |&header: &Block| {
        let sources = cfg.predecessors[header].iter().copied();
        let latches: Vec<Block> = sources.filter(|&from| cfg.dominates(header, from)).collect();
        latches.first()?;
        let mut blocks = FxHashSet::from_iter([header]);
        let mut pending = latches.clone();
        while let Some(block) = pending.pop() {
            if blocks.insert(block) {
                pending.extend(&cfg.predecessors[block]);
            }
        }
        Some(Loop { header, latches, blocks })
    };
    cfg.order.iter().filter_map(loop_at).collect()
}
