//! Proves, for one launch, that no two work-items touch the same byte.
//!
//! Each offset is worked out as a constant plus multiples of the local and group ids, using the
//! launch's sizes and scalars. If all have the same multiples, and each multiple steps over all
//! that the smaller ones span, then every work-item has bytes of its own.

use clscope_ir::{BinaryOp, Conversion, Op, Query, Space, Type, Value};
use clscope_passes::Root;
use rustc_hash::FxHashMap;

use super::{Binding, Kernel};
use crate::{Argument, NdRange};

const MOST_DEPTH: u32 = 64;

/// Equal to the value modulo 2 to the power of its width.
#[derive(Clone, Copy)]
struct Form {
    constant: i64,
    /// For the three local ids, and then the three group ids.
    steps: [i64; 6],
}

pub(super) struct Prover<'a> {
    kernel: &'a Kernel,
    range: &'a NdRange,
    arguments: &'a [Argument],
    bindings: &'a [Binding],
    /// The largest value of each id.
    last: [i64; 6],
    known: FxHashMap<Value, Option<Form>>,
}

impl Form {
    fn of(constant: i64) -> Form {
        Form { constant, steps: [0; 6] }
    }

    fn as_constant(self) -> Option<i64> {
        (self.steps == [0; 6]).then_some(self.constant)
    }

    fn zip(self, other: Form, join: impl Fn(i64, i64) -> Option<i64>) -> Option<Form> {
        let mut form = Form::of(join(self.constant, other.constant)?);
        for id in 0..6 {
            form.steps[id] = join(self.steps[id], other.steps[id])?;
        }
        Some(form)
    }

    fn times(self, factor: i64) -> Option<Form> {
        self.zip(self, |term, _| term.checked_mul(factor))
    }

    fn over(self, divisor: i64) -> Option<Form> {
        self.zip(self, |term, _| (term % divisor == 0).then_some(term / divisor))
    }
}

