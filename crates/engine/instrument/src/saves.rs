//! Keeps a work-item's values in memory while it is suspended.

use clscope_abi::field;
use clscope_ir::{Block, Builder, Function, Machine, Op, Type, Value};
use clscope_passes::{Cfg, Editor, Slot, Slots};
use clscope_plan::Plan;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::{element, fixed};
use crate::tables::Tables;

/// Each column of saved values has an odd number of cache lines, so columns use different sets.
const CACHE_LINE: u64 = 64;
/// A value that is live across more suspensions than this is saved where it is made, and restored
/// in each block that uses it. Otherwise the code would grow with values times suspensions.
const MAX_CROSSED: usize = 24;

/// A suspension, as the edge from `before` to `after`.
pub(crate) struct SuspensionPoint {
    pub number: u32,
    pub before: Block,
    pub after: Block,
}

pub(crate) struct Saves<'a> {
    pub context: Value,
    pub item: Value,
    pub plan: &'a Plan,
    pub tables: &'a mut Tables,
}

/// The array in which a group's work-items save one value, indexed by work-item.
#[derive(Clone, Copy)]
struct Column {
    offset: i32,
    ty: Type,
}

/// A value that is live across a suspension.
struct LiveValue {
    value: Value,
    home: Block,
    /// The indices of those suspensions. None if there are more than [`MAX_CROSSED`].
    crossed: Option<Vec<usize>>,
}

impl Column {
    fn stored_type(self) -> Type {
        if self.ty == Type::Bool { Type::I8 } else { self.ty }
    }
}

impl Saves<'_> {
    /// Emits the saves and restores. Returns the slots that the caller must resolve, and for each
    /// suspension the block at which a work-item resumes.
    pub fn emit(
        mut self,
        editor: &mut Editor,
        cfg: &Cfg,
        stops: &[SuspensionPoint],
    ) -> (Slots, Vec<Block>) {
        let (mut slots, mut restored) = (Slots::default(), vec![Vec::new(); stops.len()]);
        let (mut in_slots, mut in_memory) = (FxHashMap::default(), FxHashMap::default());
        let (mut saved, resumed) = (Vec::new(), stops.iter().map(|stop| stop.after).collect());
        let live =
            if stops.is_empty() { Vec::new() } else { find_live(&editor.function, cfg, stops) };
        for LiveValue { value, home, crossed } in live {
            let column = self.add_column(editor.ty(value));
            editor.block = home;
            let Some(crossed) = crossed else {
                in_memory.insert(value, (column, home));
                self.save(editor, column, value);
                continue;
            };
            let slot = slots.add_like(editor, value);
            slots.set(editor, slot, value);
            in_slots.insert(value, slot);
            for index in crossed {
                restored[index].push((slot, column));
                if may_be_new(cfg, home, stops[index].before, &resumed) {
                    saved.push((stops[index].before, slot, column));
                }
            }
        }
        for &block in cfg.order.iter().filter(|_| !in_slots.is_empty() || !in_memory.is_empty()) {
            editor.block = block;
            self.restore_at_uses(editor, &in_memory);
            slots.redirect_uses(editor, |_, _, value| in_slots.get(&value).copied());
        }
        for (block, slot, column) in saved {
            editor.block = block;
            let held = slots.get(editor, slot);
            self.save(editor, column, held);
        }
        let resume = |(stop, restored): (&SuspensionPoint, Vec<(Slot, Column)>)| {
            editor.block = editor.new_block();
            for (slot, column) in restored {
                let value = self.restore(editor, column);
                slots.set(editor, slot, value);
            }
            editor.jump(stop.after, &[]);
            editor.block
        };
        let resumes = stops.iter().zip(restored).map(resume).collect();
        (slots, resumes)
    }

    fn add_column(&mut self, ty: Type) -> Column {
        let column = Column { offset: self.tables.saved_bytes as i32, ty };
        let lines = (self.plan.most_items() * ty.bytes()).div_ceil(CACHE_LINE);
        self.tables.saved_bytes += (lines | 1) * CACHE_LINE;
        column
    }

    fn address(&self, b: &mut Builder, column: Column) -> Value {
        let saved = fixed(b, self.context, field!(Context.saved));
        element(b, saved, self.item, column.ty.bytes())
    }

    fn save(&self, b: &mut Builder, column: Column, value: Value) {
        let (value, address) =
            (b.reinterpret(value, column.stored_type()), self.address(b, column));
        b.effect(Op::Machine(Machine::Save(column.offset)), &[address, value]);
    }

    fn restore(&self, b: &mut Builder, column: Column) -> Value {
        let (address, restore) = (self.address(b, column), Machine::Restore(column.offset));
        let restored = b.emit(Op::Machine(restore), &[address], column.stored_type());
        b.reinterpret(restored, column.ty)
    }

    /// Restores each of these values before its first use in the current block, unless the block
    /// defines it.
    fn restore_at_uses(&self, b: &mut Builder, in_memory: &FxHashMap<Value, (Column, Block)>) {
        let (block, mut restored) = (b.block, FxHashMap::default());
        let mut replace = |b: &mut Builder, operand: &mut Value| {
            if let Some(&(column, _)) = in_memory.get(operand).filter(|it| it.1 != block) {
                *operand = *restored.entry(*operand).or_insert_with(|| self.restore(b, column));
            }
        };
        for inst in std::mem::take(&mut b.function[block].insts) {
            let mut args = std::mem::take(&mut b.function[inst].args);
            args.iter_mut().for_each(|operand| replace(b, operand));
            b.function[inst].args = args;
            b.function[block].insts.push(inst);
        }
        let mut exit = std::mem::take(&mut b.function[block].exit);
        exit.operands_mut().for_each(|operand| replace(b, operand));
        b.function[block].exit = exit;
    }
}

