//! Moves pure values to where they cost least: out of loops, and into slow paths if only those use
//! them.
//!
//! Cranelift's optimiser puts every value at its first use. In code full of checks, that keeps all
//! loaded operands alive to the end of an expression, so this pass replaces it.

use clscope_ir::{Block, Builder, ExitKind, Function, Value};
use cranelift_entity::SecondaryMap;

use crate::dead::remove_dead;
use crate::{Cfg, find_loops};

/// The most values that are moved out of the loop over work-items. Each is then live in every block,
/// so without a bound the register allocator's time would grow with the square of the code.
const MAX_HOISTED: usize = 256;
/// The longest chain of operations that is copied into each slow path that uses it.
const MAX_COPIED_HEIGHT: u32 = 6;
/// The longest that is copied into each resumed part of the kernel. One that is left in the loop's
/// header is computed whenever any part resumes.
const MAX_RESUMED_HEIGHT: u32 = 10;

#[derive(Clone, Copy)]
struct Use {
    block: Block,
    /// The instruction that uses the value, or None if the block's exit does.
    user: Option<Value>,
}

struct Scheduler {
    function: Function,
    cfg: Cfg,
    /// The header of the loop over work-items. Each edge of its switch resumes a different part of
    /// the kernel.
    dispatch: Block,
    loop_depth: SecondaryMap<Block, u32>,
    /// For each block, the nearest dominator that is in fewer loops and is not cold.
    cheaper: SecondaryMap<Block, Option<Block>>,
    /// For each block, the first block of the part that it is resumed in.
    region: SecondaryMap<Block, Option<Block>>,
    /// For each value, the first block in which all its operands are available.
    earliest: SecondaryMap<Value, Option<Block>>,
    uses: SecondaryMap<Value, Vec<Use>>,
    /// The values that have been moved into each block, and are not yet among its instructions.
    moved_in: SecondaryMap<Block, Vec<Value>>,
}

/// The function must be simplified, and its entry block must jump to one loop that contains all the
/// other code.
pub fn code_motion(function: Function) -> Function {
    let cfg = Cfg::new(&function);
    let dispatch = cfg.order.get(1).copied().unwrap_or(function.entry());
    let (loop_depth, cheaper, region, earliest, uses, moved_in) = Default::default();
    let mut scheduler = Scheduler {
        function,
        cfg,
        dispatch,
        loop_depth,
        cheaper,
        region,
        earliest,
        uses,
        moved_in,
    };
    for block in find_loops(&scheduler.cfg).into_iter().flat_map(|found| found.blocks) {
        scheduler.loop_depth[block] += 1;
    }
    scheduler.function = fall_into_loops(scheduler.function, &scheduler.loop_depth);
    scheduler.index_dominators();
    scheduler.find_earliest();
    for block in scheduler.cfg.order.clone().into_iter().rev() {
        for operand in scheduler.function[block].exit.operands() {
            scheduler.uses[operand].push(Use { block, user: None });
        }
        let mut insts = std::mem::take(&mut scheduler.function[block].insts);
        insts.reverse();
        insts.retain(|&value| scheduler.schedule(value, block));
        insts.reverse();
        scheduler.function[block].insts = insts;
    }
    scheduler.cfg.order.clone().into_iter().for_each(|block| scheduler.order_block(block));
    scheduler.function.validated("code_motion")
}

/// Swaps the edges of branches so that the second stays in the loop, because Cranelift lays out a
/// branch's second edge as the fall-through.
fn fall_into_loops(function: Function, depth: &SecondaryMap<Block, u32>) -> Function {
    let mut b = Builder::new(function);
    for block in b.function.blocks.keys() {
        let exit = &b.function[block].exit;
        if exit.kind == ExitKind::Branch && depth[exit.edges[0].block] > depth[exit.edges[1].block]
        {
            let (condition, mut edges) = (exit.args[0], exit.edges.clone());
            (b.block, b.loc) = (block, exit.loc);
            edges.reverse();
            let opposite = b.not(condition);
            b.exit(ExitKind::Branch, &[opposite], edges);
        }
    }
    remove_dead(&mut b.function);
    b.function
}

impl Scheduler {
    /// Fills `cheaper` and `region`, so that no value has to walk up the whole dominator tree.
    fn index_dominators(&mut self) {
        for &block in &self.cfg.order {
            let Some(parent) = self.cfg.dominator[block] else { continue };
            let is_cheaper =
                |&it: &Block| self.cost(it) > 0 && self.loop_depth[it] < self.loop_depth[block];
            let above = |&it: &Block| match self.cost(it) {
                0 => self.cfg.dominator[it],
                _ => self.cheaper[it],
            };
            let cheaper = std::iter::successors(Some(parent), above).find(is_cheaper);
            self.cheaper[block] = cheaper;
            // The header may first skip a work-item that is not to run, and only then switch.
            let resumes = parent == self.dispatch
                || self.cfg.dominator[parent] == Some(self.dispatch)
                    && matches!(self.function[parent].exit.kind, ExitKind::Switch(_));
            self.region[block] = if resumes { Some(block) } else { self.region[parent] };
        }
    }

    fn find_earliest(&mut self) {
        let (function, cfg) = (&self.function, &self.cfg);
        for &block in &cfg.order {
            for &value in function[block].params.iter().chain(&function[block].insts) {
                let homes = function[value].args.iter().filter_map(|&arg| self.earliest[arg]);
                let deepest =
                    homes.fold(function.entry(), |a, b| if cfg.dominates(a, b) { b } else { a });
                self.earliest[value] =
                    Some(if function[value].op.is_pure() { deepest } else { block });
            }
        }
    }

