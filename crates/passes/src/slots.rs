//! SSA construction: a pass reads and writes mutable slots, and [`Slots::resolve`] then turns them
//! into values and block parameters.

use clscope_ir::{Block, Builder, Function, Op, Type, Value};
use cranelift_entity::SecondaryMap;

use crate::{Cfg, Editor};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot(usize);

#[derive(Clone, Copy)]
enum Event {
    /// The value is a placeholder for what the slot holds here.
    Get(Value),
    Set(Value),
}

#[derive(Default)]
pub struct Slots {
    /// What each slot holds before it is set: a constant, or undefined.
    initial: Vec<Value>,
    events: SecondaryMap<Block, Vec<(Slot, Event)>>,
}

impl Slots {
    pub fn add(&mut self, initial: Value) -> Slot {
        self.initial.push(initial);
        Slot(self.initial.len() - 1)
    }

    /// Adds a slot with the type of `value`. The caller must set the slot before reading it.
    pub fn add_like(&mut self, builder: &mut Builder, value: Value) -> Slot {
        self.add(builder.constant(builder.ty(value), 0))
    }

    /// Replaces each operand in the current block by a read of its slot, if `slot_of` gives one.
    pub fn redirect_uses(
        &mut self,
        builder: &mut Builder,
        mut slot_of: impl FnMut(&mut Slots, &mut Builder, Value) -> Option<Slot>,
    ) {
        let block = builder.block;
        let mut redirect = |builder: &mut Builder, operand: &mut Value| {
            if let Some(slot) = slot_of(self, builder, *operand) {
                *operand = self.get(builder, slot);
            }
        };
        for value in builder.function[block].insts.clone() {
            let mut args = std::mem::take(&mut builder.function[value].args);
            args.iter_mut().for_each(|arg| redirect(builder, arg));
            builder.function[value].args = args;
        }
        let mut exit = std::mem::take(&mut builder.function[block].exit);
        exit.operands_mut().for_each(|operand| redirect(builder, operand));
        builder.function[block].exit = exit;
    }

    /// Reads a slot in the current block. Within a block, `get` and `set` must be called in program
    /// order.
    pub fn get(&mut self, builder: &mut Builder, slot: Slot) -> Value {
        let ty: Type = builder.ty(self.initial[slot.0]);
        let placeholder = builder.function.create(Op::Param, &[], ty, builder.loc);
        self.events[builder.block].push((slot, Event::Get(placeholder)));
        placeholder
    }

    pub fn set(&mut self, builder: &Builder, slot: Slot, value: Value) {
        self.events[builder.block].push((slot, Event::Set(value)));
    }

    /// Replaces every read by the value last set, adding block parameters where paths join.
    pub fn resolve(self, function: Function) -> Function {
        let cfg = Cfg::new(&function);
        let merged = self.merge_points(&cfg);
        let mut editor = Editor::new(function);
        let mut current = self.initial.clone();
        let mut undo: Vec<(Slot, Value)> = Vec::new();
        let mut open: Vec<(Block, usize)> = Vec::new();
        for block in cfg.dominator_order() {
            while let Some((_, mark)) = open.pop_if(|(above, _)| !cfg.dominates(*above, block)) {
                undo.drain(mark..).rev().for_each(|(slot, value)| current[slot.0] = value);
            }
            open.push((block, undo.len()));
            for &slot in &merged[block] {
                let ty = editor.ty(self.initial[slot.0]);
                let param = editor.function.add_param(block, ty);
                undo.push((slot, std::mem::replace(&mut current[slot.0], param)));
            }
            for &(slot, event) in &self.events[block] {
                match event {
                    Event::Get(placeholder) => editor.replace(placeholder, current[slot.0]),
                    Event::Set(value) => {
                        let value = editor.current(value);
                        undo.push((slot, std::mem::replace(&mut current[slot.0], value)));
                    }
                }
            }
            for edge in &mut editor.function[block].exit.edges {
                edge.args.extend(merged[edge.block].iter().map(|slot| current[slot.0]));
            }
        }
        editor.finish()
    }

    /// For each block, the slots that may arrive there with different values.
    fn merge_points(&self, cfg: &Cfg) -> SecondaryMap<Block, Vec<Slot>> {
        let mut setters = vec![Vec::new(); self.initial.len()];
        let mut crosses_blocks = vec![false; self.initial.len()];
        for &block in &cfg.order {
            for &(Slot(slot), event) in &self.events[block] {
                match event {
                    _ if setters[slot].last() == Some(&block) => {}
                    Event::Set(_) => setters[slot].push(block),
                    Event::Get(_) => crosses_blocks[slot] = true,
                }
            }
        }
        let frontiers = frontiers(cfg);
        let mut merged = SecondaryMap::<Block, Vec<Slot>>::new();
        for (slot, mut pending) in setters.into_iter().enumerate() {
            while crosses_blocks[slot]
                && let Some(block) = pending.pop()
            {
                for &join in &frontiers[block] {
                    if merged[join].last() != Some(&Slot(slot)) {
                        merged[join].push(Slot(slot));
                        pending.push(join);
                    }
                }
            }
        }
        merged
    }
}

/// The dominance frontier of each block.
fn frontiers(cfg: &Cfg) -> SecondaryMap<Block, Vec<Block>> {
    let mut frontiers = SecondaryMap::<Block, Vec<Block>>::new();
    for &join in &cfg.order {
        for &source in &cfg.predecessors[join] {
            let mut at = Some(source);
            while at != cfg.dominator[join]
                && let Some(block) = at
                && frontiers[block].last() != Some(&join)
            {
                frontiers[block].push(join);
                at = cfg.dominator[block];
            }
        }
    }
    frontiers
}
