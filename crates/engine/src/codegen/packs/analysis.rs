//! Which values differ between lanes, and which stores may have to be undone.

use clscope_ir::{Block, ExitKind, Function, Machine, Op, Value};
use clscope_passes::{Cfg, incoming};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

pub(super) fn varying(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let (incoming, mut varies) = (incoming(function), SecondaryMap::<Value, bool>::new());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let blocks = cfg.order.iter().map(|&block| &function[block]);
        for &value in blocks.flat_map(|data| data.params.iter().chain(&data.insts)) {
            let found = match function[value].op {
                Op::Machine(Machine::Spread(_)) => true,
                Op::Machine(Machine::Agreed) => false,
                _ => function[value].args.iter().chain(&incoming[value]).any(|&it| varies[it]),
            };
            changed |= std::mem::replace(&mut varies[value], found) != found;
        }
    }
    varies
}

pub(super) fn undoable_stores(function: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    // Whether a pack that starts the block may be abandoned before it is done.
    let mut at_risk = SecondaryMap::<Block, bool>::new();
    let (mut stores, mut changed) = (FxHashSet::default(), true);
    while std::mem::take(&mut changed) {
        for &block in cfg.order.iter().rev() {
            let mut risk = function[block].exit.kind == ExitKind::Unreachable
                || function.successors(block).any(|next| at_risk[next]);
            for &value in function[block].insts.iter().rev() {
                match function[value].op {
                    Op::Machine(Machine::Commit) => risk = false,
                    Op::Machine(Machine::Require(_) | Machine::Agreed) => risk = true,
                    Op::Machine(Machine::Store(_) | Machine::Save(_)) if risk => {
                        stores.insert(value);
                    }
                    _ => {}
                }
            }
            changed |= std::mem::replace(&mut at_risk[block], risk) != risk;
        }
    }
    stores
}