    /// Whether a value can be recomputed anywhere, because it depends only on what is known at the
    /// dispatch block.
    fn is_rematerializable(&self, value: Value) -> bool {
        let is_free = self.function[value].op.is_pure()
            || self.function[self.dispatch].params.contains(&value);
        is_free && self.earliest[value].is_none_or(|block| self.cfg.dominates(block, self.dispatch))
    }

    /// How often a block is expected to run, as a rank.
    fn cost(&self, block: Block) -> u32 {
        if self.function[block].cold { 0 } else { 1 + self.loop_depth[block] }
    }

    fn record_uses(&mut self, user: Value, block: Block) {
        for &operand in &self.function[user].args {
            self.uses[operand].push(Use { block, user: Some(user) });
        }
    }

    /// Chooses the block for a value whose users have all been scheduled. Returns whether the value
    /// stays in `home`.
    fn schedule(&mut self, value: Value, home: Block) -> bool {
        let inst = &self.function[value];
        // Moving an operation on two values later would keep both alive in place of one.
        let is_anchored =
            inst.args.iter().filter(|&&arg| !self.is_rematerializable(arg)).count() > 1;
        let groups = match inst.op.is_pure() {
            false => return self.leave_in_place(value, home),
            // The users count as well as `home`, because a user may have been hoisted above `home`.
            true if is_anchored => {
                self.uses[value].push(Use { block: home, user: None });
                vec![std::mem::take(&mut self.uses[value])]
            }
            true => self.split_uses(value),
        };
        let mut stays = false;
        for (index, uses) in groups.into_iter().enumerate() {
            let blocks = uses.iter().map(|it| it.block);
            let latest = blocks.reduce(|a, b| self.common_dominator(a, b)).unwrap_or(home);
            let best = self.cheapest(value, latest);
            let copy = if index == 0 { value } else { self.copy_for(value, &uses) };
            self.record_uses(copy, best);
            if index == 0 && best == home {
                stays = true;
            } else {
                self.moved_in[best].push(copy);
            }
        }
        stays
    }

    fn common_dominator(&self, a: Block, b: Block) -> Block {
        // Uses arrive from the last to the first, so the walk from `b` is the short one.
        self.cfg.dominators(b).find(|&it| self.cfg.dominates(it, a)).unwrap_or(b)
    }

    /// The cheapest block for a value, from `latest` up to the first block that has its operands.
    fn cheapest(&self, value: Value, latest: Block) -> Block {
        let entry = self.function.entry();
        let is_allowed = |&block: &Block| {
            self.earliest[value].is_none_or(|earliest| self.cfg.dominates(earliest, block))
                && (block != entry || self.moved_in[entry].len() < MAX_HOISTED)
        };
        let above = |&block: &Block| self.cheaper[block].filter(is_allowed);
        let candidates = std::iter::successors(Some(latest), above);
        candidates.take_while(|_| self.cost(latest) > 1).last().unwrap_or(latest)
    }

    fn leave_in_place(&mut self, value: Value, home: Block) -> bool {
        self.record_uses(value, home);
        true
    }

    /// Splits a value's uses into sets, each of which gets its own copy of the value.
    fn split_uses(&mut self, value: Value) -> Vec<Vec<Use>> {
        let mut uses = std::mem::take(&mut self.uses[value]);
        let is_cold = |it: &Use| self.function[it.block].cold;
        let is_per_iteration = self.earliest[value] == Some(self.dispatch);
        let is_short = self.height(value, MAX_COPIED_HEIGHT).is_some();
        let may_copy = match is_short {
            true => self.is_rematerializable(value) || uses.iter().all(is_cold),
            false => is_per_iteration && self.height(value, MAX_RESUMED_HEIGHT).is_some(),
        };
        if !may_copy {
            return vec![uses];
        }
        let region = |it: &Use| match is_short && is_cold(it) {
            true => Some(it.block),
            false => self.region[it.block].filter(|_| is_per_iteration),
        };
        uses.sort_by_cached_key(region);
        uses.chunk_by(|a, b| region(a) == region(b)).map(<[Use]>::to_vec).collect()
    }

    /// The length of the longest chain of pure operations behind a value, or None if it exceeds
    /// `limit`.
    fn height(&self, value: Value, limit: u32) -> Option<u32> {
        let inst = &self.function[value];
        let mut operands = inst.args.iter().filter(|_| inst.op.is_pure());
        operands.try_fold(0, |height, &arg| {
            Some(height.max(1 + self.height(arg, limit.checked_sub(1)?)?))
        })
    }

    fn copy_for(&mut self, value: Value, uses: &[Use]) -> Value {
        let copy = self.function.values.push(self.function[value].clone());
        let swap = |operand: &mut Value| *operand = if *operand == value { copy } else { *operand };
        for it in uses {
            match it.user {
                Some(user) => self.function[user].args.iter_mut().for_each(swap),
                None => self.function[it.block].exit.operands_mut().for_each(swap),
            }
        }
        copy
    }

    /// Inserts each value moved into a block just before its first use there, or else at the end.
    fn order_block(&mut self, block: Block) {
        let moved_in = std::mem::take(&mut self.moved_in[block]);
        if moved_in.is_empty() {
            return;
        }
        let own = std::mem::take(&mut self.function[block].insts);
        let mut stack: Vec<Value> = moved_in.into_iter().chain(own.into_iter().rev()).collect();
        let mut unplaced: rustc_hash::FxHashSet<Value> = stack.iter().copied().collect();
        while let Some(&value) = stack.last() {
            if let Some(&operand) =
                self.function[value].args.iter().find(|arg| unplaced.contains(arg))
            {
                stack.push(operand);
            } else if stack.pop().is_some_and(|value| unplaced.remove(&value)) {
                self.function[block].insts.push(value);
            }
        }
    }
}
