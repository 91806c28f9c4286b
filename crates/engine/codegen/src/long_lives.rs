//! Spills long-lived values before register allocation, if there are far more of them than there
//! are registers.
//!
//! Both allocators spend time on each live value in each block, which can be the square of a
//! function's length. They would spill most of these values too.

use std::cmp::Reverse;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    Function, InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value,
};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// A function is left alone unless an average block has more live values than this.
const MAX_LIVE: u64 = 48;
/// A use this many blocks after its value's definition reloads the value.
const FAR: u32 = 64;
/// This many of the most used values, such as the context, are left to the allocator.
const KEPT: usize = 8;

#[derive(Clone, Copy, Default)]
struct Life {
    /// The positions of the blocks that define the value, and that use it last.
    first: u32,
    last: u32,
    far_uses: u32,
}

/// The blocks must be laid out with each definition before its uses.
pub(crate) fn spill(function: &mut Function) {
    function.dfg.resolve_all_aliases();
    let lives = lives(function);
    let live_blocks: u64 = lives.values().map(|it| u64::from(it.last - it.first)).sum();
    if live_blocks <= MAX_LIVE * function.dfg.num_blocks() as u64 {
        return;
    }
    let mut values: Vec<Value> = lives.keys().filter(|&it| lives[it].far_uses > 0).collect();
    values.sort_by_key(|&value| Reverse(lives[value].far_uses));
    let mut slots = SecondaryMap::<Value, Option<StackSlot>>::new();
    for &value in values.iter().skip(KEPT) {
        let bytes = function.dfg.value_type(value).bytes();
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, bytes.ilog2() as u8);
        slots[value] = Some(function.create_sized_stack_slot(slot));
    }
    let (mut cursor, mut position) = (FuncCursor::new(function), 0);
    while let Some(block) = cursor.next_block() {
        let mut defined = SmallVec::<[Value; 4]>::from_slice(cursor.func.dfg.block_params(block));
        while let Some(inst) = cursor.next_inst() {
            for (value, slot) in defined.iter().filter_map(|&it| Some((it, slots[it]?))) {
                cursor.ins().stack_store(I64, value, slot, 0);
            }
            let mut operands: SmallVec<[Value; 4]> = cursor.func.dfg.inst_values(inst).collect();
            for operand in &mut operands {
                if let Some(slot) = slots[*operand].filter(|_| lives[*operand].is_far(position)) {
                    let ty = cursor.func.dfg.value_type(*operand);
                    *operand = cursor.ins().stack_load(I64, ty, slot, 0);
                }
            }
            cursor.func.dfg.overwrite_inst_values(inst, operands.into_iter());
            defined = SmallVec::from_slice(cursor.func.dfg.inst_results(inst));
        }
        position += 1;
    }
}

impl Life {
    fn is_far(self, position: u32) -> bool {
        position >= self.first + FAR
    }
}

fn lives(function: &Function) -> SecondaryMap<Value, Life> {
    let (dfg, layout) = (&function.dfg, &function.layout);
    let mut lives = SecondaryMap::with_capacity(dfg.num_values());
    for (position, block) in (0..).zip(layout.blocks()) {
        let new = Life { first: position, last: position, far_uses: 0 };
        dfg.block_params(block).iter().for_each(|&param| lives[param] = new);
        for inst in layout.block_insts(block) {
            for operand in dfg.inst_values(inst) {
                let life = &mut lives[operand];
                life.last = position;
                life.far_uses += u32::from(life.is_far(position));
            }
            dfg.inst_results(inst).iter().for_each(|&result| lives[result] = new);
        }
    }
    lives
}
