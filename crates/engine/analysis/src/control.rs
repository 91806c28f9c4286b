//! Post-dominators, control dependence and loop nesting.

use clscope_ir::{Block, ExitKind, Function};
use clscope_passes::{Cfg, find_loops};
use cranelift_entity::{EntitySet, SecondaryMap};

pub struct ControlFlow {
    /// Each block's immediate post-dominator. None if the block's paths meet only at the function's
    /// exit, or if none returns. Paths that end in a failed assertion are ignored, so that the code
    /// after an `assert` is not control-dependent on it.
    post_dominator: SecondaryMap<Block, Option<Block>>,
    /// The header of the outermost loop that holds each block.
    outermost_loop: SecondaryMap<Block, Option<Block>>,
}

impl ControlFlow {
    pub(crate) fn new(function: &Function, cfg: &Cfg) -> ControlFlow {
        let mut outermost_loop = SecondaryMap::<Block, Option<Block>>::new();
        for found in find_loops(cfg) {
            for &block in &found.blocks {
                outermost_loop[block].get_or_insert(found.header);
            }
        }
        ControlFlow { post_dominator: post_dominators(function, cfg), outermost_loop }
    }

    /// The header of the outermost loop that holds a block.
    pub fn outermost_loop(&self, block: Block) -> Option<Block> {
        self.outermost_loop[block]
    }

    /// The blocks that are directly control-dependent on the exit of `block`.
    pub(crate) fn decided_by(
        &self,
        function: &Function,
        block: Block,
    ) -> impl Iterator<Item = Block> {
        let join = self.post_dominator[block];
        function.successors(block).flat_map(move |next| {
            let chain = std::iter::successors(Some(next), |&at| self.post_dominator[at]);
            chain.take_while(move |&at| Some(at) != join)
        })
    }
}

/// Whether some path leads from the end of `from` to the start of `to`.
pub fn leads_to(function: &Function, from: Block, to: Block) -> bool {
    let (mut seen, mut pending) = (EntitySet::new(), vec![from]);
    while let Some(block) = pending.pop() {
        pending.extend(function.successors(block).filter(|&next| seen.insert(next)));
    }
    seen.contains(to)
}

/// The dominator algorithm of Cooper, Harvey and Kennedy, on the reversed graph. None stands for a
/// virtual exit block that follows every return.
fn post_dominators(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, Option<Block>> {
    let returns = |block: Block| function[block].exit.kind == ExitKind::Return;
    let mut order = Vec::new();
    let mut seen = EntitySet::new();
    for &last in cfg.order.iter().filter(|&&block| returns(block)) {
        let mut stack = vec![(last, cfg.predecessors[last].iter())];
        while let Some((block, rest)) = stack.last_mut() {
            match rest.next() {
                Some(&from) if seen.insert(from) => {
                    stack.push((from, cfg.predecessors[from].iter()))
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
    }
    let mut rank = SecondaryMap::<Block, usize>::new();
    order.iter().enumerate().for_each(|(index, &block)| rank[block] = index);
    let (mut parent, mut is_known) =
        (SecondaryMap::<Block, Option<Block>>::new(), EntitySet::new());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in order.iter().rev() {
            let common = |mut a: Option<Block>, mut b: Option<Block>| {
                while a != b {
                    let (first, second) = a.zip(b)?;
                    if rank[first] < rank[second] { a = parent[first] } else { b = parent[second] }
                }
                a
            };
            let known = function.successors(block).filter(|&next| is_known.contains(next));
            let found = known.map(Some).reduce(common).flatten();
            changed |=
                is_known.insert(block) | (std::mem::replace(&mut parent[block], found) != found);
        }
    }
    parent
}
