//! Propagates undefined bits through the operations on values.
//!
//! The rule: moving undefined bits is harmless, and bits that are masked or selected away are gone.
//! Anything else that is computed from an undefined bit is wholly undefined.

use clscope_abi::origin;
use clscope_base::ObjectId;
use clscope_ir::{BinaryOp, Block, Comparison, Conversion, Inst, Op, Type, Value};
use clscope_passes::Root;

use crate::instrumenter::Instrumenter;
use crate::lowered::{Lowered, Shadow};
use crate::shadow_needs::Level;

impl Instrumenter<'_> {
    pub(crate) fn no_shadow(&mut self) -> Shadow {
        Shadow { origin: self.b.constant(Type::I32, 0), bits: None }
    }

    /// The origin of the undefined bits that an object starts with.
    pub(crate) fn origin_of(&self, object: ObjectId) -> u32 {
        origin::of(object, self.plan.shows_undefined(object))
    }

    pub(crate) fn is_defined(&mut self, value: &Lowered) -> Value {
        self.b.compare_with(Comparison::Eq, value.shadow.origin, 0)
    }

    pub(crate) fn undefined_bits(&mut self, value: &Lowered) -> Value {
        value
            .shadow
            .bits
            .unwrap_or_else(|| self.mask_if_undefined(value.shadow.origin, self.b.ty(value.value)))
    }

    /// A mask of all ones if `origin` is not 0, and of zeros otherwise.
    pub(crate) fn mask_if_undefined(&mut self, origin: Value, ty: Type) -> Value {
        let undefined = self.b.compare_with(Comparison::Ne, origin, 0);
        self.b.convert(Conversion::SignExtend, undefined, ty.as_integer())
    }

    pub(crate) fn shadow_params(&mut self, block: Block, level: Level, ty: Type) -> Shadow {
        if level == Level::Defined {
            return self.no_shadow();
        }
        let origin = self.b.function.add_param(block, Type::I32);
        let bits =
            (level == Level::Exact).then(|| self.b.function.add_param(block, ty.as_integer()));
        Shadow { origin, bits }
    }

    pub(crate) fn pass_shadow(&mut self, level: Level, value: &Lowered, args: &mut Vec<Value>) {
        args.extend((level != Level::Defined).then_some(value.shadow.origin));
        args.extend((level == Level::Exact).then(|| self.undefined_bits(value)));
    }

    fn either_origin(&mut self, args: &[Lowered]) -> Value {
        let none = self.b.constant(Type::I32, 0);
        args.iter().fold(none, |all, arg| self.b.binary(BinaryOp::UMax, all, arg.shadow.origin))
    }

    fn computed_origin(&mut self, args: &[Lowered]) -> Value {
        let (moved, computed): (Vec<_>, Vec<_>) =
            args.iter().cloned().partition(|arg| arg.shadow.bits.is_some());
        let moved = self.either_origin(&moved);
        let moved = self.b.binary_with(BinaryOp::And, moved, (!origin::MOVED).into());
        let computed = self.either_origin(&computed);
        self.b.binary(BinaryOp::UMax, computed, moved)
    }

    pub(crate) fn shadow_of(&mut self, value: Value, inst: &Inst, args: &[Lowered]) -> Shadow {
        match (self.needs.levels[value], &inst.op) {
            (Level::Defined, _) => self.no_shadow(),
            (_, &Op::Undef(variable)) => {
                let origin =
                    variable.map(|id| self.origin_of(self.kernel.objects.id(Root::Variable(id))));
                let origin = origin.unwrap_or(origin::MOVED | origin::NAMELESS);
                let bits = Some(self.b.constant(inst.ty.as_integer(), u64::MAX));
                Shadow { origin: self.b.constant(Type::I32, origin.into()), bits }
            }
            (level, Op::Select) => self.select_shadow(level, args),
            (Level::Whole, _) => Shadow { origin: self.computed_origin(args), bits: None },
            (Level::Exact, _) => self.exact_shadow(inst, args),
        }
    }

    fn select_shadow(&mut self, level: Level, args: &[Lowered]) -> Shadow {
        let [condition, yes, no] = args else { unreachable!("a select has three operands") };
        let mut doubt = self.computed_origin(&args[..1]);
        // An optimiser writes `a && b` as a select with either side as the condition. So an
        // undefined condition counts only if it can change the result.
        if self.b.ty(yes.value) == Type::Bool {
            let differ = self.b.compare(Comparison::Ne, yes.value, no.value);
            let arms = self.either_origin(&args[1..]);
            let unknown = self.b.compare_with(Comparison::Ne, arms, 0);
            let matters = self.b.binary(BinaryOp::Or, differ, unknown);
            let none = self.b.constant(Type::I32, 0);
            doubt = self.b.select(matters, doubt, none);
        }
        let chosen = self.b.select(condition.value, yes.shadow.origin, no.shadow.origin);
        let sure = self.b.compare_with(Comparison::Eq, doubt, 0);
        let bits = (level == Level::Exact).then(|| {
            let (yes_bits, no_bits) = (self.undefined_bits(yes), self.undefined_bits(no));
            let bits = self.b.select(condition.value, yes_bits, no_bits);
            let all = self.mask_if_undefined(doubt, self.b.ty(bits));
            self.b.binary(BinaryOp::Or, bits, all)
        });
        Shadow { origin: self.b.select(sure, chosen, doubt), bits }
    }

    fn exact_shadow(&mut self, inst: &Inst, args: &[Lowered]) -> Shadow {
        use BinaryOp::{And, Or, Xor};
        let bits: Vec<Value> = args.iter().map(|arg| self.undefined_bits(arg)).collect();
        let ty = inst.ty.as_integer();
        // The result's undefined bits, and whether the operation can discard undefined bits.
        let (bits, drops) = match inst.op {
            Op::Binary(op @ (And | Or)) => {
                // An undefined bit counts unless the other side's bit decides the result.
                let [lets_a, lets_b] = [1, 0].map(|other| {
                    let value = args[other].value;
                    let neutral = if op == And { value } else { self.b.not(value) };
                    self.b.binary(Or, neutral, bits[other])
                });
                let (a, b) =
                    (self.b.binary(And, bits[0], lets_a), self.b.binary(And, bits[1], lets_b));
                (self.b.binary(Or, a, b), true)
            }
            Op::Binary(Xor) => (self.b.binary(Or, bits[0], bits[1]), false),
            Op::Binary(shift) => {
                let moved = self.b.binary(shift, bits[0], args[1].value);
                let all = self.mask_if_undefined(args[1].shadow.origin, ty);
                (self.b.binary(Or, moved, all), true)
            }
            Op::Convert(Conversion::Truncate) | Op::Slice(_) => {
                (self.b.emit(inst.op.clone(), &bits, ty), true)
            }
            Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend) | Op::Concat => {
                (self.b.emit(inst.op.clone(), &bits, ty), false)
            }
            _ => return args[0].shadow,
        };
        // An optimiser copies structs with shifts and masks, so there those count as moves.
        let is_flag = |value: &Lowered| self.b.ty(value.value) == Type::Bool;
        let moves =
            matches!(inst.op, Op::Concat | Op::Slice(_) | Op::Convert(Conversion::Truncate))
                || self.kernel.module.optimised && inst.op != Op::Binary(Xor) && !is_flag(&args[0]);
        let mut origin = if moves { self.either_origin(args) } else { self.computed_origin(args) };
        if drops {
            let (any, none) =
                (self.b.compare_with(Comparison::Ne, bits, 0), self.b.constant(Type::I32, 0));
            origin = self.b.select(any, origin, none);
        }
        Shadow { origin, bits: Some(bits) }
    }
}
