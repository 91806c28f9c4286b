//! Derives constraints on the variables from the branches that lead to a block.

use clscope_ir::{BinaryOp, Block, Comparison, ExitKind, Op, Type, Value};

use super::expression::{Affine, Maxima};
use super::prover::Prover;

/// The most dominators of a block whose branches are examined.
const MOST_BLOCKS: usize = 64;
/// The deepest nesting of `and`, `or` and `min` operations that a condition is decomposed through.
const MOST_NESTED: u32 = 4;

/// A condition that an affine expression is known to satisfy.
#[derive(Clone, Copy)]
pub(super) enum Constraint {
    AtMostZero(Affine),
    NotZero(Affine),
}

impl Constraint {
    /// The last value of the loop variable `index` for which the constraint can hold, given that it
    /// held for every earlier value.
    pub fn limit_on_loop(self, index: usize, maxima: &Maxima) -> Option<i64> {
        match self {
            Constraint::AtMostZero(expr) => expr.limit_on(index, maxima),
            Constraint::NotZero(expr) => {
                let step = expr.coefficients[index];
                let start = expr.minus(Affine::var(index, step))?.as_constant()?;
                let meets_zero = start.checked_rem(step)? == 0 && start / step <= 0;
                meets_zero.then(|| !(start / step))
            }
        }
    }
}

impl Prover<'_> {
    /// Collects the constraints of the branches that every path from `top` to `block` takes.
    pub(super) fn constraints_in(
        &mut self,
        block: Block,
        top: Block,
        constraints: &mut Vec<Constraint>,
    ) {
        let cfg = &self.kernel.cfg;
        for below in cfg.dominators(block).take_while(|&it| it != top).take(MOST_BLOCKS) {
            if let [above] = cfg.predecessors[below][..] {
                self.constraints_on_edge(above, below, constraints);
            }
        }
    }

    /// Collects the constraints of taking an edge, which must be the only edge from `from` to `to`.
    pub(super) fn constraints_on_edge(
        &mut self,
        from: Block,
        to: Block,
        constraints: &mut Vec<Constraint>,
    ) {
        let exit = &self.kernel.function[from].exit;
        if exit.kind == ExitKind::Branch {
            self.assume(exit.args[0], exit.edges[0].block == to, MOST_NESTED, constraints);
        }
    }

    fn assume(
        &mut self,
        condition: Value,
        holds: bool,
        depth: u32,
        constraints: &mut Vec<Constraint>,
    ) {
        let function = &self.kernel.function;
        let (inst, Some(depth)) = (&function[condition], depth.checked_sub(1)) else { return };
        let is = |value: Value, truth: bool| function.constant(value) == Some(truth.into());
        let both = match (&inst.op, &inst.args[..]) {
            (&Op::Compare(test), &[a, b]) => return self.compare(test, holds, a, b, constraints),
            (Op::Binary(BinaryOp::Xor), &[a, b]) if is(b, true) => {
                return self.assume(a, !holds, depth, constraints);
            }
            (Op::Binary(BinaryOp::And), &[a, b]) if holds => [a, b],
            (Op::Binary(BinaryOp::Or), &[a, b]) if !holds => [a, b],
            (Op::Select, &[a, b, other]) if holds && is(other, false) => [a, b],
            (Op::Select, &[a, other, b]) if !holds && is(other, true) => [a, b],
            _ => return,
        };
        both.into_iter().for_each(|part| self.assume(part, holds, depth, constraints));
    }

    fn compare(
        &mut self,
        test: Comparison,
        holds: bool,
        a: Value,
        b: Value,
        constraints: &mut Vec<Constraint>,
    ) {
        use Comparison::*;
        match test {
            SLt | SLe | ULt | ULe => {
                let (signed, is_strict) = (matches!(test, SLt | SLe), matches!(test, SLt | ULt));
                let (low, high) = if holds { (a, b) } else { (b, a) };
                self.below(low, high, signed, is_strict == holds, MOST_NESTED, constraints);
            }
            Eq | Ne if holds == (test == Eq) => {
                self.below(a, b, true, false, 1, constraints);
                self.below(b, a, true, false, 1, constraints);
            }
            Eq | Ne => constraints.extend(self.difference(a, b, true).map(Constraint::NotZero)),
            FEq | FNe | FLt | FLe => {}
        }
    }

    fn below(
        &mut self,
        low: Value,
        high: Value,
        signed: bool,
        is_strict: bool,
        depth: u32,
        constraints: &mut Vec<Constraint>,
    ) {
        let inst = &self.kernel.function[high];
        let least = Op::Binary(if signed { BinaryOp::SMin } else { BinaryOp::UMin });
        if inst.op == least && depth > 1 {
            for &bound in &inst.args {
                self.below(low, bound, signed, is_strict, depth - 1, constraints);
            }
        } else if let Some(difference) = self.difference(low, high, signed) {
            constraints
                .extend(difference.plus(Affine::of(is_strict.into())).map(Constraint::AtMostZero));
        }
    }

    fn difference(&mut self, a: Value, b: Value, signed: bool) -> Option<Affine> {
        let ty =
            Some(self.kernel.function[a].ty).filter(|ty| !matches!(ty, Type::Ptr | Type::Bool))?;
        let (a, b) = (self.expr(a)?, self.expr(b)?);
        let maxima = &self.cache.maxima;
        a.without_wrapping(ty, signed, maxima)?.minus(b.without_wrapping(ty, signed, maxima)?)
    }
}
