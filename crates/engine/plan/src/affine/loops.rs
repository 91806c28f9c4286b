//! Induction variables with constant steps, and the trip counts of their loops.

use clscope_ir::{BinaryOp, Block, Conversion, Op, Type, Value};

use super::expression::{Affine, VARS};
use super::prover::Prover;

/// The most operations between a variable's value in one iteration and its value in the next.
const MOST_CHAINED: u32 = 8;

impl Prover<'_> {
    /// The affine expression of a loop header's parameter.
    pub(super) fn variable(&mut self, param: Value) -> Option<Affine> {
        let (header, position) = *self.kernel.accesses.loop_variables.get(&param)?;
        let (sync, cfg) = (&self.kernel.sync, &self.kernel.cfg);
        // The assumed constants hold for a single iteration, so a loop that contains a rendezvous
        // gets no iteration variable.
        if let Some(constants) = &self.constants
            && (sync.barrier_loops.contains(&header)
                || sync.counted_loops.iter().any(|it| it.header == header))
        {
            return constants.get(&param).copied().map(Affine::of);
        }
        let [(_, entry), (latch, back)] = cfg.edges_into_loop(&self.kernel.function, header)?;
        let start = self.expr(entry.args[position])?;
        let ty = self.kernel.function[param].ty;
        let step = self.increment(param, back.args[position], MOST_CHAINED)?;
        let var = match self.cache.loops.get(&header) {
            Some(&var) => var?,
            None => self.count_iterations(header, latch)?,
        };
        start.plus(Affine::var(var, ty.signed(step as u64 & ty.mask())))
    }

    /// Whether a parameter is an induction variable whose loop may have more than `steps`
    /// iterations.
    pub(super) fn counts_beyond(&mut self, param: Value, steps: i64) -> bool {
        let (header, position) = self.kernel.accesses.loop_variables[&param];
        let edges = self.kernel.cfg.edges_into_loop(&self.kernel.function, header);
        let Some([_, (_, back)]) = edges else { return false };
        self.increment(param, back.args[position], MOST_CHAINED).is_some() && {
            let var = self.expr(param).and(self.cache.loops.get(&header).copied().flatten());
            var.is_none_or(|var| self.cache.maxima[var] > steps)
        }
    }

    /// The constant difference `value - variable`, modulo the variable's width.
    fn increment(&mut self, variable: Value, value: Value, depth: u32) -> Option<i64> {
        if value == variable {
            return Some(0);
        }
        let function = &self.kernel.function;
        let (inst, depth) = (&function[value], depth.checked_sub(1)?);
        if inst.ty == Type::Bool || inst.ty.bytes() < function[variable].ty.bytes() {
            return None;
        }
        let mut sum = |moved: usize, sign: i64| {
            let so_far = self.increment(variable, inst.args[moved], depth)?;
            so_far.checked_add(self.expr(inst.args[1 - moved])?.as_constant()?.checked_mul(sign)?)
        };
        match inst.op {
            Op::Binary(BinaryOp::Add) => sum(0, 1).or_else(|| sum(1, 1)),
            Op::Binary(BinaryOp::Sub) => sum(0, -1),
            Op::Offset => sum(0, 1),
            Op::Convert(Conversion::Truncate | Conversion::SignExtend | Conversion::ZeroExtend) => {
                self.increment(variable, inst.args[0], depth)
            }
            _ => None,
        }
    }

    /// Gives the loop an iteration variable, whose maximum is an iteration that cannot take the
    /// back edge.
    ///
    /// The maximum is first guessed as if nothing could wrap around. The guess is right if it still
    /// bounds the loop when every expression is checked for wrapping up to that iteration.
    fn count_iterations(&mut self, header: Block, latch: Block) -> Option<usize> {
        let (before, var) = (self.cache.clone(), self.cache.vars_used);
        let try_with = |prover: &mut Self, last: i64| {
            prover.cache = before.clone();
            prover.cache.vars_used += 1;
            prover.cache.maxima[var] = last;
            prover.cache.loops.insert(header, Some(var));
            // The loop's condition may need the induction variable that is being computed, so the
            // placeholders for unfinished values are dropped.
            prover.cache.exprs.retain(|_, expr| expr.is_some());
            let mut constraints = Vec::new();
            prover.constraints_on_edge(latch, header, &mut constraints);
            prover.constraints_in(latch, header, &mut constraints);
            let limits =
                constraints.iter().filter_map(|it| it.limit_on_loop(var, &prover.cache.maxima));
            limits.min()?.max(-1).checked_add(1)
        };
        let guess = (var < VARS).then(|| try_with(self, 0)).flatten();
        if guess.is_some_and(|guess| try_with(self, guess).is_some_and(|last| last <= guess)) {
            return Some(var);
        }
        self.cache = before;
        self.cache.loops.insert(header, None);
        None
    }
}
