//! Wraps one work-item's code in a loop over work-items, and makes each suspension a return.
//!
//! A work-item that stops saves its live values in its frame and the suspension's number as its
//! state. The next call jumps to just after that suspension.

use std::mem::take;

use clscope_ir::{
    BinaryOp, Block, Comparison, Edge, Exit, ExitKind, Function, Machine, Op, Type, Value,
};
use clscope_passes::{Cfg, Editor, Slot, Slots};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Tables;
use super::emit::{Address, element, fixed, frame};
use crate::abi::{FINISHED, field};
use crate::kernel::Kernel;

/// Operations that it is cheaper to repeat than to save.
const MOST_RECOMPUTED: u32 = 8;

struct Stop {
    number: u32,
    before: Block,
    after: Block,
    live: Vec<Value>,
}

/// The function's one parameter is the work-item's local linear id.
pub(super) fn run_items(mut function: Function, kernel: &Kernel, tables: &mut Tables) -> Function {
    let entry = function.entry();
    let mut body = take(&mut function[entry]);
    let item = body.params.remove(0);
    let start = function.blocks.push(body);
    function[entry].exit =
        Exit { kind: ExitKind::Jump, edges: vec![start.into()], ..Exit::default() };
    let (mut function, mut stops) = split_at_suspensions(function);
    let cfg = Cfg::new(&function);
    let (uniform, per_item) =
        if stops.is_empty() { Default::default() } else { hoist(&mut function, &cfg, item) };
    let homes = find_live(&function, &cfg, &mut stops);

    let mut editor = Editor::new(function);
    let mut slots = Slots::default();
    let exchanged = tables.suspensions.iter().map(|step| step.operands.len() as u64).max();
    tables.frame_bytes = tables.exchange + 8 * exchanged.unwrap_or(0);
    let mut saved = FxHashMap::<Value, (Slot, i32)>::default();
    for &value in stops.iter().flat_map(|stop| &stop.live) {
        saved.entry(value).or_insert_with(|| {
            let slot = slots.add_like(&mut editor, value);
            editor.block = homes[value].expect("a live value has a home");
            slots.set(&editor, slot, value);
            tables.frame_bytes += 8;
            (slot, tables.frame_bytes as i32 - 8)
        });
    }
    tables.frame_bytes = tables.frame_bytes.next_multiple_of(kernel.objects.private_align);
    for &block in cfg.order.iter().filter(|_| !saved.is_empty()) {
        editor.block = block;
        slots.redirect_uses(&mut editor, |_, _, value| Some(saved.get(&value)?.0));
    }

    let [header, next, end] = [(); 3].map(|()| editor.new_block());
    editor.block = entry;
    editor.function[entry].insts = uniform;
    let context = editor.emit(Op::Machine(Machine::Context), &[], Type::I64);
    let first = fixed(&mut editor, context, field!(Context.first_item));
    editor.jump(header, &[first]);

    editor.block = header;
    (editor.function[header].params, editor.function[header].insts) = (vec![item], per_item);
    let frame = frame(&mut editor, kernel, context, item);
    let states = fixed(&mut editor, context, field!(Context.states));
    let state = Address(element(&mut editor, states, item, 4), 0);
    let resume = fixed(&mut editor, context, field!(Context.resume));
    let stop_at = |editor: &mut Editor, number: u32| {
        if kernel.waiting.suspends {
            state.store_constant(editor, Type::I32, number.into());
        }
        editor.jump(next, &[]);
    };
    for &block in &cfg.order {
        if editor.function[block].exit.kind == ExitKind::Return {
            editor.block = block;
            stop_at(&mut editor, FINISHED);
        }
    }
    let resumed: FxHashSet<Block> = stops.iter().map(|stop| stop.after).collect();
    let mut edges: Vec<Edge> = Vec::new();
    for stop in &stops {
        editor.block = stop.before;
        let since_resume = blocks_since_resume(&cfg, stop.before, &resumed);
        for value in stop
            .live
            .iter()
            .filter(|&&it| homes[it].is_some_and(|home| since_resume.contains(&home)))
        {
            let held = slots.get(&mut editor, saved[value].0);
            Address(frame, saved[value].1).store(&mut editor, held);
        }
        stop_at(&mut editor, stop.number);

        editor.block = editor.new_block();
        edges.push(editor.block.into());
        for &value in &stop.live {
            let ty = editor.ty(value);
            let restored = Address(frame, saved[&value].1).load(&mut editor, ty);
            slots.set(&editor, saved[&value].0, restored);
        }
        editor.jump(stop.after, &[]);
    }
    editor.block = header;
    edges.push(start.into());
    match stops.iter().map(|stop| stop.number.into()).collect::<Vec<u64>>() {
        cases if cases.is_empty() => editor.jump(start, &[]),
        cases => editor.exit(ExitKind::Switch(cases), &[resume], edges),
    }

    editor.block = next;
    let following = editor.binary_with(BinaryOp::Add, item, 1);
    let last = fixed(&mut editor, context, field!(Context.end_item));
    let more = editor.compare(Comparison::ULt, following, last);
    editor.branch(more, Edge { block: header, args: vec![following] }, end);
    editor.block = end;
    editor.exit(ExitKind::Return, &[], Vec::new());

    slots.resolve(editor.finish())
}

