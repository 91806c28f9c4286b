//! Proves, for one launch, that no two work-items touch the same byte.
//!
//! Each offset is worked out as a [`Form`] in the ids and the iterations of loops, using the
//! launch's sizes and scalars. A value's form equals it modulo 2 to the power of its width.

mod apart;
mod conditions;
mod form;
mod loops;

use clscope_ir::{BinaryOp, Block, Conversion, Op, Query, Type, Value};
use clscope_passes::Root;
use rustc_hash::FxHashMap;

use super::{Binding, Kernel};
use crate::{Argument, NdRange};
use form::{COUNTS, Form, GLOBAL, GROUP, LOCAL, LOOPS, Lasts};

const MOST_DEPTH: u32 = 64;
/// Of the forms that one launch works out.
const MOST_FORMS: u32 = 4000;

pub(super) struct Prover<'a> {
    kernel: &'a Kernel,
    range: &'a NdRange,
    arguments: &'a [Argument],
    bindings: &'a [Binding],
    known: Known,
    depth: u32,
    forms_left: u32,
}

#[derive(Clone)]
struct Known {
    forms: FxHashMap<Value, Option<Form>>,
    /// By its header, the count of each loop that has been looked at.
    loops: FxHashMap<Block, Option<usize>>,
    lasts: Lasts,
    /// How many are in use.
    counts: usize,
}

impl<'a> Prover<'a> {
    pub fn new(
        kernel: &'a Kernel,
        range: &'a NdRange,
        arguments: &'a [Argument],
        bindings: &'a [Binding],
    ) -> Prover<'a> {
        let mut lasts = [0; COUNTS];
        let ids = [(LOCAL, range.local), (GROUP, range.group_counts()), (GLOBAL, range.global)];
        for (first, sizes) in ids {
            lasts[first..first + 3].copy_from_slice(&sizes.map(|size| size as i64 - 1));
        }
        let (forms, loops) = Default::default();
        let known = Known { forms, loops, lasts, counts: LOOPS };
        Prover { kernel, range, arguments, bindings, known, depth: 0, forms_left: MOST_FORMS }
    }

    fn form(&mut self, value: Value) -> Option<Form> {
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
        let mut arg = |index: usize| self.form(inst.args[index]);
        match inst.op {
            Op::Const(bits) => number(bits),
            Op::Param => self.variable(value),
            Op::Query(query) => self.query(query),
            Op::ArgumentField { index, offset } => {
                number(self.arguments[index as usize].field(offset, inst.ty.bytes()))
            }
            Op::Confine { .. } => arg(0),
            Op::Offset => arg(0)?.plus(arg(1)?),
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
            (BinaryOp::Add, _) => a.plus(b),
            (BinaryOp::Sub, _) => a.minus(b),
            (BinaryOp::Mul, Some(factor)) => a.times(factor),
            (BinaryOp::Mul, None) => b.times(a.as_constant()?),
            (BinaryOp::Shl, Some(count)) => a.times(power(count)?),
            (BinaryOp::AShr, Some(count)) => self.exactly(a, ty, true)?.over(power(count)?),
            (BinaryOp::LShr, Some(count)) => self.exactly(a, ty, false)?.over(power(count)?),
            (BinaryOp::And, Some(mask)) if mask & mask.wrapping_add(1) == 0 => {
                a.within(0, mask, &self.known.lasts)
            }
            (BinaryOp::Or, Some(low @ 0..0x1_0000_0000)) => {
                a.over((low as u64 + 1).next_power_of_two() as i64)?;
                a.plus(b)
            }
            _ => None,
        }
    }

    fn query(&self, query: Query) -> Option<Form> {
        let range = self.range;
        let size = |sizes: [u64; 3], axis: u8| i64::try_from(sizes[usize::from(axis)]).ok();
        let id = |first: usize, axis: u8| {
            let index = first + usize::from(axis);
            Form::count(index, self.known.lasts[index].min(1))
        };
        match query {
            Query::LocalId(axis) => Some(id(LOCAL, axis)),
            Query::GroupId(axis) => Some(id(GROUP, axis)),
            Query::GlobalId(axis) => {
                let start = id(GROUP, axis).times(size(range.local, axis)?)?;
                start.plus(id(LOCAL, axis))?.plus(Form::of(size(range.offset, axis)?))
            }
            Query::GlobalSize(axis) => size(range.global, axis).map(Form::of),
            Query::GlobalOffset(axis) => size(range.offset, axis).map(Form::of),
            Query::GroupCount(axis) => size(range.group_counts(), axis).map(Form::of),
            Query::EnqueuedLocalSize(axis) => size(range.local, axis).map(Form::of),
            Query::LocalSize(axis) if range.is_uniform() => size(range.local, axis).map(Form::of),
            Query::LocalLinearId if range.is_uniform() => {
                let rows = id(LOCAL, 2).times(size(range.local, 1)?)?.plus(id(LOCAL, 1))?;
                rows.times(size(range.local, 0)?)?.plus(id(LOCAL, 0))
            }
            _ => None,
        }
    }
}
