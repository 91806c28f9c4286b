//! Hoists loop-invariant guards out of their loops, and drops the guards that others imply.
//!
//! Hoisting is safe, because a guard that runs too early can only abandon a pack needlessly.

use clscope_ir::{Block, Function, Machine, Op, Value};
use clscope_passes::{Cfg, find_loops};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// The function's outermost loop must be the loop over packs.
pub(crate) fn hoist_guards(mut function: Function) -> Function {
    let cfg = Cfg::new(&function);
    let mut defined_in = SecondaryMap::<Value, Option<Block>>::new();
    for (block, data) in function.blocks.iter() {
        data.params.iter().chain(&data.insts).for_each(|&value| defined_in[value] = Some(block));
    }
    for found in find_loops(&cfg).iter().rev() {
        let Some(before) = cfg.dominators(found.header).nth(1) else { continue };
        let is_outside =
            |&arg: &Value| defined_in[arg].is_none_or(|home| !found.blocks.contains(&home));
        let Some(&latch) = found.latches.first() else { continue };
        for block in cfg.dominators(latch).take_while(|&block| block != before) {
            let mut insts = std::mem::take(&mut function[block].insts);
            let is_invariant = |value: &mut Value| {
                is_guard(&function, *value) && function[*value].args.iter().all(is_outside)
            };
            let hoisted: Vec<Value> = insts.extract_if(.., is_invariant).collect();
            function[block].insts = insts;
            function[before].insts.extend(hoisted);
        }
    }
    drop_repeated(&mut function, &cfg);
    function
}

fn is_guard(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Machine(Machine::Guard(_)))
}

fn drop_repeated(function: &mut Function, cfg: &Cfg) {
    let mut checked = FxHashMap::default();
    for &block in &cfg.order {
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&value| {
            if !is_guard(function, value) {
                return true;
            }
            let key = (function[value].op.clone(), function[value].args.clone());
            let is_checked = checked.get(&key).is_some_and(|&above| cfg.dominates(above, block));
            if !is_checked {
                checked.insert(key, block);
            }
            !is_checked
        });
        function[block].insts = insts;
    }
}
