//! Wraps one work-item's code in a loop over work-items, and turns each suspension into a return.
//!
//! A work-item that suspends saves its live values, and stores the suspension's number as its
//! state. The next call jumps to just after that suspension.

use std::mem::take;

use clscope_abi::{FINISHED, field};
use clscope_analysis::Kernel;
use clscope_ir::{
    BinaryOp, Block, Builder, Comparison, Edge, Exit, ExitKind, Function, Machine, Op, Type, Value,
};
use clscope_passes::{Cfg, Editor};
use clscope_plan::Plan;
use cranelift_entity::SecondaryMap;

use crate::address::{Address, element, fixed};
use crate::saves::{Saves, SuspensionPoint};
use crate::tables::Tables;

/// A value that takes fewer operations than this is recomputed after a suspension, and not saved.
const MAX_RECOMPUTED: u32 = 8;

/// Whether the code runs work-items one by one, or a pack at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Width {
    Scalar,
    Pack(usize),
}

impl Width {
    /// How many work-items run at once.
    pub fn items(self) -> u64 {
        if let Width::Pack(lanes) = self { lanes as u64 } else { 1 }
    }
}

/// Builds the loop over work-items. The parameters of `function` must be the work-item's local
/// linear id and the address of its frame.
pub(crate) fn run_items(
    mut function: Function,
    kernel: &Kernel,
    plan: &Plan,
    width: Width,
    tables: &mut Tables,
) -> Function {
    let entry = function.entry();
    let mut body = take(&mut function[entry]);
    let params = take(&mut body.params);
    let start = function.blocks.push(body);
    function[entry].exit =
        Exit { kind: ExitKind::Jump, edges: vec![start.into()], ..Exit::default() };
    let (mut function, stops) = split_at_suspensions(function);
    let cfg = Cfg::new(&function);
    let (uniform, per_item) =
        if stops.is_empty() { Default::default() } else { hoist(&mut function, &cfg, &params) };
    let exchanged = tables.suspensions.iter().map(|step| step.operands.len() as u64).max();
    tables.frame_bytes = (tables.exchange + 8 * exchanged.unwrap_or(0))
        .next_multiple_of(kernel.objects.private_align);

    let mut editor = Editor::new(function);
    let [header, dispatch, next, end] = [(); 4].map(|()| editor.new_block());
    editor.block = entry;
    editor.function[entry].insts = uniform;
    let context = editor.emit(Op::Machine(Machine::Context), &[], Type::I64);
    let first = fixed(&mut editor, context, field!(Context.first_item));
    editor.jump(header, &[first]);

    editor.block = header;
    let current = editor.function.add_param(header, Type::I64);
    let is_packed = width != Width::Scalar;
    let strided = |b: &mut Builder, first: Value, step: u64| {
        let step = if is_packed { step as i64 } else { 0 };
        b.emit(Op::Machine(Machine::Strided(step)), &[first], Type::I64)
    };
    let item = strided(&mut editor, current, 1);
    let frames = fixed(&mut editor, context, field!(Context.frames));
    // Work-items that never suspend all reuse the first frame, or one frame for each lane of a
    // pack.
    let frame = match plan.suspends {
        true => element(&mut editor, frames, item, tables.frame_bytes),
        false => strided(&mut editor, frames, tables.frame_bytes),
    };
    params.into_iter().zip([item, frame]).for_each(|(param, value)| editor.replace(param, value));
    editor.function[header].insts.extend(per_item);
    let states = fixed(&mut editor, context, field!(Context.states));
    let state = Address(element(&mut editor, states, item, 4), 0);
    let resume = fixed(&mut editor, context, field!(Context.resume));
    editor.jump(dispatch, &[]);

    let (slots, resumes) = Saves { context, item, plan, tables }.emit(&mut editor, &cfg, &stops);
    editor.block = dispatch;
    let edges = resumes.into_iter().chain([start]).map(Edge::from).collect();
    match stops.iter().map(|stop| stop.number.into()).collect::<Vec<u64>>() {
        cases if cases.is_empty() => editor.jump(start, &[]),
        cases => editor.exit(ExitKind::Switch(cases), &[resume], edges),
    }
    let is_last = |&block: &Block| editor.function[block].exit.kind == ExitKind::Return;
    let ends: Vec<_> = cfg.order.iter().copied().filter(is_last).map(|it| (it, FINISHED)).collect();
    // No saved value lives round the loop, so the loop is closed only once they are in SSA form.
    for stop in &stops {
        editor.block = stop.before;
        editor.exit(ExitKind::Return, &[], Vec::new());
    }
    let mut b = Builder::new(slots.resolve(editor.finish()));
    for (block, number) in ends.into_iter().chain(stops.iter().map(|it| (it.before, it.number))) {
        b.block = block;
        let number = b.constant(Type::I32, number.into());
        if plan.suspends && !is_packed {
            state.store(&mut b, number);
        }
        b.jump(next, &[number][..is_packed.into()]);
    }
    if !is_packed && !stops.is_empty() {
        b.block = header;
        let (own, wanted) = (state.load(&mut b, Type::I32), b.resize(resume, Type::I32, false));
        let is_active = b.compare(Comparison::Eq, own, wanted);
        b.branch(is_active, dispatch, next);
    }

    b.block = next;
    let following = b.binary_with(BinaryOp::Add, current, width.items());
    if is_packed {
        let stopped_at = b.function.add_param(next, Type::I32);
        if plan.suspends {
            // Lanes that stop at different places may have diverged, and then no proof holds.
            let stopped_at = b.emit(Op::Machine(Machine::Uniform), &[stopped_at], Type::I32);
            state.store(&mut b, stopped_at);
        }
        b.effect(Op::Machine(Machine::Commit), &[following]);
    }
    let last = fixed(&mut b, context, field!(Context.end_item));
    let more = b.compare(Comparison::ULt, following, last);
    b.branch(more, Edge { block: header, args: vec![following] }, end);
    b.block = end;
    b.exit(ExitKind::Return, &[], Vec::new());
    b.function
}

