//! A SPIR-V function's control-flow graph and dominator tree.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use crate::binary::{Id, Inst};
use crate::{Result, malformed, require};

pub struct Block<'a> {
    pub label: Id,
    /// Everything after the label, up to and with the terminator.
    pub insts: &'a [Inst<'a>],
    targets: FxHashSet<Id>,
    /// The dominator tree's preorder numbers of this block and of the blocks that it dominates.
    dominated: std::ops::Range<usize>,
}

/// The reachable blocks, in reverse postorder.
#[derive(Default)]
pub struct Cfg<'a> {
    pub blocks: Vec<Block<'a>>,
    pub index: FxHashMap<Id, usize>,
}

pub fn is_terminator(op: Op) -> bool {
    use Op::*;
    matches!(op, Branch | BranchConditional | Switch | Return | ReturnValue | Unreachable | Kill)
}

impl<'a> Cfg<'a> {
    /// `case_words` gives the size in words of each case's literal, for a switch on the given id.
    pub fn new(body: &'a [Inst<'a>], case_words: impl Fn(Id) -> usize) -> Result<Cfg<'a>> {
        let mut found = FxHashMap::default();
        for block in body.chunk_by(|_, next| next.op != Op::Label) {
            let end = block.iter().position(|inst| is_terminator(inst.op));
            let end = end.ok_or_else(|| malformed("a block has no terminator"))?;
            let targets = targets(block[end], &case_words)?;
            found.insert(block[0].word(0)?, (&block[1..=end], targets));
        }
        let mut cfg = Cfg::default();
        let mut stack = vec![(body[0].word(0)?, 0)];
        cfg.index.insert(stack[0].0, 0);
        while let Some((label, visited)) = stack.pop() {
            let (insts, targets) =
                found.get(&label).ok_or_else(|| malformed("a branch leads to no block"))?;
            match targets.iter().rev().nth(visited) {
                Some(&next) => {
                    stack.push((label, visited + 1));
                    stack.extend(cfg.index.insert(next, 0).is_none().then_some((next, 0)));
                }
                None => {
                    let targets = targets.iter().copied().collect();
                    cfg.blocks.push(Block { label, insts, targets, dominated: 0..0 });
                }
            }
        }
        cfg.blocks.reverse();
        cfg.index.extend(cfg.blocks.iter().enumerate().map(|(at, block)| (block.label, at)));

        let mut predecessors = vec![Vec::new(); cfg.blocks.len()];
        for (from, block) in cfg.blocks.iter().enumerate() {
            found[&block.label].1.iter().for_each(|to| predecessors[cfg.index[to]].push(from));
        }
        require(predecessors[0].is_empty(), "a branch leads to a function's first block")?;
        cfg.number(&immediate_dominators(&predecessors));
        Ok(cfg)
    }

    /// Numbers the dominator tree in preorder.
    fn number(&mut self, parents: &[usize]) {
        let mut sizes = vec![1; parents.len()];
        (1..parents.len()).rev().for_each(|block| sizes[parents[block]] += sizes[block]);
        let mut next_free = vec![1; parents.len()];
        self.blocks[0].dominated = 0..sizes[0];
        for block in 1..parents.len() {
            let start = next_free[parents[block]];
            next_free[parents[block]] += sizes[block];
            next_free[block] = start + 1;
            self.blocks[block].dominated = start..start + sizes[block];
        }
    }

    pub fn leads_to(&self, block: usize, labels: &[Id]) -> bool {
        labels.iter().all(|label| self.blocks[block].targets.contains(label))
    }

    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.blocks[above].dominated.contains(&self.blocks[below].dominated.start)
    }
}

fn targets(terminator: Inst, case_words: impl Fn(Id) -> usize) -> Result<Vec<Id>> {
    Ok(match terminator.op {
        Op::Branch => vec![terminator.word(0)?],
        Op::BranchConditional => vec![terminator.word(1)?, terminator.word(2)?],
        Op::Switch => {
            let words = case_words(terminator.word(0)?);
            let cases = terminator.rest(2).chunks_exact(words + 1).map(|case| case[words]);
            cases.chain([terminator.word(1)?]).collect()
        }
        _ => Vec::new(),
    })
}

/// Each block's immediate dominator, by the algorithm of Cooper, Harvey and Kennedy.
fn immediate_dominators(predecessors: &[Vec<usize>]) -> Vec<usize> {
    const UNKNOWN: usize = usize::MAX;
    let mut parents = vec![UNKNOWN; predecessors.len()];
    parents[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in 1..parents.len() {
            // The last predecessor goes first, so that a long chain of early exits is walked once.
            let known = predecessors[block].iter().rev().filter(|&&from| parents[from] != UNKNOWN);
            let common = known.copied().reduce(|mut a, mut b| {
                while a != b {
                    if a > b { a = parents[a] } else { b = parents[b] }
                }
                a
            });
            let common = common.unwrap_or(UNKNOWN);
            changed |= std::mem::replace(&mut parents[block], common) != common;
        }
    }
    parents
}
