//! The row test, for indices such as `id * 256 + (key & 255)` whose column is unknown but bounded.
//!
//! Each access is widened to all the bytes that it could reach, in every iteration of its loops.

use clscope_analysis::StaticAccess;
use clscope_ir::{BinaryOp, Conversion, Op, Space, Value};

use super::columns::MOST_STEPS;
use super::expression::{Affine, LOOPS, Maxima, VARS};
use super::prover::Prover;
use super::ranges::AccessRange;
use super::strides;

/// A value that is `least` plus some number from 0 to `spread`, modulo 2 to the power of its width.
#[derive(Clone, Copy)]
struct Span {
    least: Affine,
    spread: i64,
}

impl Span {
    fn up_to(most: u64) -> Option<Span> {
        Some(Span { least: Affine::of(0), spread: most.try_into().ok()? })
    }
}

impl Prover<'_> {
    pub fn is_race_free_by_rows(&mut self, accesses: &[StaticAccess], space: Space) -> bool {
        let (mut block, mut bounds) = (None, [0; VARS]);
        let range = |access: &StaticAccess| {
            if block.replace(access.block) != Some(access.block) {
                // A span names no loop, so the variables of earlier ones can be used again.
                self.clear_cache();
                bounds = self.maxima_in(access.block);
            }
            let Span { least, spread } = self.span(access.pointer, &bounds, &mut { MOST_STEPS })?;
            let expr = least.within(i64::MIN / 4, i64::MAX / 4, &self.cache.maxima)?;
            let bytes = access.bytes + u64::from(u32::try_from(spread).ok()?);
            self.range_at(expr, StaticAccess { bytes, ..*access }, space)
        };
        let ranges: Option<Vec<AccessRange>> = accesses.iter().map(range).collect();
        self.clear_cache();
        ranges.and_then(|ranges| strides::are_disjoint(&ranges, space)).is_some()
    }

    fn span(&mut self, value: Value, bounds: &Maxima, steps: &mut u32) -> Option<Span> {
        let (function, inst) = (&self.kernel.function, &self.kernel.function[value]);
        *steps = steps.checked_sub(1)?;
        let mut scaled = |this: &mut Self, operand: Value, factor: u64| {
            let (span, factor) =
                (this.span(operand, bounds, steps)?, i32::try_from(factor).ok()?.into());
            Some(Span {
                least: span.least.times(factor)?,
                spread: span.spread.checked_mul(factor)?,
            })
        };
        let shift =
            |count: Value| function.constant(count).filter(|&it| it < inst.ty.bits().into());
        match (&inst.op, &inst.args[..]) {
            (Op::Binary(BinaryOp::Shl), &[a, count]) => scaled(self, a, 1 << shift(count)?),
            (Op::Binary(BinaryOp::Mul), &[a, b]) => {
                let (operand, factor) = self.operand_and_factor(a, b)?;
                scaled(self, operand, factor)
            }
            (Op::Binary(BinaryOp::Add) | Op::Offset, &[a, b]) => {
                let (a, b) = (self.span(a, bounds, steps)?, self.span(b, bounds, steps)?);
                Some(Span {
                    least: a.least.plus(b.least)?,
                    spread: a.spread.checked_add(b.spread)?,
                })
            }
            (Op::Binary(BinaryOp::And), &[_, mask]) => Span::up_to(function.constant(mask)?),
            (Op::Binary(BinaryOp::LShr), &[_, count]) => {
                Span::up_to(inst.ty.mask() >> shift(count)?)
            }
            (Op::Binary(BinaryOp::URem), &[_, by]) => Span::up_to(self.bits(by)?.checked_sub(1)?),
            (Op::Convert(Conversion::Truncate) | Op::Confine { .. }, &[a, ..]) => {
                self.span(a, bounds, steps)
            }
            (&Op::Convert(how @ (Conversion::SignExtend | Conversion::ZeroExtend)), &[a]) => {
                let (from, signed) = (function[a].ty, how == Conversion::SignExtend);
                let inner = self.span(a, bounds, steps).filter(|it| {
                    let ends = [Some(it.least), it.least.plus(Affine::of(it.spread))];
                    let fit = |end: Affine| end.without_wrapping(from, signed, &self.cache.maxima);
                    ends.into_iter().all(|end| end.and_then(fit).is_some())
                });
                inner.or_else(|| Span::up_to(from.mask()).filter(|_| !signed))
            }
            _ => self.expr(value).and_then(|expr| self.over_all_iterations(expr, bounds)),
        }
    }

    fn over_all_iterations(&self, mut least: Affine, bounds: &Maxima) -> Option<Span> {
        let mut spread = 0i64;
        for (var, &bound) in bounds.iter().enumerate().skip(LOOPS) {
            let last = self.cache.maxima[var].min(bound);
            let reach = std::mem::take(&mut least.coefficients[var]).checked_mul(last)?;
            least.constant = least.constant.checked_add(reach.min(0))?;
            spread = spread.checked_add(reach.checked_abs()?)?;
        }
        Some(Span { least, spread })
    }
}