impl<'a> Prover<'a> {
    pub fn new(
        kernel: &'a Kernel,
        range: &'a NdRange,
        arguments: &'a [Argument],
        bindings: &'a [Binding],
    ) -> Prover<'a> {
        let counts = [range.local, range.group_counts()];
        let last = std::array::from_fn(|id| counts[id / 3][id % 3] as i64 - 1);
        Prover { kernel, range, arguments, bindings, last, known: FxHashMap::default() }
    }

    pub fn keeps_apart(&mut self, accesses: &[(Value, u64)], space: Space) -> bool {
        self.try_keeps_apart(accesses, space).is_some()
    }

    fn try_keeps_apart(&mut self, accesses: &[(Value, u64)], space: Space) -> Option<()> {
        let (mut steps, mut low, mut high) = (None, i64::MAX, i64::MIN);
        for &(pointer, bytes) in accesses {
            let form = self.form(pointer, MOST_DEPTH)?;
            self.within(form, i64::MIN / 2, i64::MAX / 2)?;
            (*steps.get_or_insert(form.steps) == form.steps).then_some(())?;
            low = low.min(form.constant);
            high = high.max(form.constant.checked_add_unsigned(bytes)?);
        }
        let ids = if space == Space::Local { 3 } else { 6 };
        let mut moving = steps?.map(i64::unsigned_abs).map(|step| (step, 0));
        (0..ids).for_each(|id| moving[id].1 = self.last[id] as u64);
        moving.sort_unstable();
        let mut span = high.abs_diff(low);
        for (step, last) in moving.into_iter().filter(|&(_, last)| last > 0) {
            (step >= span).then_some(())?;
            span = span.checked_add(step.checked_mul(last)?)?;
        }
        Some(())
    }

    fn within(&self, form: Form, low: i64, high: i64) -> Option<Form> {
        let (mut least, mut most) = (form.constant, form.constant);
        for (step, last) in form.steps.into_iter().zip(self.last) {
            let bound = if step < 0 { &mut least } else { &mut most };
            *bound = bound.checked_add(step.checked_mul(last)?)?;
        }
        (low <= least && most <= high).then_some(form)
    }

    /// The form, if it is the value itself, read as signed or unsigned.
    fn exactly(&self, form: Form, ty: Type, signed: bool) -> Option<Form> {
        let largest = (ty.mask() >> u32::from(signed || ty == Type::I64)) as i64;
        self.within(form, if signed { !largest } else { 0 }, largest)
    }

    fn form(&mut self, value: Value, depth: u32) -> Option<Form> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let form = self.compute(value, depth.checked_sub(1)?);
        self.known.insert(value, form);
        form
    }

    fn compute(&mut self, value: Value, depth: u32) -> Option<Form> {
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
        let mut arg = |index: usize| self.form(inst.args[index], depth);
        match inst.op {
            Op::Const(bits) => number(bits),
            Op::Query(query) => self.query(query),
            Op::ArgumentField { index, offset } => {
                number(self.arguments[index as usize].field(offset, inst.ty.bytes()))
            }
            Op::Confine { .. } => arg(0),
            Op::Offset => arg(0)?.zip(arg(1)?, i64::checked_add),
            Op::Binary(op) => {
                let (a, b) = (arg(0)?, arg(1)?);
                let bits = |form: Form| Some(form.as_constant()? as u64 & inst.ty.mask());
                match bits(a).zip(bits(b)) {
                    Some((a, b)) => number(op.apply(inst.ty, a, b)),
                    None => self.binary(op, a, b, inst.ty),
                }
            }
            Op::Convert(how) => {
                let (form, from) = (arg(0)?, function[inst.args[0]].ty);
                match (how, form.as_constant()) {
                    (Conversion::PtrToInt | Conversion::IntToPtr, _) => None,
                    (_, Some(bits)) => number(how.apply(from, inst.ty, bits as u64 & from.mask())),
                    (Conversion::Truncate, _) => Some(form),
                    (Conversion::SignExtend, _) => self.exactly(form, from, true),
                    (Conversion::ZeroExtend, _) => self.exactly(form, from, false),
                    _ => None,
                }
            }
            Op::Slice(offset) => {
                number(arg(0)?.as_constant()? as u64 >> (8 * offset) & inst.ty.mask())
            }
            _ => None,
        }
    }

    fn binary(&self, op: BinaryOp, a: Form, b: Form, ty: Type) -> Option<Form> {
        let power =
            |count: i64| (0..i64::from(ty.bits()).min(63)).contains(&count).then(|| 1 << count);
        match (op, b.as_constant()) {
            (BinaryOp::Add, _) => a.zip(b, i64::checked_add),
            (BinaryOp::Sub, _) => a.zip(b, i64::checked_sub),
            (BinaryOp::Mul, Some(factor)) => a.times(factor),
            (BinaryOp::Mul, None) => b.times(a.as_constant()?),
            (BinaryOp::Shl, Some(count)) => a.times(power(count)?),
            (BinaryOp::AShr, Some(count)) => self.exactly(a, ty, true)?.over(power(count)?),
            (BinaryOp::LShr, Some(count)) => self.exactly(a, ty, false)?.over(power(count)?),
            (BinaryOp::And, Some(mask)) if mask & mask.wrapping_add(1) == 0 => {
                self.within(a, 0, mask)
            }
            (BinaryOp::Or, Some(low @ 0..0x1_0000_0000)) => {
                a.over((low as u64 + 1).next_power_of_two() as i64)?;
                a.zip(b, i64::checked_add)
            }
            _ => None,
        }
    }

    fn query(&self, query: Query) -> Option<Form> {
        let range = self.range;
        let size = |sizes: [u64; 3], axis: u8| i64::try_from(sizes[usize::from(axis)]).ok();
        let id = |index: u8| {
            let mut form = Form::of(0);
            form.steps[usize::from(index)] = self.last[usize::from(index)].min(1);
            form
        };
        let add = |a: Form, b: Form| a.zip(b, i64::checked_add);
        match query {
            Query::LocalId(axis) => Some(id(axis)),
            Query::GroupId(axis) => Some(id(3 + axis)),
            Query::GlobalId(axis) => {
                let start = id(3 + axis).times(size(range.local, axis)?)?;
                add(add(start, id(axis))?, Form::of(size(range.offset, axis)?))
            }
            Query::GlobalSize(axis) => size(range.global, axis).map(Form::of),
            Query::GlobalOffset(axis) => size(range.offset, axis).map(Form::of),
            Query::GroupCount(axis) => size(range.group_counts(), axis).map(Form::of),
            Query::EnqueuedLocalSize(axis) => size(range.local, axis).map(Form::of),
            Query::LocalSize(axis) if range.is_uniform() => size(range.local, axis).map(Form::of),
            Query::LocalLinearId if range.is_uniform() => {
                let rows = add(id(2).times(size(range.local, 1)?)?, id(1))?;
                add(rows.times(size(range.local, 0)?)?, id(0))
            }
            _ => None,
        }
    }
}
