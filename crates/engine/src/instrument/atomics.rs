//! The fast paths of atomics that order nothing and can't race.

use clscope_ir::sync::{Atomic, AtomicOp, Combine};
use clscope_ir::{Access, BinaryOp, Comparison, Machine, Op, Space, Type, Value};

use super::emit::Address;
use super::place::{Exits, Intent};
use super::{Instrumenter, Lowered};
use crate::abi::Request;

impl Instrumenter<'_> {
    pub(super) fn atomic(&mut self, inst: Value, atomic: Atomic) -> Lowered {
        let args = &self.kernel.function[inst].args;
        let (old, pointer, slow) = (args[0], self.get(args[0]), self.cold_block());
        let operands: Vec<Lowered> = args[1..].iter().map(|&arg| self.get(arg)).collect();
        let values: Vec<Value> =
            operands[2..].iter().map(|operand| self.stored_form(operand)).collect();
        let ty = if atomic.ty == Type::Ptr { Type::I64 } else { atomic.ty };
        let access = Access::new(ty, 1, ty.bytes() as u32);

        let unordered = self.b.boolean(!self.plan.synchronises);
        self.guard(unordered, slow);
        let merge = self.merge_for(inst, ty, 1);
        // A compare-and-swap loop must still end.
        let expected = values.get(1).copied().unwrap_or_else(|| self.b.constant(ty, 0));
        let give_expected = |this: &mut Self| this.leave_misled(merge, expected);
        let exits = Exits { slow, dropped: &give_expected, flawed: None };
        self.guard_place(old, &pointer, access, Intent::UPDATE, exits);
        let taint = self.any_taint(&operands);
        let defined = self.b.compare_with(Comparison::Eq, taint, 0);
        self.guard(defined, slow);
        self.with_shadow(old, &pointer, |this, shadow| this.guard_bits(shadow, ty.bytes(), slow));
        self.watch(inst, old, &pointer, access, slow);
        let address = self.address(old, &pointer);
        let is_local = self
            .only_object(old)
            .is_some_and(|id| self.kernel.objects.all[id].space == Space::Local);
        let result = match is_local {
            true => self.unshared_atomic(atomic.op, address, ty, &values),
            false => self.shared_atomic(atomic.op, address, ty, &values),
        };
        match result {
            Some(result) => self.leave_with_defined(merge, &[result]),
            None => self.b.jump(slow, &[]),
        }

        self.b.block = slow;
        let mut all = self.pointer_operands(old);
        operands.iter().for_each(|operand| all.extend(self.scalar_operands(operand)));
        self.request(Request::Atomic(atomic), &all);
        let result = self.finish_with_answer(merge);
        if atomic.ty == Type::Ptr { self.look_up(&result[0]) } else { result[0].clone() }
    }

    /// One thread runs a whole group, so its local memory needs no locked instruction.
    fn unshared_atomic(
        &mut self,
        op: AtomicOp,
        address: Address,
        ty: Type,
        values: &[Value],
    ) -> Option<Value> {
        let old = address.load(&mut self.b, ty);
        let new = match op {
            AtomicOp::Load => return Some(old),
            AtomicOp::Store | AtomicOp::Exchange => values[0],
            AtomicOp::Update(Combine::FAdd) if ty.is_float() => {
                self.b.binary(BinaryOp::FAdd, old, values[0])
            }
            _ if ty.is_float() => return None,
            AtomicOp::CompareExchange => {
                let expected = self.b.compare(Comparison::Eq, old, values[1]);
                self.b.select(expected, values[0], old)
            }
            AtomicOp::Sub => self.b.binary(BinaryOp::Sub, old, values[0]),
            AtomicOp::Update(combine) => self.b.binary(integer_operation(combine)?, old, values[0]),
        };
        address.store(&mut self.b, new);
        Some(old)
    }

    fn shared_atomic(
        &mut self,
        op: AtomicOp,
        address: Address,
        ty: Type,
        values: &[Value],
    ) -> Option<Value> {
        let at = address.value(&mut self.b);
        let (operation, operands) = match op {
            AtomicOp::Load => return Some(address.load(&mut self.b, ty)),
            _ if ty.is_float() => return None,
            AtomicOp::Update(Combine::Add) => (Machine::FetchAdd, vec![at, values[0]]),
            AtomicOp::Sub => {
                let zero = self.b.constant(ty, 0);
                (Machine::FetchAdd, vec![at, self.b.binary(BinaryOp::Sub, zero, values[0])])
            }
            AtomicOp::CompareExchange => (Machine::CompareSwap, vec![at, values[1], values[0]]),
            _ => return None,
        };
        Some(self.b.emit(Op::Machine(operation), &operands, ty))
    }
}

fn integer_operation(combine: Combine) -> Option<BinaryOp> {
    Some(match combine {
        Combine::Add => BinaryOp::Add,
        Combine::Mul => BinaryOp::Mul,
        Combine::SMin => BinaryOp::SMin,
        Combine::SMax => BinaryOp::SMax,
        Combine::UMin => BinaryOp::UMin,
        Combine::UMax => BinaryOp::UMax,
        Combine::And => BinaryOp::And,
        Combine::Or => BinaryOp::Or,
        Combine::Xor => BinaryOp::Xor,
        Combine::FAdd | Combine::FMul | Combine::FMin | Combine::FMax => return None,
    })
}
