//! Affine expressions for the quotients, remainders and masked bits of other affine expressions.

use super::expression::{Affine, LOOPS};
use super::ids::Split;
use super::prover::Prover;

/// The most runs of set bits that a mask may have.
const MOST_RUNS: u32 = 4;

impl Prover<'_> {
    /// The quotient, rounded down, and the remainder. If they are not affine, this notes a split of
    /// an id that could make them so.
    pub(super) fn divide(&mut self, expr: Affine, divisor: i64) -> Option<(Affine, Affine)> {
        let maxima = &self.cache.maxima;
        let steps = expr.coefficients.map(|step| if step % divisor == 0 { 0 } else { step });
        let rest = Affine { constant: expr.constant.rem_euclid(divisor), coefficients: steps };
        if let Some(rest) = rest.within(0, divisor - 1, maxima) {
            return Some((expr.minus(rest)?.over(divisor)?, rest));
        }
        let split = |var: usize| {
            let step =
                Some(steps[var].checked_abs()?).filter(|&it| it != 0 && divisor % it == 0)?;
            Some(Split { var, radix: divisor / step }).filter(|it| it.radix <= maxima[var])
        };
        self.wanted_split = self.wanted_split.or((0..LOOPS).find_map(split));
        None
    }

    /// The expression of `expr & mask`, for a value of `width` bits.
    pub(super) fn masked(&mut self, expr: Affine, mask: u64, width: u32) -> Option<Affine> {
        let mut below = |bit: u32| match bit {
            _ if bit == width => Some(expr),
            63.. => None,
            _ => Some(self.divide(expr, 1 << bit)?.1),
        };
        let (mut kept, mut left) = (Affine::of(0), mask);
        for _ in 0..MOST_RUNS {
            if left != 0 {
                let start = left.trailing_zeros();
                let end = start + (left >> start).trailing_ones();
                kept = kept.plus(below(end)?.minus(below(start)?)?)?;
                left &= u64::MAX.checked_shl(end).unwrap_or(0);
            }
        }
        (left == 0).then_some(kept)
    }
}
