//! Emits the code that keeps a work-item's position, in functions that are compiled for lock step.

use std::mem::offset_of;

use clscope_ir::Block;
use clscope_passes::{Cfg, LoopNest, Reconvergence};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, StackSlot, Value};
use cranelift_entity::SecondaryMap;
use cranelift_frontend::FunctionBuilder;

use super::frame::new_slot;
use crate::abi::Item;
use crate::position::Level;

const WORD: i32 = offset_of!(Level, word) as i32;

pub(super) struct Positions {
    ranks: SecondaryMap<Block, u32>,
    /// The innermost loop that holds each block.
    loops: SecondaryMap<Block, Option<LoopLevel>>,
    /// The loops whose header each block immediately dominates. It starts their counts.
    entered: SecondaryMap<Block, Vec<LoopLevel>>,
    /// The level of the call that led to this function.
    caller: Value,
    /// The level of the operation that is running.
    operation: StackSlot,
    block: Block,
    /// How many of the block's operations have been given a position.
    count: u32,
}

#[derive(Clone, Copy)]
struct LoopLevel {
    header: Block,
    slot: StackSlot,
    outer: Option<StackSlot>,
}

impl Positions {
    /// The builder must be in the function's prologue.
    pub fn new(b: &mut FunctionBuilder, cfg: &Cfg, caller: Value) -> Positions {
        let mut level = || new_slot(b, size_of::<Level>() as u64, 8);
        let (ranks, loops, entered) = Default::default();
        let (operation, block) = (level(), cfg.order[0]);
        let mut this = Positions { ranks, loops, entered, caller, operation, block, count: 0 };
        let nest = LoopNest::new(cfg);
        // Counting the iterations does the work of anchors.
        let ranks = Reconvergence::new(cfg, &nest, &cfg.order, |_| false).ranks;
        cfg.order.iter().zip(ranks).for_each(|(&block, rank)| this.ranks[block] = rank);
        for found in &nest.loops {
            let header = found.header;
            let outer = this.loops[header].map(|outer| outer.slot);
            let level = LoopLevel { header, slot: level(), outer };
            found.blocks.iter().for_each(|&block| this.loops[block] = Some(level));
            this.entered[cfg.dominator[header].expect("the entry is in no loop")].push(level);
        }
        this
    }

    pub fn begin_block(&mut self, block: Block) {
        (self.block, self.count) = (block, 0);
    }

    /// Makes the next operation the work-item's position.
    pub fn mark(&mut self, b: &mut FunctionBuilder) {
        let outer = self.loops[self.block].map(|level| level.slot);
        let rank = if self.headed().is_some() { Level::LAST_RANK } else { self.ranks[self.block] };
        self.write(b, self.operation, outer, Level::operation(rank, self.count));
        self.count += 1;
        let (item, level) =
            (b.ins().get_pinned_reg(I64), b.ins().stack_addr(I64, self.operation, 0));
        b.ins().store(MemFlagsData::trusted(), level, item, offset_of!(Item, position) as i32);
    }

    /// The loop whose header is the current block. A header counts as the end of an iteration.
    fn headed(&self) -> Option<LoopLevel> {
        self.loops[self.block].filter(|level| level.header == self.block)
    }

    pub fn end_block(&self, b: &mut FunctionBuilder) {
        if let Some(level) = self.headed() {
            let word = b.ins().stack_load(I64, I64, level.slot, WORD);
            let word = b.ins().iadd_imm_u(word, 1);
            b.ins().stack_store(I64, word, level.slot, WORD);
        }
        for level in &self.entered[self.block] {
            self.write(b, level.slot, level.outer, Level::entered_loop(self.ranks[level.header]));
        }
    }

    fn write(&self, b: &mut FunctionBuilder, slot: StackSlot, outer: Option<StackSlot>, word: u64) {
        let outer = outer.map_or(self.caller, |outer| b.ins().stack_addr(I64, outer, 0));
        let word = b.ins().iconst(I64, word as i64);
        b.ins().stack_store(I64, outer, slot, offset_of!(Level, outer) as i32);
        b.ins().stack_store(I64, word, slot, WORD);
    }
}