fn find_live(function: &Function, cfg: &Cfg, stops: &[SuspensionPoint]) -> Vec<LiveValue> {
    let mut defined_in = SecondaryMap::<Value, Option<Block>>::new();
    let mut uses = Vec::new();
    for &block in &cfg.order[1..] {
        let data = &function[block];
        data.params.iter().chain(&data.insts).for_each(|&value| defined_in[value] = Some(block));
        let operands = data.insts.iter().flat_map(|&value| function[value].args.iter().copied());
        let foreign =
            |value: Value| Some((value, defined_in[value].filter(|&it| it != block)?, block));
        uses.extend(operands.chain(data.exit.operands()).filter_map(foreign));
    }
    uses.sort_unstable();
    let mut resumes = SecondaryMap::<Block, Option<usize>>::new();
    stops.iter().enumerate().for_each(|(index, it)| resumes[it.after] = Some(index));
    let may_have_resumed = reachable(function, stops.iter().map(|it| it.after).collect());
    let mut visited = SecondaryMap::<Block, Option<Value>>::new();
    let live = |uses: &[(Value, Block, Block)]| {
        let ((value, home, _), mut crossed) = (uses[0], Vec::new());
        let mut pending: Vec<Block> = uses.iter().map(|&(.., block)| block).collect();
        while let Some(block) = pending.pop().filter(|_| crossed.len() <= MAX_CROSSED) {
            if block != home && visited[block].replace(value) != Some(value) {
                crossed.extend(resumes[block]);
                pending.extend(cfg.predecessors[block].iter().filter(|&&it| may_have_resumed[it]));
            }
        }
        let is_few = crossed.len() <= MAX_CROSSED;
        (!crossed.is_empty()).then(|| LiveValue { value, home, crossed: is_few.then_some(crossed) })
    };
    uses.chunk_by(|a, b| a.0 == b.0).filter_map(live).collect()
}

fn reachable(function: &Function, mut pending: Vec<Block>) -> SecondaryMap<Block, bool> {
    let mut reached = SecondaryMap::new();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            pending.extend(function.successors(block));
        }
    }
    reached
}

/// Whether a work-item may have run the block `home` since it last resumed, when it reaches `stop`.
/// If not, it has already saved the values that `home` defines.
fn may_be_new(cfg: &Cfg, home: Block, stop: Block, resumed: &FxHashSet<Block>) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![stop]);
    while let Some(block) = pending.pop() {
        if block == home {
            return true;
        } else if seen.insert(block) && !resumed.contains(&block) {
            pending.extend(&cfg.predecessors[block]);
        }
    }
    false
}
