//! Finds block parameters that can be removed: those that always hold the same value, and those
//! that are only branched on.

use clscope_ir::{Edge, ExitKind, Function, FunctionId, Op, Value};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::Cfg;

/// A bound on the fixed-point iteration, enough for any hand-written nest of loops.
const MAX_ROUNDS: usize = 64;

/// For each block parameter, the values that the incoming edges pass. In a linked kernel, also the
/// arguments for each routine's parameters, and the returned values for each result of a call.
pub fn incoming(function: &Function) -> SecondaryMap<Value, SmallVec<[Value; 2]>> {
    let mut incoming = SecondaryMap::<Value, SmallVec<[Value; 2]>>::new();
    for edge in function.blocks.values().flat_map(|block| &block.exit.edges) {
        for (&param, &arg) in function[edge.block].params.iter().zip(&edge.args) {
            incoming[param].push(arg);
        }
    }
    if !function.routines.is_empty() {
        add_calls(function, &mut incoming);
    }
    incoming
}

fn add_calls(function: &Function, incoming: &mut SecondaryMap<Value, SmallVec<[Value; 2]>>) {
    let mut returns = SecondaryMap::<FunctionId, Vec<&[Value]>>::new();
    for (block, data) in function.blocks.iter().filter(|(_, it)| it.exit.kind == ExitKind::Return) {
        function.routine_of(block).into_iter().for_each(|id| returns[id].push(&data.exit.args));
    }
    for (value, inst) in function.insts() {
        if let Op::Call(callee) = inst.op {
            let params = &function[function.routines[callee]].params;
            params.iter().zip(&inst.args).for_each(|(&param, &arg)| incoming[param].push(arg));
        } else if let Op::Part(index) = inst.op
            && let Op::Call(callee) = function[inst.args[0]].op
        {
            incoming[value].extend(returns[callee].iter().map(|results| results[index as usize]));
        }
    }
}

/// The parameters that always hold one other value, each with that value.
pub fn redundant(function: &Function, cfg: &Cfg) -> Vec<(Value, Value)> {
    let incoming = incoming(function);
    let params = || cfg.order[1..].iter().flat_map(|&block| &function[block].params).copied();
    // The analysis is optimistic: a value from a back edge is ignored until it is known.
    let mut same = SecondaryMap::<Value, Option<Value>>::new();
    function[function.entry()].params.iter().for_each(|&param| same[param] = Some(param));
    for _ in 0..MAX_ROUNDS {
        let mut changed = false;
        for param in params() {
            let known =
                |&arg: &Value| if function[arg].op == Op::Param { same[arg] } else { Some(arg) };
            let others = incoming[param].iter().filter_map(known).filter(|&arg| arg != param);
            let found = others.reduce(|a, b| if a == b { a } else { param }).or(Some(param));
            changed |= std::mem::replace(&mut same[param], found) != found;
        }
        if !changed {
            let pair = |param| Some((param, same[param].filter(|&value| value != param)?));
            return params().filter_map(pair).collect();
        }
    }
    Vec::new()
}

/// Jump threading: an edge that passes a constant to a block that only branches on it goes straight
/// to the branch's target. `a && b` compiles to that shape. Returns whether any edge changed.
pub fn thread_jumps(function: &mut Function, cfg: &Cfg) -> bool {
    let mut uses = SecondaryMap::<Value, u32>::new();
    let in_insts = function.insts().flat_map(|(_, inst)| inst.args.iter().copied());
    let in_exits = function.blocks.values().flat_map(|block| block.exit.operands());
    in_insts.chain(in_exits).for_each(|value| uses[value] += 1);
    let shortcut = |function: &Function, edge: &Edge| {
        let target = &function[edge.block];
        let (&[param], &[arg]) = (&target.params[..], &edge.args[..]) else { return None };
        let only_branches = target.insts.is_empty()
            && target.exit.kind == ExitKind::Branch
            && target.exit.args[0] == param
            && uses[param] == 1
            && !cfg.starts_cycle(edge.block);
        let taken = function.constant(arg).filter(|_| only_branches)?;
        target.exit.taken(taken).cloned()
    };
    let mut changed = false;
    for &block in &cfg.order {
        for index in 0..function[block].exit.edges.len() {
            if let Some(edge) = shortcut(function, &function[block].exit.edges[index]) {
                function[block].exit.edges[index] = edge;
                changed = true;
            }
        }
    }
    changed
}
