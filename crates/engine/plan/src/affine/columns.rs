//! The column test, for indices such as `row * size + id` whose row may be any value at all.
//!
//! Modulo the length of a row, the unknown part of such an offset vanishes. Accesses whose remainders
//! are disjoint are disjoint too. The length must be a power of two, so that overflow changes nothing.

use clscope_analysis::StaticAccess;
use clscope_ir::{BinaryOp, Conversion, Op, Space, Type, Value};

use super::expression::Affine;
use super::prover::Prover;
use super::ranges::AccessRange;
use super::strides;

/// The most operations that are followed from one offset.
pub(super) const MOST_STEPS: u32 = 32;

impl Prover<'_> {
    pub fn is_race_free_by_columns(&mut self, accesses: &[StaticAccess], space: Space) -> bool {
        let items =
            if space == Space::Local { self.range.group_items() } else { self.range.items() };
        let widest = accesses.iter().map(|access| access.bytes).max().unwrap_or(1);
        let Some(row) = items.checked_mul(widest).filter(|&it| it <= 1 << 40) else { return false };
        let row = row.next_power_of_two() as i64;
        let range = |access: &StaticAccess| {
            let expr = self.remainder(access.pointer, row, &mut { MOST_STEPS })?.modulo(row);
            let expr = expr.within(0, row - access.bytes as i64, &self.cache.maxima)?;
            self.range_at(expr, *access, space)
        };
        let ranges: Option<Vec<AccessRange>> = accesses.iter().map(range).collect();
        ranges.and_then(|ranges| strides::are_disjoint(&ranges, space)).is_some()
    }

    /// Of a product's operands, the one that may vary, and the value of the other.
    pub(super) fn operand_and_factor(&mut self, a: Value, b: Value) -> Option<(Value, u64)> {
        self.bits(b).map(|it| (a, it)).or_else(|| Some((b, self.bits(a)?)))
    }

    /// An expression that equals the value modulo a power of two.
    fn remainder(&mut self, value: Value, modulus: i64, steps: &mut u32) -> Option<Affine> {
        let inst = &self.kernel.function[value];
        *steps = steps.checked_sub(1)?;
        if modulus == 1 {
            return Some(Affine::of(0));
        }
        (inst.ty == Type::Ptr || modulus as u64 - 1 <= inst.ty.mask()).then_some(())?;
        let mut scaled = |this: &mut Self, operand: Value, factor: u64| {
            let (factor, shift) = (factor as i64 & (modulus - 1), factor.trailing_zeros());
            this.remainder(operand, (modulus >> shift.min(62)).max(1), steps)?.times(factor)
        };
        use Conversion::{SignExtend, Truncate, ZeroExtend};
        match (&inst.op, &inst.args[..]) {
            (Op::Binary(BinaryOp::Shl), &[a, count]) => {
                let count = self.bits(count).filter(|&it| it < inst.ty.bits().into())?;
                scaled(self, a, 1 << count)
            }
            (Op::Binary(BinaryOp::Mul), &[a, b]) => {
                let (operand, factor) = self.operand_and_factor(a, b)?;
                scaled(self, operand, factor)
            }
            (Op::Binary(BinaryOp::Add) | Op::Offset, &[a, b]) => {
                self.remainder(a, modulus, steps)?.plus(self.remainder(b, modulus, steps)?)
            }
            (Op::Convert(SignExtend | ZeroExtend | Truncate) | Op::Confine { .. }, &[a, ..]) => {
                self.remainder(a, modulus, steps)
            }
            _ => self.expr(value),
        }
    }
}
