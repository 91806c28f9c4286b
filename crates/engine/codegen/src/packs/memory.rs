//! Translates a pack's loads and stores, and writes the log by which its stores are undone.

use std::collections::BTreeSet;

use clscope_abi::{LANES, Overwritten, field};
use clscope_ir::{Inst, Machine, Op, Type, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, types};

use super::PackTranslator;
use super::lanes::{LaneForm, Lanes, vector_type};
use crate::{machine_type, prefetch};

const CHECKED: MemFlagsData = MemFlagsData::new().with_notrap();

/// A base and a displacement.
type Address = (ir::Value, i32);

fn addresses(base: Lanes, offset: i32) -> [Address; LANES] {
    std::array::from_fn(|lane| {
        let displacement =
            |stride: i64| i32::try_from(stride.checked_mul(lane as i64)?).ok()?.checked_add(offset);
        match base.form {
            LaneForm::Strided(stride) if let Some(it) = displacement(stride) => (base.each[0], it),
            _ => (base.each[lane], offset),
        }
    })
}

/// The vector type for an access whose lanes are adjacent in memory, if there is one.
fn contiguous(base: Lanes, ty: Type) -> Option<ir::Type> {
    vector_type(ty).filter(|_| ty != Type::Bool && matches!(base.form, LaneForm::Strided(4)))
}

impl PackTranslator<'_, '_> {
    pub(super) fn load(&mut self, inst: &Inst, offset: i32) -> Lanes {
        let base = self.get(inst.args[0]);
        if let Some(ty) = contiguous(base, inst.ty) {
            let vector = self.b().ins().load(ty, CHECKED, base.each[0], offset);
            return self.of_vector(vector, inst.ty);
        }
        let load =
            |(base, offset)| self.b().ins().load(machine_type(inst.ty), CHECKED, base, offset);
        let each = addresses(base, offset).map(load);
        self.of_each(each, inst.ty)
    }

    pub(super) fn prefetch(&mut self, base: Value, offset: i32) {
        for (base, offset) in addresses(self.get(base), offset) {
            prefetch(self.b(), base, offset);
        }
    }

    pub(super) fn store(&mut self, inst: &Inst, offset: i32, is_undoable: bool) {
        let (base, value) = (self.get(inst.args[0]), self.get(inst.args[1]));
        let is_whole = contiguous(base, self.function[inst.args[1]].ty).is_some();
        let stores: Vec<(Address, ir::Value)> = match value.vector.filter(|_| is_whole) {
            Some(vector) => vec![((base.each[0], offset), vector)],
            None => addresses(base, offset).into_iter().zip(value.each).collect(),
        };
        if is_undoable {
            self.log_old_contents(&stores);
        }
        for ((base, offset), value) in stores {
            self.b().ins().store(CHECKED, value, base, offset);
        }
    }

    fn log_old_contents(&mut self, stores: &[(Address, ir::Value)]) {
        let context = self.single.context;
        let [top, limit] = [field!(Context.undo_top), field!(Context.undo_limit)]
            .map(|field| self.b().ins().load(types::I64, CHECKED, context, field));
        let has_room = self.b().ins().icmp(IntCC::UnsignedLessThan, top, limit);
        self.abandon_unless(has_room);
        let (b, mut entry) = (self.b(), 0);
        for &((base, offset), value) in stores {
            let ty = b.func.dfg.value_type(value);
            let old = b.ins().load(ty, CHECKED, base, offset);
            let address = b.ins().iadd_imm_s(base, i64::from(offset));
            let shape = Overwritten { places: 1, bytes: ty.bytes() as u16 };
            let trailer = b.ins().iconst(types::I64, shape.trailer(1) as i64);
            b.ins().store(CHECKED, old, top, entry);
            b.ins().store(CHECKED, address, top, entry + shape.addresses_at() as i32);
            b.ins().store(CHECKED, trailer, top, entry + shape.trailer_at() as i32);
            entry += shape.size() as i32;
        }
        let top = b.ins().iadd_imm_u(top, i64::from(entry));
        b.ins().store(CHECKED, top, context, field!(Context.undo_top));
    }

    pub(super) fn find_shared_words(&mut self) {
        let offsets = self.function.insts().filter_map(|(_, inst)| match inst.op {
            Op::Machine(Machine::Note(offset)) => Some(offset),
            _ => None,
        });
        for offset in offsets.collect::<BTreeSet<i32>>() {
            let word = StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3);
            let slot = self.b().create_sized_stack_slot(word);
            self.shared_words.push((offset, slot));
        }
        self.save_shared_words();
    }

    fn save_shared_words(&mut self) {
        let (b, context) = (&mut *self.single.body.b, self.single.context);
        for &(offset, slot) in &self.shared_words {
            let (noted, kept) = (
                b.ins().load(types::I64, CHECKED, context, offset),
                b.ins().stack_addr(types::I64, slot, 0),
            );
            b.ins().store(CHECKED, noted, kept, 0);
        }
    }

    pub(super) fn restore_shared_words(&mut self) {
        let (b, context) = (&mut *self.single.body.b, self.single.context);
        for &(offset, slot) in &self.shared_words {
            let kept = b.ins().stack_addr(types::I64, slot, 0);
            let noted = b.ins().load(types::I64, CHECKED, kept, 0);
            b.ins().store(CHECKED, noted, context, offset);
        }
    }

    pub(super) fn commit(&mut self, next: Value) {
        let (context, next) = (self.single.context, self.get(next).each[0]);
        self.b().ins().store(CHECKED, next, context, field!(Context.next_pack));
        self.save_shared_words();
        if self.logs_stores {
            let start = self.b().ins().load(types::I64, CHECKED, context, field!(Context.undo_log));
            self.b().ins().store(CHECKED, start, context, field!(Context.undo_top));
        }
    }
}
