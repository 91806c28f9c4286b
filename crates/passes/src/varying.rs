//! In code for a pack of work-items, which values differ between its lanes.

use clscope_ir::{Function, Machine, Op, Value};
use cranelift_entity::SecondaryMap;

use crate::{Cfg, incoming};

pub fn varying(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let (incoming, mut varies) = (incoming(function), SecondaryMap::<Value, bool>::new());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let blocks = cfg.order.iter().map(|&block| &function[block]);
        for &value in blocks.flat_map(|data| data.params.iter().chain(&data.insts)) {
            let found = match function[value].op {
                Op::Machine(Machine::Strided(_)) => true,
                Op::Machine(Machine::Uniform) => false,
                _ => function[value].args.iter().chain(&incoming[value]).any(|&it| varies[it]),
            };
            changed |= std::mem::replace(&mut varies[value], found) != found;
        }
    }
    varies
}
