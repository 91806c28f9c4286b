//! Wraps one work-item's code in a loop over work-items, and turns each suspension into a return.
//!
//! A work-item that suspends saves its live values, and stores the suspension's number as its
//! state. The next call jumps to just after that suspension.

use std::mem::take;

use clscope_abi::{FINISHED, LANES, field};
use clscope_analysis::Kernel;
use clscope_ir::{
    BinaryOp, Block, Builder, Comparison, Edge, Exit, ExitKind, Function, Machine, Op, Type, Value,
};
use clscope_passes::{Cfg, Editor, Slot, Slots};
use clscope_plan::Plan;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::{Address, element, fixed};
use crate::tables::Tables;

/// A value that takes fewer operations than this is recomputed after a suspension, and not saved.
const MAX_RECOMPUTED: u32 = 8;

/// Each column of saved values has an odd number of cache lines, so columns use different sets.
const CACHE_LINE: u64 = 64;

/// Whether the code runs work-items one by one, or a pack at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Width {
    Scalar,
    Pack,
}

impl Width {
    /// How many work-items run at once.
    pub fn items(self) -> u64 {
        if self == Width::Pack { LANES as u64 } else { 1 }
    }
}

/// The array in which a group's work-items save one value, indexed by work-item.
#[derive(Clone, Copy)]
struct Column {
    slot: Slot,
    offset: i32,
    ty: Type,
}

impl Column {
    fn address(self, b: &mut Builder, context: Value, item: Value) -> Value {
        let saved = fixed(b, context, field!(Context.saved));
        element(b, saved, item, self.ty.bytes())
    }

    fn stored_type(self) -> Type {
        if self.ty == Type::Bool { Type::I8 } else { self.ty }
    }
}

struct SuspensionPoint {
    number: u32,
    before: Block,
    after: Block,
    live: Vec<Value>,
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
    let (mut function, mut stops) = split_at_suspensions(function);
    let cfg = Cfg::new(&function);
    let (uniform, per_item) =
        if stops.is_empty() { Default::default() } else { hoist(&mut function, &cfg, &params) };
    let defined_in = find_live(&function, &cfg, &mut stops);

    let mut editor = Editor::new(function);
    let mut slots = Slots::default();
    let exchanged = tables.suspensions.iter().map(|step| step.operands.len() as u64).max();
    tables.frame_bytes = (tables.exchange + 8 * exchanged.unwrap_or(0))
        .next_multiple_of(kernel.objects.private_align);
    let mut saved = FxHashMap::<Value, Column>::default();
    for &value in stops.iter().flat_map(|stop| &stop.live) {
        saved.entry(value).or_insert_with(|| {
            let slot = slots.add_like(&mut editor, value);
            editor.block = defined_in[value].expect("a live value has a home");
            slots.set(&editor, slot, value);
            let column = Column { slot, offset: tables.saved_bytes as i32, ty: editor.ty(value) };
            let lines = (plan.most_items() * column.ty.bytes()).div_ceil(CACHE_LINE);
            tables.saved_bytes += (lines | 1) * CACHE_LINE;
            column
        });
    }
    for &block in cfg.order.iter().filter(|_| !saved.is_empty()) {
        editor.block = block;
        slots.redirect_uses(&mut editor, |_, _, value| Some(saved.get(&value)?.slot));
    }

    let [header, next, end] = [(); 3].map(|()| editor.new_block());
    editor.block = entry;
    editor.function[entry].insts = uniform;
    let context = editor.emit(Op::Machine(Machine::Context), &[], Type::I64);
    let first = fixed(&mut editor, context, field!(Context.first_item));
    editor.jump(header, &[first]);

