//! Works out the forms of a kernel's values.

use clscope_ir::{BinaryOp, Conversion, Op, Query, Type, Value};
use clscope_passes::Root;

use super::Prover;
use super::digits::Id;
use super::form::Form;

const MOST_DEPTH: u32 = 64;

impl Prover<'_> {
    pub(super) fn form(&mut self, value: Value) -> Option<Form> {
        if let Some(&known) = self.known.forms.get(&value) {
            return known;
        }
        self.forms_left = self.forms_left.checked_sub(1).filter(|_| self.depth < MOST_DEPTH)?;
        // A loop's variable may depend on itself.
        self.known.forms.insert(value, None);
        self.depth += 1;
        let form = self.compute(value);
        self.depth -= 1;
        self.known.forms.insert(value, form);
        form
    }

    /// Those of a number that is the same for every work-item.
    pub(super) fn bits(&mut self, value: Value) -> Option<u64> {
        let ty = Some(self.kernel.function[value].ty).filter(|&ty| ty != Type::Ptr)?;
        Some(self.form(value)?.as_constant()? as u64 & ty.mask())
    }

    fn exactly(&self, form: Form, ty: Type, signed: bool) -> Option<Form> {
        form.exactly(ty, signed, &self.known.lasts)
    }

    fn compute(&mut self, value: Value) -> Option<Form> {
        let function = &self.kernel.function;
        let inst = &function[value];
        let number = |bits: u64| Some(Form::of(inst.ty.signed(bits)));
        if let Some(root) =
            Root::of(&inst.op).filter(|&root| inst.ty == Type::Ptr && root != Root::Null)
        {
            return number(
                self.bindings[self.kernel.objects.id(root).as_u32() as usize].position(),
            );
        }
        let (args, from) = (&inst.args, || function[inst.args[0]].ty);
        match inst.op {
            Op::Const(bits) => number(bits),
            Op::Param => self.variable(value),
            Op::Query(query) => self.query(query),
            Op::ArgumentField { index, offset } => {
                number(self.arguments[index as usize].field(offset, inst.ty.bytes()))
            }
            Op::Confine { .. } => self.form(args[0]),
            Op::Offset => self.form(args[0])?.plus(self.form(args[1])?),
            Op::Unary(op) => number(op.apply(inst.ty, self.bits(args[0])?)),
            Op::Compare(test) => {
                number(test.apply(from(), self.bits(args[0])?, self.bits(args[1])?).into())
            }
            Op::Select => {
                let chosen = if self.bits(args[0])? != 0 { args[1] } else { args[2] };
                self.form(chosen)
            }
            Op::Binary(op) => {
                let (a, b) = (self.form(args[0])?, self.form(args[1])?);
                match (self.bits(args[0]), self.bits(args[1])) {
                    (Some(a), Some(b)) => number(op.apply(inst.ty, a, b)),
                    (Some(_), None) if op.commutes() => self.binary(op, b, a, inst.ty),
                    _ => self.binary(op, a, b, inst.ty),
                }
            }
            Op::Convert(how) => {
                let form = self.form(args[0])?;
                match (how, self.bits(args[0])) {
                    (Conversion::PtrToInt | Conversion::IntToPtr, _) => None,
                    (_, Some(bits)) => number(how.apply(from(), inst.ty, bits)),
                    (Conversion::Truncate, _) => Some(form),
                    (Conversion::SignExtend, _) => self.exactly(form, from(), true),
                    (Conversion::ZeroExtend, _) => self.exactly(form, from(), false),
                    _ => None,
                }
            }
            Op::Slice(offset) => number(self.bits(args[0])? >> (8 * offset) & inst.ty.mask()),
            _ => None,
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Form, b: Form, ty: Type) -> Option<Form> {
        use BinaryOp::*;
        let power =
            |count: i64| (0..i64::from(ty.bits()).min(63)).contains(&count).then(|| 1 << count);
        match (op, b.as_constant().map(|it| ty.signed(it as u64))) {
            (Add, _) => a.plus(b),
            (Sub, _) => a.minus(b),
            (Mul, Some(factor)) => a.times(factor),
            (Shl, Some(count)) => a.times(power(count)?),
            (AShr | LShr, Some(count)) => {
                Some(self.divide(self.exactly(a, ty, op == AShr)?, power(count)?)?.0)
            }
            (SDiv | UDiv | SRem | URem, Some(divisor @ 1..)) => {
                let a = self.exactly(self.exactly(a, ty, true)?, ty, false)?;
                let (quotient, remainder) = self.divide(a, divisor)?;
                Some(if matches!(op, SDiv | UDiv) { quotient } else { remainder })
            }
            (And | Or | Xor, Some(bits)) => {
                let both = self.masked(a, bits as u64 & ty.mask(), ty.bits())?;
                match op {
                    And => Some(both),
                    Or => a.plus(b)?.minus(both),
                    _ => a.plus(b)?.minus(both.times(2)?),
                }
            }
            (Or, None) => {
                let fits_below = |high: Form, low: Form| {
                    let all = high.steps.into_iter().fold(high.constant, |all, step| all | step);
                    low.within(0, power(all.trailing_zeros().into())? - 1, &self.known.lasts)
                };
                fits_below(a, b).or(fits_below(b, a)).and(a.plus(b))
            }
            _ => None,
        }
    }

    fn query(&self, query: Query) -> Option<Form> {
        let (range, digits) = (self.range, &self.digits);
        let size = |sizes: [u64; 3], axis: u8| i64::try_from(sizes[usize::from(axis)]).ok();
        let local = |axis: u8| digits.id(Id::Local, axis);
        match query {
            Query::LocalId(axis) => local(axis),
            Query::GroupId(axis) => digits.id(Id::Group, axis),
            Query::GlobalId(axis) => {
                let start = digits.sum(Id::Group, axis).times(size(range.local, axis)?)?;
                let id =
                    start.plus(digits.sum(Id::Local, axis))?.plus(digits.sum(Id::Global, axis));
                id?.plus(Form::of(size(range.offset, axis)?))
            }
            Query::GlobalSize(axis) => size(range.global, axis).map(Form::of),
            Query::GlobalOffset(axis) => size(range.offset, axis).map(Form::of),
            Query::GroupCount(axis) => size(range.group_counts(), axis).map(Form::of),
            Query::EnqueuedLocalSize(axis) => size(range.local, axis).map(Form::of),
            Query::LocalSize(axis) if range.is_uniform() => size(range.local, axis).map(Form::of),
            Query::LocalLinearId if range.is_uniform() => {
                let rows = local(2)?.times(size(range.local, 1)?)?.plus(local(1)?)?;
                rows.times(size(range.local, 0)?)?.plus(local(0)?)
            }
            _ => None,
        }
    }
}
