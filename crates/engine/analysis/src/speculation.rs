//! Defers the race checks of speculative loads.
//!
//! An optimiser may load from a variable before it knows that the value is needed. The source
//! program races only if the value is used, so the load's race check moves to the uses.

use clscope_ir::{Access, BinaryOp, Block, Function, Inst, Module, Op, Space, Type, Value};
use clscope_passes::{Cfg, Editor, incoming};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ordering::Ordering;

/// The most loads whose checks are deferred, since each costs a walk over the function. Further
/// loads are checked where they stand.
const MOST_DEFERRED: usize = 32;

/// Each rendezvous of `function` must be the last instruction of its block.
pub(crate) fn defer_race_checks(mut function: Function, module: &Module) -> Function {
    let candidates: Vec<Value> = function
        .insts()
        .filter(|(_, inst)| matches!(inst.op, Op::Load(Access { volatile: false, .. })))
        .filter(|(_, inst)| is_fixed_address(module, &function, inst.args[0]))
        .map(|(load, _)| load)
        .take(MOST_DEFERRED)
        .collect();
    for load in candidates {
        let derived = derived_from(&function, load);
        if !crosses_ordering(&function, load, &derived) {
            function = check_at_uses(function, load, &derived);
        }
    }
    function
}

/// Whether a pointer is a constant offset into a writable program-scope or local variable. The
/// optimiser speculates only loads that it knows to be in bounds, such as these.
fn is_fixed_address(module: &Module, function: &Function, pointer: Value) -> bool {
    let inst = &function[pointer];
    match inst.op {
        Op::Offset => {
            function.constant(inst.args[1]).is_some()
                && is_fixed_address(module, function, inst.args[0])
        }
        Op::Global(id) => module.globals[id].space != Space::Constant,
        _ => false,
    }
}

/// The load, and the values computed from it through pure operations and block parameters.
fn derived_from(function: &Function, load: Value) -> FxHashSet<Value> {
    let (incoming, order) = (incoming(function), Cfg::new(function).order);
    let mut derived = FxHashSet::from_iter([load]);
    let mut count = 0;
    while std::mem::replace(&mut count, derived.len()) != derived.len() {
        for &value in
            order.iter().flat_map(|&it| function[it].params.iter().chain(&function[it].insts))
        {
            let inst = &function[value];
            let sources = if inst.op.is_pure() { &inst.args[..] } else { &incoming[value] };
            if sources.iter().any(|source| derived.contains(source)) {
                derived.insert(value);
            }
        }
    }
    derived
}

/// Whether a rendezvous, atomic or fence may run between the load and a use. Deferring the check
/// would then change which accesses the load is ordered with.
fn crosses_ordering(function: &Function, load: Value, derived: &FxHashSet<Value>) -> bool {
    let orders = |op: &Op| op.is_rendezvous() || Ordering::of(op).is_some();
    let Some((home, data)) = function.blocks.iter().find(|(_, it)| it.insts.contains(&load)) else {
        return true;
    };
    let after_load = data.insts.iter().position(|&value| value == load).unwrap_or(0) + 1;
    let (mut pending, mut seen) = (vec![(home, after_load, false)], FxHashSet::default());
    while let Some((block, start, mut crossed)) = pending.pop() {
        let data = &function[block];
        let rest = &data.insts[start..];
        let until_reloaded = rest.iter().position(|&value| value == load).unwrap_or(rest.len());
        for inst in rest[..until_reloaded].iter().map(|&value| &function[value]) {
            if crossed && inst.args.iter().any(|arg| derived.contains(arg)) {
                return true;
            }
            crossed |= orders(&inst.op);
        }
        if until_reloaded == rest.len() {
            if crossed && data.exit.operands().any(|operand| derived.contains(&operand)) {
                return true;
            }
            pending.extend(
                function
                    .successors(block)
                    .map(|next| (next, 0, crossed))
                    .filter(|&it| seen.insert(it)),
            );
        }
    }
    false
}

/// Gives each derived value a run-time flag that says whether it depends on the load. Wherever a
/// flagged value has an effect, the load is repeated with its race check.
fn check_at_uses(function: Function, load: Value, derived: &FxHashSet<Value>) -> Function {
    let (order, original) = (Cfg::new(&function).order, function[load].clone());
    let mut editor = Editor::new(function);
    if let Op::Load(access) = &mut editor.function[load].op {
        access.speculative = true;
    }
    let (no, mut flags) =
        (editor.boolean(false), FxHashMap::from_iter([(load, editor.boolean(true))]));
    let mut flagged = FxHashMap::<Block, Vec<usize>>::default();
    for &block in &order {
        for (index, param) in editor.function[block].params.clone().into_iter().enumerate() {
            if derived.contains(&param) {
                flags.insert(param, editor.function.add_param(block, Type::Bool));
                flagged.entry(block).or_default().push(index);
            }
        }
    }
    let any = |editor: &mut Editor, flags: &FxHashMap<Value, Value>, values: &[Value]| {
        let each = values.iter().filter_map(|value| flags.get(value));
        each.fold(no, |any, &flag| editor.binary(BinaryOp::Or, any, flag))
    };
    let place = editor.function[original.args[0]].clone();
    let check_if = |editor: &mut Editor, used: Value| {
        if editor.known(used) != Some(0) {
            let (check, next) = (editor.new_block(), editor.new_block());
            editor.branch(used, check, next);
            (editor.block, editor.loc) = (check, original.loc);
            let pointer = rematerialise(editor, &place);
            editor.effect(original.op.clone(), &[pointer]);
            editor.jump(next, &[]);
            editor.block = next;
        }
    };
    for block in order {
        let (insts, mut exit) = editor.open(block);
        for value in insts {
            let inst = editor.function[value].clone();
            let flag = match (&inst.op, &inst.args[..]) {
                (Op::Select, &[condition, yes, other]) if derived.contains(&value) => {
                    let [tested, yes, other] =
                        [condition, yes, other].map(|it| any(&mut editor, &flags, &[it]));
                    let chosen = editor.select(condition, yes, other);
                    editor.binary(BinaryOp::Or, tested, chosen)
                }
                (_, args) => any(&mut editor, &flags, args),
            };
            if !inst.op.is_pure() {
                check_if(&mut editor, flag);
            } else if derived.contains(&value) {
                flags.insert(value, flag);
            }
            editor.keep(value);
        }
        let tested = any(&mut editor, &flags, &exit.args);
        check_if(&mut editor, tested);
        for edge in &mut exit.edges {
            for &index in flagged.get(&edge.block).into_iter().flatten() {
                edge.args.push(flags.get(&edge.args[index]).copied().unwrap_or(no));
            }
        }
        editor.close(exit);
    }
    editor.finish()
}

/// Computes a fixed address again, since the original pointer may not dominate a use that is
/// reached through a block parameter.
fn rematerialise(editor: &mut Editor, place: &Inst) -> Value {
    let mut args = place.args.clone();
    if let Some(base) = args.first_mut() {
        *base = rematerialise(editor, &editor.function[*base].clone());
    }
    editor.emit(place.op.clone(), &args, Type::Ptr)
}
