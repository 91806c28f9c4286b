//! A loop is executed for one arbitrary iteration. That is repeated until what was assumed of the
//! loop's variables at the start agrees with what the iteration does to them.

mod iteration;
mod summary;

use std::collections::BTreeSet;

use clscope_ir::{Block, Function, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::private::Extent;
use super::state::{Arrival, State, Symbolic};
use super::{Executor, Result};
use crate::induction::{closed_form, periodic_form};
use crate::term::{Symbol, Term, Varies};
use iteration::{Iteration, VariableForm, carried};

pub struct LoopInfo {
    pub blocks: FxHashSet<Block>,
    /// The values that are defined in the loop and used after it.
    results: Vec<Value>,
    has_barrier: bool,
}

impl LoopInfo {
    pub fn new(function: &Function, found: clscope_passes::Loop) -> LoopInfo {
        let inside = || found.blocks.iter().map(|&block| &function[block]);
        let own: FxHashSet<Value> =
            inside().flat_map(|block| block.params.iter().chain(&block.insts)).copied().collect();
        let outside = function.blocks.iter().filter(|(block, _)| !found.blocks.contains(block));
        let used = outside.flat_map(|(_, block)| {
            let args = block.insts.iter().flat_map(|&value| &function[value].args);
            args.copied().chain(block.exit.operands())
        });
        let results = BTreeSet::from_iter(used.filter(|value| own.contains(value)));
        let has_barrier =
            inside().flat_map(|it| &it.insts).any(|&it| function[it].op == Op::Barrier);
        LoopInfo { blocks: found.blocks, results: results.into_iter().collect(), has_barrier }
    }
}

/// The length of each list that an iteration appends to, so that the iteration can be undone.
#[derive(Clone, Copy)]
struct Checkpoint {
    accesses: usize,
    error_points: usize,
    convergences: usize,
    loops: usize,
    assumptions: usize,
    user_invariants: usize,
    log: usize,
}

impl Executor<'_> {
    /// Executes a loop, and returns the jumps out of it.
    pub(super) fn run_loop(
        &mut self,
        header: Block,
        info: &LoopInfo,
        args: Vec<Symbolic>,
    ) -> Result<Vec<Arrival>> {
        let (entry, checkpoint) = (self.state.clone(), self.checkpoint());
        self.loc = self.function[header].exit.loc;
        let at = self.here();
        let counter = self.terms.fresh(64, Varies::Never, &[]);
        self.counters.push(counter);
        let (iteration, written) = self.stable_iteration(header, info, &args)?;
        let last = self.summarise(at, &iteration, checkpoint, entry.path.len());
        self.counters.pop();
        self.state = entry;
        self.havoc_shared();
        self.log.truncate(checkpoint.log);
        written.iter().for_each(|&extent| self.havoc(extent));
        Ok(self.leave(info, iteration.exits, checkpoint, (counter, last)))
    }

    /// Executes the iteration until the forms of its variables stop changing. Also returns the
    /// private memory that the loop may write.
    fn stable_iteration(
        &mut self,
        header: Block,
        info: &LoopInfo,
        args: &[Symbolic],
    ) -> Result<(Iteration, BTreeSet<Extent>)> {
        let (entry, checkpoint) = (self.state.clone(), self.checkpoint());
        let first = carried(args, &entry, info);
        let optimistic: Vec<VariableForm> =
            first.iter().map(|&it| VariableForm::Open(self.terms.varies(it))).collect();
        let (mut forms, mut written) = (optimistic.clone(), BTreeSet::new());
        loop {
            self.rewind(checkpoint, &entry);
            written.iter().for_each(|&extent| self.havoc(extent));
            let iteration = self.iteration(header, info, args, &first, forms)?;
            let known = written.len();
            written.extend(self.log[checkpoint.log..].iter().map(|entry| self.extent(entry)));
            if written.len() > known {
                forms = optimistic.clone();
                continue;
            }
            forms = (0..first.len()).map(|at| self.revised(&iteration, at)).collect();
            if forms == iteration.forms {
                return Ok((iteration, written));
            }
        }
    }

    fn revised(&mut self, iteration: &Iteration, at: usize) -> VariableForm {
        let VariableForm::Open(varies) = iteration.forms[at] else { return iteration.forms[at] };
        let (variable, counter) = (&iteration.variables[at], self.counter());
        let closed = closed_form(self.terms, variable, counter)
            .or_else(|| periodic_form(self.terms, &iteration.variables, at, counter));
        closed.map_or(
            VariableForm::Open(varies.max(self.terms.varies(variable.next))),
            VariableForm::Closed,
        )
    }

    fn counter(&self) -> Term {
        *self.counters.last().expect("a loop is open")
    }

    /// Rewrites the loop's results and exits in terms of its last iteration.
    fn leave(
        &mut self,
        info: &LoopInfo,
        mut exits: Vec<Arrival>,
        checkpoint: Checkpoint,
        (counter, last): (Term, Symbol),
    ) -> Vec<Arrival> {
        let to_last =
            &mut FxHashMap::from_iter([(counter, self.terms.apply(last, &self.counters))]);
        for at in checkpoint.assumptions..self.trace.assumptions.len() {
            let in_last = self.terms.substitute(self.trace.assumptions[at], to_last);
            self.trace.assumptions.push(in_last);
        }
        for value in &info.results {
            self.values.entry(*value).and_modify(|value| value.substitute(self.terms, to_last));
        }
        if let [only] = &mut exits[..] {
            only.state.path.truncate(self.state.path.len());
        }
        for Arrival { state, args, .. } in &mut exits {
            state.path.iter_mut().for_each(|term| *term = self.terms.substitute(*term, to_last));
            state.variables().for_each(|term| *term = self.terms.substitute(*term, to_last));
            args.iter_mut().for_each(|arg| arg.substitute(self.terms, to_last));
        }
        exits
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            accesses: self.trace.accesses.len(),
            error_points: self.trace.error_points.len(),
            convergences: self.trace.convergences.len(),
            loops: self.trace.loops.len(),
            assumptions: self.trace.assumptions.len(),
            user_invariants: self.user_invariants.len(),
            log: self.log.len(),
        }
    }

    fn rewind(&mut self, checkpoint: Checkpoint, state: &State) {
        self.trace.accesses.truncate(checkpoint.accesses);
        self.trace.error_points.truncate(checkpoint.error_points);
        self.trace.convergences.truncate(checkpoint.convergences);
        self.trace.loops.truncate(checkpoint.loops);
        self.trace.assumptions.truncate(checkpoint.assumptions);
        self.user_invariants.truncate(checkpoint.user_invariants);
        self.log.truncate(checkpoint.log);
        self.havoc_shared();
        self.state = state.clone();
    }
}
