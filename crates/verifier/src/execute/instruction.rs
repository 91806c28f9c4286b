//! The meaning of each IR operation. This is the verifier's only match over [`Op`].

use clscope_ir::{Inst, Op, Value};
use clscope_passes::Root;

use super::state::{Pointer, Symbolic};
use super::{Executor, Result, width_of};
use crate::term::Term;

impl Executor<'_> {
    /// Returns the instruction's result, if it has one.
    pub(super) fn instruction(&mut self, value: Value, inst: &Inst) -> Result<Option<Symbolic>> {
        let args = &inst.args[..];
        Ok(match inst.op {
            Op::Const(_) | Op::Undef(_) | Op::Param => Some(self.value(value)),
            Op::Part(index) => Some(self.part(inst, index)?),

            Op::Unary(op) => self.compute(inst, |this, bits| this.unary(op, inst, bits[0])),
            Op::Binary(op) => self.compute(inst, |this, bits| this.binary(op, inst, bits)),
            Op::Compare(test) => self.compute(inst, |this, it| this.compare(test, it[0], it[1])),
            Op::Convert(how) => self.compute(inst, |this, bits| this.convert(how, inst, bits[0])),
            Op::Fma | Op::Native(_) => self.compute(inst, |this, bits| {
                this.uninterpreted(inst.op.clone(), bits, width_of(inst.ty))
            }),
            Op::Concat => self.compute(inst, |this, bits| this.terms.concat(bits)),
            Op::Slice(offset) => self.compute(inst, |this, bits| {
                this.terms.extract(bits[0], 8 * u32::from(offset), width_of(inst.ty))
            }),
            Op::Query(query) => self.compute(inst, |this, _| this.query(query)),
            Op::Select => {
                let condition = self.bits(args[0]);
                let (yes, no) = (self.value(args[1]), self.value(args[2]));
                Some(self.select(condition, &yes, &no))
            }

            Op::Argument(index) => Some(self.start_of(Root::Argument(index))),
            Op::Variable(id) => Some(self.start_of(Root::Variable(id))),
            Op::Global(id) => Some(self.start_of(Root::Global(id))),
            Op::ArgumentField { index, offset } => {
                Some(self.argument_field(index, offset.into(), inst.ty))
            }
            Op::Offset => {
                let (pointer, bytes) = (self.pointer(args[0]), self.bits(args[1]));
                let offset = self.terms.add(pointer.offset, bytes);
                Some(Symbolic::Pointer(Pointer { offset, ..pointer }))
            }
            Op::Confine { bytes, .. } => {
                let mut pointer = self.pointer(args[0]);
                pointer.windows.push([pointer.offset, self.terms.word(bytes)]);
                Some(Symbolic::Pointer(pointer))
            }
            Op::SpaceOf => Some(Symbolic::Bits(self.space_of(inst))),

            Op::Load(access) => Some(self.load(args[0], access)),
            Op::Store(access) => self.effect(|this| this.store(access, args)),
            Op::Copy { .. } => self.effect(|this| this.copy(args)),
            Op::Fill { .. } => self.effect(|this| this.fill(args)),
            Op::Begin(id) | Op::End(id) => self.effect(|this| this.havoc_variable(id)),
            Op::Atomic(atomic) => Some(self.atomic(atomic, args)),
            Op::Image(op) => self.image(op, args)?,

            Op::Barrier => self.barrier(value, inst).map(|()| None)?,
            Op::Collective(collective) => Some(self.collective(collective, inst)?),
            Op::AsyncCopy { element } => Some(self.start_copy(value, element, inst)),
            Op::AsyncWait => self.effect(|this| this.wait(args[0])),
            // Ignoring the order that a fence gives can lose a proof, but never make a false one.
            Op::Fence => None,

            Op::External(ref name) => self.effect(|this| this.external(name, args)),
            Op::Printf(_) => Some(self.print(inst)),
            Op::AssertionFailed => self.effect(|this| this.assertion(args[0])),
            // A proof makes no claim about these faults, such as a division by zero.
            Op::Check(_) => None,
            Op::Declare(_) | Op::Bind { .. } => None,

            Op::Call(_) => return Err(self.refuse("a call that could not be inlined")),
            Op::Unsupported(_) => return Err(self.refuse("an unsupported operation")),
            Op::Machine(_) => return Err(self.refuse("an operation of a back end")),
        })
    }

    /// Runs an operation that is a function of its operands' bits.
    fn compute(
        &mut self,
        inst: &Inst,
        function: impl FnOnce(&mut Self, &[Term]) -> Term,
    ) -> Option<Symbolic> {
        let operands: Vec<Term> = inst.args.iter().map(|&arg| self.bits(arg)).collect();
        let bits = function(self, &operands);
        Some(self.typed(bits, inst.ty))
    }

    /// Runs an operation that has no result.
    fn effect(&mut self, run: impl FnOnce(&mut Self)) -> Option<Symbolic> {
        run(self);
        None
    }

    fn part(&mut self, inst: &Inst, index: u32) -> Result<Symbolic> {
        let producer = inst.args[0];
        if let Op::External(_) = self.function[producer].op {
            return Ok(self.external_result(inst.ty));
        }
        let Symbolic::Parts(parts) = &self.values[&producer] else {
            return Err(self.refuse("an operation with several results"));
        };
        Ok(parts[index as usize].clone())
    }
}
