//! Dead code elimination: removes unused instructions that have no effect, and unused block
//! parameters.

use clscope_ir::{Block, Function, Op, OpKind, Value};
use cranelift_entity::SecondaryMap;

use crate::params::incoming;

/// Whether an operation is needed even if nothing uses its result.
fn must_run(op: &Op) -> bool {
    match op.kind() {
        OpKind::Effect | OpKind::Rendezvous | OpKind::DebugInfo => true,
        OpKind::Pure | OpKind::Param | OpKind::RawLoad => false,
    }
}

pub fn remove_dead(function: &mut Function) {
    let incoming = incoming(function);
    let effects = function.insts().filter(|(_, inst)| must_run(&inst.op)).map(|(value, _)| value);
    let tested = function.blocks.values().flat_map(|block| block.exit.args.iter().copied());
    let mut pending: Vec<Value> = effects.chain(tested).collect();
    pending.extend(&function[function.entry()].params);
    let mut live = SecondaryMap::<Value, bool>::new();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut live[value], true) {
            pending.extend(function[value].args.iter().chain(&incoming[value]));
        }
    }
    let kept: SecondaryMap<Block, Vec<bool>> = function
        .blocks
        .iter()
        .map(|(block, data)| (block, data.params.iter().map(|&param| live[param]).collect()))
        .collect();
    for block in function.blocks.values_mut() {
        block.insts.retain(|&value| live[value]);
        block.params.retain(|&param| live[param]);
        for edge in &mut block.exit.edges {
            let mut keep = kept[edge.block].iter();
            edge.args.retain(|_| keep.next() == Some(&true));
        }
    }
}