fn split_at_suspensions(function: Function) -> (Function, Vec<SuspensionPoint>) {
    let mut stops = Vec::new();
    let function = Editor::rewrite(function, |editor, _, inst| {
        let Op::Machine(Machine::Suspend(number)) = inst.op else { return false };
        let (before, after) = (editor.block, editor.new_block());
        stops.push(SuspensionPoint { number, before, after });
        editor.jump(after, &[]);
        editor.block = after;
        true
    });
    (function, stops)
}

/// Removes and returns the instructions whose values need no saving: those that are uniform across
/// the group, and those that are cheap to recompute from the work-item's id. Code motion later
/// sinks them back to their uses.
fn hoist(function: &mut Function, cfg: &Cfg, params: &[Value]) -> (Vec<Value>, Vec<Value>) {
    let mut costs = SecondaryMap::<Value, Option<u32>>::new();
    params.iter().for_each(|&param| costs[param] = Some(1));
    let (mut uniform, mut per_item) = (Vec::new(), Vec::new());
    for &block in &cfg.order {
        let mut insts = take(&mut function[block].insts);
        insts.retain(|&value| {
            let inst = &function[value];
            let cost =
                |&arg: &Value| if function.constant(arg).is_some() { Some(0) } else { costs[arg] };
            let total =
                inst.args.iter().map(cost).sum::<Option<u32>>().filter(|_| inst.op.is_pure());
            use BinaryOp::{SDiv, SRem, UDiv, URem};
            let is_costly =
                matches!(inst.op, Op::Native(_) | Op::Binary(SDiv | UDiv | SRem | URem));
            match total {
                Some(0) => uniform.push(value),
                Some(..MAX_RECOMPUTED) if !is_costly => per_item.push(value),
                _ => return true,
            }
            costs[value] = total.map(|total| total + total.min(1));
            false
        });
        function[block].insts = insts;
    }
    (uniform, per_item)
}
