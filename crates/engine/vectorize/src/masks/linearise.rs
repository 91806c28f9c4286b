//! Rewrites a function to follow its schedule: lanes that wait are masked off, and block arguments
//! are blended where lanes meet. No block runs with an empty mask.

use clscope_ir::{
    BinaryOp, Block, Builder, Comparison, Edge, Exit, ExitKind, Function, Machine, Op, Type, Value,
};
use clscope_passes::{Cfg, Editor, Slot, Slots};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::schedule::{Schedule, abandons, targets};
use super::{defining_blocks, operands};
use crate::guards::guard;

/// What the lanes that wait at a block have brought with them.
#[derive(Clone)]
struct Arrivals {
    mask: Slot,
    args: Vec<Slot>,
    /// Where the pack goes if it doesn't know whether any lane has arrived.
    test: Block,
}

struct Lineariser<'a> {
    /// The function as it was. Its blocks and values keep their numbers.
    old: &'a Function,
    schedule: &'a Schedule,
    editor: Editor,
    slots: Slots,
    arrivals: FxHashMap<Block, Arrivals>,
    unset: Unset,
    /// The values that are computed from nothing but the context.
    invariant: FxHashSet<Value>,
}

/// For each type, the value of a lane that no work-item will look at.
#[derive(Default)]
struct Unset(FxHashMap<Type, Value>);

impl Unset {
    fn of(&mut self, b: &mut Builder, ty: Type) -> Value {
        *self.0.entry(ty).or_insert_with(|| b.undef(ty))
    }
}

pub(super) fn linearise(old: &Function, schedule: &Schedule) -> Function {
    let (slots, arrivals, unset, invariant) = Default::default();
    let editor = Editor::new(old.clone());
    let mut it = Lineariser { old, schedule, editor, slots, arrivals, unset, invariant };
    schedule.order.iter().for_each(|&block| it.declare(block));
    schedule.order.iter().for_each(|&block| it.block(block));
    let function = it.slots.resolve(it.editor.finish());
    restore_dominance(function, it.unset).validated("linearise")
}

