//! Spills the group-uniform values that don't fit in registers to the context.
//!
//! The register allocator would reload and store each of them for every work-item. This pass stores
//! each once, and loads it where it is used.

use clscope_abi::{INVARIANTS, field};
use clscope_ir::{Block, Function, Loc, Machine, Op, Type, Value};
use clscope_passes::{Cfg, find_loops, varying};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// Up to `ALL_FIT` values all stay in registers. Of more, only the `MAX_KEPT` most used ones do.
const ALL_FIT: usize = 9;
const MAX_KEPT: usize = 5;

/// The function's entry block must compute the uniform values, then jump to the work-item loop.
pub(crate) fn keep_in_memory(mut function: Function) -> Function {
    let (cfg, entry) = (Cfg::new(&function), function.entry());
    let is_context = |&value: &Value| function[value].op == Op::Machine(Machine::Context);
    let Some(context) = function[entry].insts.iter().copied().find(is_context) else {
        return function;
    };
    let (mut values, varies) = (by_weight(&function, &cfg), varying(&function, &cfg));
    values.retain(|&value| value != context && !varies[value]);
    let kept = if values.len() <= ALL_FIT { values.len() } else { MAX_KEPT };
    let mut offsets = FxHashMap::default();
    for (index, &value) in values[kept..].iter().take(INVARIANTS).enumerate() {
        let offset = field!(Context.invariants[index]);
        let store = Op::Machine(Machine::UnloggedStore(offset));
        let store = function.create(store, &[context, value], Type::Void, Loc::default());
        function[entry].insts.push(store);
        offsets.insert(value, offset);
    }
    for &block in &cfg.order[1..] {
        load_at_uses(&mut function, block, context, &offsets);
    }
    function
}

/// The entry block's integers that other blocks use, ordered from the most used to the least.
fn by_weight(function: &Function, cfg: &Cfg) -> Vec<Value> {
    let mut depths = SecondaryMap::<Block, u32>::new();
    find_loops(cfg).into_iter().flat_map(|found| found.blocks).for_each(|block| depths[block] += 1);
    let mut weights = SecondaryMap::<Value, u64>::new();
    for &block in &cfg.order[1..] {
        let data = &function[block];
        let weight = if data.cold { 1 } else { 1 << (4 * depths[block].clamp(1, 8) + 4) };
        let operands = data.insts.iter().flat_map(|&inst| function[inst].args.iter().copied());
        operands.chain(data.exit.operands()).for_each(|operand| weights[operand] += weight);
    }
    let mut values = function[function.entry()].insts.clone();
    values
        .retain(|&value| weights[value] > 0 && matches!(function[value].ty, Type::I32 | Type::I64));
    values.sort_by_key(|&value| std::cmp::Reverse(weights[value]));
    values
}

fn load_at_uses(
    function: &mut Function,
    block: Block,
    context: Value,
    offsets: &FxHashMap<Value, i32>,
) {
    let load = |function: &mut Function, operand: &mut Value| {
        if let Some(&offset) = offsets.get(operand) {
            let (op, ty) = (Op::Machine(Machine::Load(offset)), function[*operand].ty);
            *operand = function.create(op, &[context], ty, Loc::default());
            function[block].insts.push(*operand);
        }
    };
    for inst in std::mem::take(&mut function[block].insts) {
        let mut args = std::mem::take(&mut function[inst].args);
        args.iter_mut().for_each(|operand| load(function, operand));
        function[inst].args = args;
        function[block].insts.push(inst);
    }
    let mut exit = std::mem::take(&mut function[block].exit);
    exit.operands_mut().for_each(|operand| load(function, operand));
    function[block].exit = exit;
}
