//! Finds the branches that only choose between values, as that of `a < b ? a : b` does. A GPU's
//! compiler makes selects of them, so their conditions are data and decide nothing.

use clscope_ir::access::Effect;
use clscope_ir::{Block, Inst, Machine, Op, OpKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::kernel::Kernel;

/// The most blocks in the arms of a choice, which keeps the search linear.
const MAX_BLOCKS: usize = 32;

#[derive(Default)]
pub struct Choices {
    /// The blocks that end in such a branch.
    pub branches: FxHashSet<Block>,
    /// For each block at which the arms of some meet again, those branches. They choose its parameters.
    pub joins: FxHashMap<Block, Vec<Block>>,
}

impl Choices {
    pub fn new(kernel: &Kernel) -> Choices {
        let (function, mut choices) = (&kernel.function, Choices::default());
        for &block in kernel.cfg.order.iter().filter(|&&it| function[it].exit.edges.len() > 1) {
            let join = kernel.control_flow().post_dominator(block);
            if let Some(join) = join.filter(|&join| has_plain_arms(kernel, block, join)) {
                choices.branches.insert(block);
                choices.joins.entry(join).or_default().push(block);
            }
        }
        choices
    }
}

fn has_plain_arms(kernel: &Kernel, branch: Block, join: Block) -> bool {
    let (function, mut blocks, mut visited) = (&kernel.function, vec![branch], 0);
    while let Some(&block) = blocks.get(visited) {
        for next in function.successors(block).filter(|&next| next != join) {
            let is_plain = !kernel.cfg.starts_cycle(next)
                && !function[next].exit.edges.is_empty()
                && function[next].insts.iter().all(|&it| only_computes(&function[it]));
            if !is_plain || blocks.len() > MAX_BLOCKS {
                return false;
            }
            blocks.extend((!blocks.contains(&next)).then_some(next));
        }
        visited += 1;
    }
    true
}

fn only_computes(inst: &Inst) -> bool {
    let accesses = inst.accesses();
    matches!(inst.op.kind(), OpKind::Pure | OpKind::DebugInfo)
        || matches!(inst.op, Op::Check(_) | Op::Machine(Machine::Request(_)))
        || !accesses.is_empty() && accesses.iter().all(|it| it.effect == Effect::Read)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::kernel;

    fn count(body: &str) -> usize {
        Choices::new(&kernel(body)).branches.len()
    }

    #[test]
    fn a_branch_is_a_choice_only_if_its_arms_have_no_effect() {
        assert_eq!(count("a[0] = b[0] > n ? c[0] : d[0];"), 1);
        assert_eq!(count("int x = 0; if (b[0]) x = c[0]; else if (n) x = d[0]; a[0] = x;"), 2);
        assert_eq!(count("if (b[0]) a[0] = 1;"), 0);
        assert_eq!(count("int x = 0; while (b[x]) x++; a[0] = x;"), 0);
    }
}