impl Lineariser<'_> {
    fn declare(&mut self, block: Block) {
        let none = self.editor.boolean(false);
        let params = std::mem::take(&mut self.editor.function[block].params);
        let slot =
            |param: Value| self.slots.add(self.unset.of(&mut self.editor, self.old[param].ty));
        let args = params.into_iter().map(slot).collect();
        let test = if self.schedule.is_tested(block) { self.editor.new_block() } else { block };
        self.arrivals.insert(block, Arrivals { mask: self.slots.add(none), args, test });
    }

    /// Takes a block's mask and arguments. Clearing their slots ends their live ranges.
    fn take_arrivals(&mut self, block: Block) -> (Value, Vec<Value>) {
        let Lineariser { editor, slots, unset, arrivals, .. } = self;
        let (mask, none) = (slots.get(editor, arrivals[&block].mask), editor.boolean(false));
        slots.set(editor, arrivals[&block].mask, none);
        let take = |&slot: &Slot| {
            let held = slots.get(editor, slot);
            let ty = editor.ty(held);
            let cleared = unset.of(editor, ty);
            slots.set(editor, slot, cleared);
            held
        };
        (mask, arrivals[&block].args.iter().map(take).collect())
    }

    fn block(&mut self, block: Block) {
        if self.schedule.is_tested(block) {
            self.skip_if_empty(block);
        }
        let (insts, exit) = self.editor.open(block);
        let (arrived, args) = self.take_arrivals(block);
        let params = self.old[block].params.iter();
        params.zip(args).for_each(|(&param, arg)| self.editor.replace(param, arg));
        let mask = (!self.schedule.is_converged(block)).then_some(arrived);
        insts.into_iter().for_each(|value| self.inst(value, mask));
        let mask = mask.unwrap_or_else(|| self.editor.boolean(true));
        match self.schedule.diverges[block] {
            true => self.part(block, &exit, mask),
            false => self.leave_together(block, exit, mask),
        }
    }

    fn skip_if_empty(&mut self, block: Block) {
        self.editor.block = self.arrivals[&block].test;
        let mask = self.slots.get(&mut self.editor, self.arrivals[&block].mask);
        let lanes = self.editor.emit(Op::Machine(Machine::Ballot), &[mask], Type::I32);
        let (any, skip) =
            (self.editor.compare_with(Comparison::Ne, lanes, 0), self.editor.new_block());
        self.editor.branch(any, block, skip);
        self.editor.block = skip;
        self.take_arrivals(block);
        self.go_on(block, &[]);
    }

    fn go_on(&mut self, block: Block, targets: &[Block]) {
        if let Some(next) = self.schedule.next(block, targets) {
            self.editor.jump(self.arrivals[&next].test, &[]);
        }
    }

    fn inst(&mut self, value: Value, mask: Option<Value>) {
        let inst = &mut self.editor.function[value];
        let is_known = |arg: &Value| self.old[*arg].op.is_literal() || self.invariant.contains(arg);
        if inst.op.is_pure() && inst.args.iter().all(is_known) {
            self.invariant.insert(value);
        } else if let Op::Machine(Machine::Fixed(offset)) = inst.op {
            // The address may now be unset, in some lanes or on some paths.
            inst.op = Op::Machine(Machine::Load(offset));
        }
        if matches!(inst.op, Op::Machine(op) if op.mask_position().is_some()) {
            inst.args.extend(mask);
        }
        self.editor.keep(value);
    }

    /// Makes the lanes in `mask` wait at the target of one of the block's edges.
    fn arrive(&mut self, block: Block, index: usize, mask: Value) {
        let Lineariser { editor, slots, .. } = self;
        let edge = &self.old[block].exit.edges[index];
        let (arrivals, merges) =
            (&self.arrivals[&edge.block], self.schedule.merges(self.old, block, index));
        for (&slot, &arg) in arrivals.args.iter().zip(&edge.args) {
            let mut arg = editor.current(arg);
            if merges {
                let earlier = slots.get(editor, slot);
                arg = editor.select(mask, arg, earlier);
            }
            slots.set(editor, slot, arg);
        }
        let earlier = if merges { slots.get(editor, arrivals.mask) } else { editor.boolean(false) };
        let all = editor.binary(BinaryOp::Or, mask, earlier);
        slots.set(editor, arrivals.mask, all);
    }

    fn leave_together(&mut self, block: Block, mut exit: Exit, mask: Value) {
        for (index, edge) in exit.edges.iter_mut().enumerate() {
            let (target, landing) = (edge.block, self.editor.new_block());
            (*edge, self.editor.block) = (Edge::from(landing), landing);
            if abandons(self.old, target) {
                continue;
            }
            self.arrive(block, index, mask);
            match self.schedule.next(block, &[target]) == Some(target) {
                true => self.editor.jump(target, &[]),
                false => self.go_on(block, &[target]),
            }
        }
        self.editor.block = block;
        self.editor.close(exit);
    }

    fn part(&mut self, block: Block, exit: &Exit, mask: Value) {
        let (b, tested) = (&mut *self.editor, exit.args[0]);
        let mut conditions = match &exit.kind {
            ExitKind::Switch(cases) => {
                cases.iter().map(|&case| b.compare_with(Comparison::Eq, tested, case)).collect()
            }
            _ => vec![tested],
        };
        let none = b.boolean(false);
        let any = conditions.iter().fold(none, |any, &it| b.binary(BinaryOp::Or, any, it));
        conditions.push(b.not(any));
        for (index, condition) in conditions.into_iter().enumerate() {
            let taken = self.editor.binary(BinaryOp::And, mask, condition);
            match abandons(self.old, exit.edges[index].block) {
                true => guard(&mut self.editor, Comparison::Eq, taken, none),
                false => self.arrive(block, index, taken),
            }
        }
        self.go_on(block, &targets(self.old, block));
    }
}

/// A pack may now reach a use by a path that skips the definition, though no lane does.
fn restore_dominance(function: Function, mut unset: Unset) -> Function {
    let cfg = Cfg::new(&function);
    let (homes, mut b) = (defining_blocks(&function, &cfg), Builder::new(function));
    let skipped = |value: Value, user: Block| homes[value].filter(|&it| !cfg.dominates(it, user));
    let (mut slots, mut held) = (Slots::default(), SecondaryMap::<Value, Option<Slot>>::new());
    for &block in &cfg.order {
        for value in operands(&b.function, block) {
            if let (Some(home), None) = (skipped(value, block), held[value]) {
                let ty = b.ty(value);
                let slot = slots.add(unset.of(&mut b, ty));
                (b.block, held[value]) = (home, Some(slot));
                slots.set(&b, slot, value);
            }
        }
        b.block = block;
        slots.redirect_uses(&mut b, |_, _, value| skipped(value, block).and(held[value]));
    }
    slots.resolve(b.function)
}
