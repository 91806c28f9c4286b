//! Computes the affine expressions of a kernel's values.

use clscope_ir::{BinaryOp, Conversion, Op, Query, Type, Value};
use clscope_passes::Root;

use super::expression::Affine;
use super::ids::Id;
use super::prover::Prover;

const MOST_DEPTH: u32 = 64;

impl Prover<'_> {
    pub(super) fn expr(&mut self, value: Value) -> Option<Affine> {
        if let Some(&known) = self.cache.exprs.get(&value) {
            return known;
        }
        self.exprs_left = self.exprs_left.checked_sub(1).filter(|_| self.depth < MOST_DEPTH)?;
        // The placeholder ends the recursion if a loop variable depends on itself.
        self.cache.exprs.insert(value, None);
        self.depth += 1;
        let expr = self.compute(value);
        self.depth -= 1;
        self.cache.exprs.insert(value, expr);
        expr
    }

    /// The bits of a number that is the same for every work-item. None for any other value.
    pub(super) fn bits(&mut self, value: Value) -> Option<u64> {
        let ty = Some(self.kernel.function[value].ty).filter(|&ty| ty != Type::Ptr)?;
        Some(self.expr(value)?.as_constant()? as u64 & ty.mask())
    }

    fn without_wrapping(&self, expr: Affine, ty: Type, signed: bool) -> Option<Affine> {
        expr.without_wrapping(ty, signed, &self.cache.maxima)
    }

    fn compute(&mut self, value: Value) -> Option<Affine> {
        let function = &self.kernel.function;
        let inst = &function[value];
        let number = |bits: u64| Some(Affine::of(inst.ty.signed(bits)));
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
            Op::Confine { .. } => self.expr(args[0]),
            Op::Offset => self.expr(args[0])?.plus(self.expr(args[1])?),
            Op::Unary(op) => number(op.apply(inst.ty, self.bits(args[0])?)),
            Op::Compare(test) => {
                number(test.apply(from(), self.bits(args[0])?, self.bits(args[1])?).into())
            }
            Op::Select => {
                let chosen = if self.bits(args[0])? != 0 { args[1] } else { args[2] };
                self.expr(chosen)
            }
            Op::Binary(op) => {
                let (a, b) = (self.expr(args[0])?, self.expr(args[1])?);
                match (self.bits(args[0]), self.bits(args[1])) {
                    (Some(a), Some(b)) => number(op.apply(inst.ty, a, b)),
                    (Some(_), None) if op.commutes() => self.binary(op, b, a, inst.ty),
                    _ => self.binary(op, a, b, inst.ty),
                }
            }
            Op::Convert(how) => {
                let expr = self.expr(args[0])?;
                match (how, self.bits(args[0])) {
                    (Conversion::PtrToInt | Conversion::IntToPtr, _) => None,
                    (_, Some(bits)) => number(how.apply(from(), inst.ty, bits)),
                    (Conversion::Truncate, _) => Some(expr),
                    (Conversion::SignExtend, _) => self.without_wrapping(expr, from(), true),
                    (Conversion::ZeroExtend, _) => self.without_wrapping(expr, from(), false),
                    _ => None,
                }
            }
            Op::Slice(offset) => number(self.bits(args[0])? >> (8 * offset) & inst.ty.mask()),
            _ => None,
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Affine, b: Affine, ty: Type) -> Option<Affine> {
        use BinaryOp::*;
        let power =
            |count: i64| (0..i64::from(ty.bits()).min(63)).contains(&count).then(|| 1 << count);
        match (op, b.as_constant().map(|it| ty.signed(it as u64))) {
            (Add, _) => a.plus(b),
            (Sub, _) => a.minus(b),
            (Mul, Some(factor)) => a.times(factor),
            (Shl, Some(count)) => a.times(power(count)?),
            (AShr | LShr, Some(count)) => {
                Some(self.divide(self.without_wrapping(a, ty, op == AShr)?, power(count)?)?.0)
            }
            (SDiv | UDiv | SRem | URem, Some(divisor @ 1..)) => {
                let a = self.without_wrapping(self.without_wrapping(a, ty, true)?, ty, false)?;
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
                let fits_below = |high: Affine, low: Affine| {
                    let all =
                        high.coefficients.into_iter().fold(high.constant, |all, step| all | step);
                    low.within(0, power(all.trailing_zeros().into())? - 1, &self.cache.maxima)
                };
                fits_below(a, b).or(fits_below(b, a)).and(a.plus(b))
            }
            _ => None,
        }
    }

    fn query(&self, query: Query) -> Option<Affine> {
        let (range, ids) = (self.range, &self.ids);
        let size = |sizes: [u64; 3], axis: u8| i64::try_from(sizes[usize::from(axis)]).ok();
        let local = |axis: u8| ids.id(Id::Local, axis);
        match query {
            Query::LocalId(axis) => local(axis),
            Query::GroupId(axis) => ids.id(Id::Group, axis),
            Query::GlobalId(axis) => {
                let start = ids.sum(Id::Group, axis).times(size(range.local, axis)?)?;
                let id = start.plus(ids.sum(Id::Local, axis))?.plus(ids.sum(Id::Global, axis));
                id?.plus(Affine::of(size(range.offset, axis)?))
            }
            Query::GlobalSize(axis) => size(range.global, axis).map(Affine::of),
            Query::GlobalOffset(axis) => size(range.offset, axis).map(Affine::of),
            Query::GroupCount(axis) => size(range.group_counts(), axis).map(Affine::of),
            Query::EnqueuedLocalSize(axis) => size(range.local, axis).map(Affine::of),
            Query::LocalSize(axis) if range.is_uniform() => size(range.local, axis).map(Affine::of),
            Query::LocalLinearId if range.is_uniform() => {
                let rows = local(2)?.times(size(range.local, 1)?)?.plus(local(1)?)?;
                rows.times(size(range.local, 0)?)?.plus(local(0)?)
            }
            _ => None,
        }
    }
}