fn split_at_suspensions(function: Function) -> (Function, Vec<Stop>) {
    let mut stops = Vec::new();
    let function = Editor::rewrite(function, |editor, _, inst| {
        let Op::Machine(Machine::Suspend(number)) = inst.op else { return false };
        let (before, after) = (editor.block, editor.new_block());
        stops.push(Stop { number, before, after, live: Vec::new() });
        editor.jump(after, &[]);
        editor.block = after;
        true
    });
    (function, stops)
}

/// Takes out what need not be saved: values that the whole group shares, and those that are
/// quickly made from the work-item's id. The code generator moves them back to their uses.
fn hoist(function: &mut Function, cfg: &Cfg, item: Value) -> (Vec<Value>, Vec<Value>) {
    let mut costs = SecondaryMap::<Value, Option<u32>>::new();
    costs[item] = Some(1);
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
            let stays_put =
                matches!(inst.op, Op::Native(_) | Op::Binary(SDiv | UDiv | SRem | URem));
            match total {
                Some(0) => uniform.push(value),
                Some(..MOST_RECOMPUTED) if !stays_put => per_item.push(value),
                _ => return true,
            }
            costs[value] = total.map(|total| total + total.min(1));
            false
        });
        function[block].insts = insts;
    }
    (uniform, per_item)
}

/// Lists the values that are live across each stop. Returns the block that defines each value.
fn find_live(
    function: &Function,
    cfg: &Cfg,
    stops: &mut [Stop],
) -> SecondaryMap<Value, Option<Block>> {
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    let mut uses = Vec::new();
    for &block in cfg.order.iter().filter(|_| !stops.is_empty()) {
        let data = &function[block];
        data.params.iter().chain(&data.insts).for_each(|&value| homes[value] = Some(block));
        let operands = data.insts.iter().flat_map(|&value| function[value].args.iter().copied());
        let foreign = |&value: &Value| homes[value].is_some_and(|home| home != block);
        uses.extend(
            operands.chain(data.exit.operands()).filter(foreign).map(|value| (value, block)),
        );
    }
    uses.sort_unstable();
    let resumes: FxHashMap<Block, usize> =
        stops.iter().enumerate().map(|(index, it)| (it.after, index)).collect();
    let mut visited = SecondaryMap::<Block, Option<Value>>::new();
    for (value, block) in uses {
        let mut pending = vec![block];
        while let Some(block) = pending.pop() {
            if Some(block) != homes[value] && visited[block].replace(value) != Some(value) {
                resumes.get(&block).into_iter().for_each(|&index| stops[index].live.push(value));
                pending.extend(&cfg.predecessors[block]);
            }
        }
    }
    homes
}

/// The blocks that may have run since the work-item last resumed. A value made elsewhere is in
/// the frame already.
fn blocks_since_resume(cfg: &Cfg, stop: Block, resumed: &FxHashSet<Block>) -> FxHashSet<Block> {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![stop]);
    while let Some(block) = pending.pop() {
        if seen.insert(block) && !resumed.contains(&block) {
            pending.extend(&cfg.predecessors[block]);
        }
    }
    seen
}
