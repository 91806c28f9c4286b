//! A loop is run for one arbitrary pass. That is repeated until what the pass was told of the
//! loop's variables agrees with what it does to them.

mod pass;
mod summary;

use std::collections::BTreeSet;

use clscope_ir::{Block, Function, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::private::Extent;
use super::state::{Arrival, State, Symbolic};
use super::{Executor, Result};
use crate::induction::{closed_form, periodic_form};
use crate::term::{Term, Unknown, Varies};
use pass::{Form, Pass, carried};

pub struct Shape {
    pub blocks: FxHashSet<Block>,
    /// Its values that are used after it.
    results: Vec<Value>,
    has_barrier: bool,
}

impl Shape {
    pub fn new(function: &Function, found: clscope_passes::Loop) -> Shape {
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
        Shape { blocks: found.blocks, results: results.into_iter().collect(), has_barrier }
    }
}

/// The length of each list that a pass adds to.
#[derive(Clone, Copy)]
struct Mark {
    accesses: usize,
    hazards: usize,
    meetings: usize,
    loops: usize,
    assumptions: usize,
    claims: usize,
    log: usize,
}

impl Executor<'_> {
    /// Returns the jumps out of it.
    pub(super) fn run_loop(
        &mut self,
        header: Block,
        shape: &Shape,
        args: Vec<Symbolic>,
    ) -> Result<Vec<Arrival>> {
        let (entry, mark) = (self.state.clone(), self.mark());
        self.loc = self.function[header].exit.loc;
        let at = self.here();
        let counter = self.terms.fresh(64, Varies::Never, &[]);
        self.counters.push(counter);
        let (pass, written) = self.steady_pass(header, shape, &args)?;
        let last = self.summarise(at, &pass, mark, entry.path.len());
        self.counters.pop();
        self.state = entry;
        self.forget_shared();
        self.log.truncate(mark.log);
        written.iter().for_each(|&extent| self.forget(extent));
        Ok(self.leave(shape, pass.exits, mark, (counter, last)))
    }

    /// Also returns the private memory that the loop may write.
    fn steady_pass(
        &mut self,
        header: Block,
        shape: &Shape,
        args: &[Symbolic],
    ) -> Result<(Pass, BTreeSet<Extent>)> {
        let (entry, mark) = (self.state.clone(), self.mark());
        let first = carried(args, &entry, shape);
        let hoped: Vec<Form> = first.iter().map(|&it| Form::Open(self.terms.varies(it))).collect();
        let (mut forms, mut written) = (hoped.clone(), BTreeSet::new());
        loop {
            self.rewind(mark, &entry);
            written.iter().for_each(|&extent| self.forget(extent));
            let pass = self.pass(header, shape, args, &first, forms)?;
            let known = written.len();
            written.extend(self.log[mark.log..].iter().map(|entry| self.extent(entry)));
            if written.len() > known {
                forms = hoped.clone();
                continue;
            }
            forms = (0..first.len()).map(|at| self.revised(&pass, at)).collect();
            if forms == pass.forms {
                return Ok((pass, written));
            }
        }
    }

    fn revised(&mut self, pass: &Pass, at: usize) -> Form {
        let Form::Open(varies) = pass.forms[at] else { return pass.forms[at] };
        let (variable, counter) = (&pass.variables[at], self.counter());
        let closed = closed_form(self.terms, variable, counter)
            .or_else(|| periodic_form(self.terms, &pass.variables, at, counter));
        closed.map_or(Form::Open(varies.max(self.terms.varies(variable.next))), Form::Closed)
    }

    fn counter(&self) -> Term {
        *self.counters.last().expect("a loop is open")
    }

    /// What comes after a loop sees its last pass.
    fn leave(
        &mut self,
        shape: &Shape,
        mut exits: Vec<Arrival>,
        mark: Mark,
        (counter, last): (Term, Unknown),
    ) -> Vec<Arrival> {
        let to_last =
            &mut FxHashMap::from_iter([(counter, self.terms.apply(last, &self.counters))]);
        for at in mark.assumptions..self.trace.assumptions.len() {
            let in_last = self.terms.substitute(self.trace.assumptions[at], to_last);
            self.trace.assumptions.push(in_last);
        }
        for value in &shape.results {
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

    fn mark(&self) -> Mark {
        Mark {
            accesses: self.trace.accesses.len(),
            hazards: self.trace.hazards.len(),
            meetings: self.trace.meetings.len(),
            loops: self.trace.loops.len(),
            assumptions: self.trace.assumptions.len(),
            claims: self.claims.len(),
            log: self.log.len(),
        }
    }

    fn rewind(&mut self, mark: Mark, state: &State) {
        self.trace.accesses.truncate(mark.accesses);
        self.trace.hazards.truncate(mark.hazards);
        self.trace.meetings.truncate(mark.meetings);
        self.trace.loops.truncate(mark.loops);
        self.trace.assumptions.truncate(mark.assumptions);
        self.claims.truncate(mark.claims);
        self.log.truncate(mark.log);
        self.forget_shared();
        self.state = state.clone();
    }
}