    editor.block = header;
    let current = editor.function.add_param(header, Type::I64);
    let is_packed = width == Width::Pack;
    let strided = |b: &mut Builder, first: Value, step: u64| {
        let step = if is_packed { step as i64 } else { 0 };
        b.emit(Op::Machine(Machine::Strided(step)), &[first], Type::I64)
    };
    let item = strided(&mut editor, current, 1);
    let frames = fixed(&mut editor, context, field!(Context.frames));
    // Work-items that never suspend all reuse the first frame, or one frame for each lane of a
    // pack.
    let frame = match kernel.sync.suspends {
        true => element(&mut editor, frames, item, tables.frame_bytes),
        false => strided(&mut editor, frames, tables.frame_bytes),
    };
    params.into_iter().zip([item, frame]).for_each(|(param, value)| editor.replace(param, value));
    editor.function[header].insts.extend(per_item);
    let states = fixed(&mut editor, context, field!(Context.states));
    let state = Address(element(&mut editor, states, item, 4), 0);
    let resume = fixed(&mut editor, context, field!(Context.resume));
    let stop_at = |editor: &mut Editor, number: u32| {
        if kernel.sync.suspends {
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
            .filter(|&&it| defined_in[it].is_some_and(|home| since_resume.contains(&home)))
        {
            let column = saved[value];
            let held = slots.get(&mut editor, column.slot);
            let held = editor.reinterpret(held, column.stored_type());
            let address = column.address(&mut editor, context, item);
            editor.effect(Op::Machine(Machine::Save(column.offset)), &[address, held]);
        }
        stop_at(&mut editor, stop.number);

        editor.block = editor.new_block();
        edges.push(editor.block.into());
        for column in stop.live.iter().map(|value| saved[value]) {
            let address = column.address(&mut editor, context, item);
            let restore = Op::Machine(Machine::Restore(column.offset));
            let restored = editor.emit(restore, &[address], column.stored_type());
            let restored = editor.reinterpret(restored, column.ty);
            slots.set(&editor, column.slot, restored);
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
    let following = editor.binary_with(BinaryOp::Add, current, width.items());
    if is_packed {
        editor.effect(Op::Machine(Machine::Commit), &[following]);
    }
    let last = fixed(&mut editor, context, field!(Context.end_item));
    let more = editor.compare(Comparison::ULt, following, last);
    editor.branch(more, Edge { block: header, args: vec![following] }, end);
    editor.block = end;
    editor.exit(ExitKind::Return, &[], Vec::new());

    slots.resolve(editor.finish())
}

fn split_at_suspensions(function: Function) -> (Function, Vec<SuspensionPoint>) {
    let mut stops = Vec::new();
    let function = Editor::rewrite(function, |editor, _, inst| {
        let Op::Machine(Machine::Suspend(number)) = inst.op else { return false };
        let (before, after) = (editor.block, editor.new_block());
        stops.push(SuspensionPoint { number, before, after, live: Vec::new() });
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

/// Lists the values that are live across each suspension. Returns each value's defining block.
fn find_live(
    function: &Function,
    cfg: &Cfg,
    stops: &mut [SuspensionPoint],
) -> SecondaryMap<Value, Option<Block>> {
    let mut defined_in = SecondaryMap::<Value, Option<Block>>::new();
    let mut uses = Vec::new();
    for &block in cfg.order.iter().filter(|_| !stops.is_empty()) {
        let data = &function[block];
        data.params.iter().chain(&data.insts).for_each(|&value| defined_in[value] = Some(block));
        let operands = data.insts.iter().flat_map(|&value| function[value].args.iter().copied());
        let foreign = |&value: &Value| defined_in[value].is_some_and(|home| home != block);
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
            if Some(block) != defined_in[value] && visited[block].replace(value) != Some(value) {
                resumes.get(&block).into_iter().for_each(|&index| stops[index].live.push(value));
                pending.extend(&cfg.predecessors[block]);
            }
        }
    }
    defined_in
}

/// The blocks that may have run since the work-item last resumed. A value that is defined in any
/// other block has been saved already.
fn blocks_since_resume(cfg: &Cfg, stop: Block, resumed: &FxHashSet<Block>) -> FxHashSet<Block> {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![stop]);
    while let Some(block) = pending.pop() {
        if seen.insert(block) && !resumed.contains(&block) {
            pending.extend(&cfg.predecessors[block]);
        }
    }
    seen
}
