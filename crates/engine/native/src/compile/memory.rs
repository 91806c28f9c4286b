//! Translates plain accesses, copies and atomics.

use clscope_analysis::{MOST_LANES, copy_unit, polls};
use clscope_codegen::machine_type;
use clscope_ir::sync::{Atomic, AtomicOp, Combine};
use clscope_ir::{Access, Function, Inst, Op, Type};
use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, MemFlagsData, Value};

use super::translate::Translator;
use crate::abi::Request;

impl Translator<'_, '_> {
    /// Lets other work-items run before an instruction's accesses, where they may have to.
    pub(super) fn prepare_accesses(&mut self, inst: &Inst, args: &[Value]) {
        // A short copy is a load and then a store, and prepares each by itself.
        if matches!(inst.op, Op::Copy { .. }) && self.short_copy(inst).is_some() {
            return;
        }
        for access in &inst.accesses() {
            self.prepare(inst.args[access.pointer], args[access.pointer], polls(access));
        }
    }

    fn prepare(&mut self, pointer: clscope_ir::Value, address: Value, polls: bool) {
        if self.positions.is_some() && !is_private(self.body.function, pointer) {
            self.request(Request::Step { polls }, &[address]);
        } else if polls {
            self.request(Request::Yield, &[]);
        }
    }

    /// The loads are marked as trapping, so that they are carried out even if their values are
    /// unused.
    pub(super) fn load(&mut self, access: Access, pointer: Value) -> Vec<Value> {
        let (ty, step) = (machine_type(access.ty), access.ty.bytes() as i32);
        let lane = |lane| self.body.b.ins().load(ty, MemFlagsData::new(), pointer, lane * step);
        (0..access.lanes as i32).map(lane).collect()
    }

    pub(super) fn store(&mut self, ty: Type, pointer: Value, lanes: &[Value]) {
        for (lane, &value) in (0..).zip(lanes) {
            self.body.b.ins().store(MemFlagsData::new(), value, pointer, lane * ty.bytes() as i32);
        }
    }

    pub(super) fn copy(&mut self, inst: &Inst, args: &[Value]) {
        match self.short_copy(inst) {
            Some(access) => {
                self.prepare(inst.args[1], args[1], false);
                let lanes = self.load(access, args[1]);
                self.prepare(inst.args[0], args[0], false);
                self.store(access.ty, args[0], &lanes);
            }
            None => self.call_out(libc::memmove as *const (), args),
        }
    }

    pub(super) fn fill(&mut self, args: &[Value]) {
        let byte = self.body.arithmetic().word(args[1]);
        self.call_out(libc::memset as *const (), &[args[0], byte, args[2]]);
    }

    fn short_copy(&self, inst: &Inst) -> Option<Access> {
        let bytes = self.body.function.constant(inst.args[2])?;
        let ty = Type::integer(copy_unit(8, Some(bytes)))?;
        let lanes = bytes / ty.bytes();
        (lanes <= MOST_LANES as u64).then(|| Access::new(ty, lanes as u32, 1))
    }

    /// Emits a sequentially consistent atomic, and gives the old value as a word.
    pub(super) fn atomic(&mut self, atomic: Atomic, args: &[Value]) -> Vec<Value> {
        let (pointer, integer) = (args[0], atomic.ty.as_integer());
        let (ty, flags) = (machine_type(integer), MemFlagsData::new());
        let bits = |&value: &Value| {
            let word = self.body.arithmetic().word(value);
            self.body.arithmetic().narrowed(word, integer)
        };
        let given: Vec<Value> = args[3..].iter().map(bits).collect();
        let ins = self.body.b.ins();
        let old = match atomic.op {
            AtomicOp::Load => ins.atomic_load(ty, flags, pointer),
            AtomicOp::Store | AtomicOp::Exchange => {
                ins.atomic_rmw(ty, flags, AtomicRmwOp::Xchg, pointer, given[0])
            }
            AtomicOp::CompareExchange => ins.atomic_cas(flags, pointer, given[1], given[0]),
            AtomicOp::Sub => ins.atomic_rmw(ty, flags, AtomicRmwOp::Sub, pointer, given[0]),
            AtomicOp::Update(how) => match instruction(how) {
                Some(op) => ins.atomic_rmw(ty, flags, op, pointer, given[0]),
                None => return self.request(Request::Update(how, atomic.ty), &[pointer, given[0]]),
            },
        };
        vec![self.body.arithmetic().word(old)]
    }
}

fn is_private(function: &Function, mut pointer: clscope_ir::Value) -> bool {
    while let Op::Offset | Op::Confine { .. } = function[pointer].op {
        pointer = function[pointer].args[0];
    }
    matches!(function[pointer].op, Op::Variable(_))
}

fn instruction(how: Combine) -> Option<AtomicRmwOp> {
    Some(match how {
        Combine::Add => AtomicRmwOp::Add,
        Combine::SMin => AtomicRmwOp::Smin,
        Combine::SMax => AtomicRmwOp::Smax,
        Combine::UMin => AtomicRmwOp::Umin,
        Combine::UMax => AtomicRmwOp::Umax,
        Combine::And => AtomicRmwOp::And,
        Combine::Or => AtomicRmwOp::Or,
        Combine::Xor => AtomicRmwOp::Xor,
        Combine::Mul | Combine::FAdd | Combine::FMul | Combine::FMin | Combine::FMax => {
            return None;
        }
    })
}
