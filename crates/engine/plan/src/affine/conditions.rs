//! What the branches on the way to a block say about the counts.

use clscope_ir::{BinaryOp, Block, Comparison, ExitKind, Op, Type, Value};

use super::Prover;
use super::form::{Form, Lasts};

/// Further up the dominator tree than this, branches are not looked at.
const MOST_BLOCKS: usize = 64;
/// Of the `and`, `or` and `min` operations that one condition is taken apart through.
const MOST_NESTED: u32 = 4;

/// What holds of a form.
#[derive(Clone, Copy)]
pub(super) enum Fact {
    AtMostZero(Form),
    NotZero(Form),
}

impl Fact {
    /// The last value of a count for which it can hold, if it has held for all before.
    pub fn limit_on_loop(self, index: usize, lasts: &Lasts) -> Option<i64> {
        match self {
            Fact::AtMostZero(form) => form.limit_on(index, lasts),
            Fact::NotZero(form) => {
                let step = form.steps[index];
                let start = form.minus(Form::count(index, step))?.as_constant()?;
                let meets_zero = start.checked_rem(step)? == 0 && start / step <= 0;
                meets_zero.then(|| !(start / step))
            }
        }
    }
}

impl Prover<'_> {
    /// What holds in a block, by the branches that every way from `top` to it takes.
    pub(super) fn facts_in(&mut self, block: Block, top: Block, facts: &mut Vec<Fact>) {
        let cfg = &self.kernel.cfg;
        for below in cfg.dominators(block).take_while(|&it| it != top).take(MOST_BLOCKS) {
            if let [above] = cfg.predecessors[below][..] {
                self.facts_on_edge(above, below, facts);
            }
        }
    }

    /// The edge must be the only one between the two.
    pub(super) fn facts_on_edge(&mut self, from: Block, to: Block, facts: &mut Vec<Fact>) {
        let exit = &self.kernel.function[from].exit;
        if exit.kind == ExitKind::Branch {
            self.assume(exit.args[0], exit.edges[0].block == to, MOST_NESTED, facts);
        }
    }

    fn assume(&mut self, condition: Value, holds: bool, depth: u32, facts: &mut Vec<Fact>) {
        let function = &self.kernel.function;
        let (inst, Some(depth)) = (&function[condition], depth.checked_sub(1)) else { return };
        let is = |value: Value, truth: bool| function.constant(value) == Some(truth.into());
        let both = match (&inst.op, &inst.args[..]) {
            (&Op::Compare(test), &[a, b]) => return self.compare(test, holds, a, b, facts),
            (Op::Binary(BinaryOp::Xor), &[a, b]) if is(b, true) => {
                return self.assume(a, !holds, depth, facts);
            }
            (Op::Binary(BinaryOp::And), &[a, b]) if holds => [a, b],
            (Op::Binary(BinaryOp::Or), &[a, b]) if !holds => [a, b],
            (Op::Select, &[a, b, other]) if holds && is(other, false) => [a, b],
            (Op::Select, &[a, other, b]) if !holds && is(other, true) => [a, b],
            _ => return,
        };
        both.into_iter().for_each(|part| self.assume(part, holds, depth, facts));
    }

    fn compare(
        &mut self,
        test: Comparison,
        holds: bool,
        a: Value,
        b: Value,
        facts: &mut Vec<Fact>,
    ) {
        use Comparison::*;
        match test {
            SLt | SLe | ULt | ULe => {
                let (signed, is_strict) = (matches!(test, SLt | SLe), matches!(test, SLt | ULt));
                let (low, high) = if holds { (a, b) } else { (b, a) };
                self.below(low, high, signed, is_strict == holds, MOST_NESTED, facts);
            }
            Eq | Ne if holds == (test == Eq) => {
                self.below(a, b, true, false, 1, facts);
                self.below(b, a, true, false, 1, facts);
            }
            Eq | Ne => facts.extend(self.difference(a, b, true).map(Fact::NotZero)),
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
        facts: &mut Vec<Fact>,
    ) {
        let inst = &self.kernel.function[high];
        let least = Op::Binary(if signed { BinaryOp::SMin } else { BinaryOp::UMin });
        if inst.op == least && depth > 1 {
            for &bound in &inst.args {
                self.below(low, bound, signed, is_strict, depth - 1, facts);
            }
        } else if let Some(difference) = self.difference(low, high, signed) {
            facts.extend(difference.plus(Form::of(is_strict.into())).map(Fact::AtMostZero));
        }
    }

    fn difference(&mut self, a: Value, b: Value, signed: bool) -> Option<Form> {
        let ty =
            Some(self.kernel.function[a].ty).filter(|ty| !matches!(ty, Type::Ptr | Type::Bool))?;
        let (a, b) = (self.form(a)?, self.form(b)?);
        let lasts = &self.known.lasts;
        a.exactly(ty, signed, lasts)?.minus(b.exactly(ty, signed, lasts)?)
    }
}
