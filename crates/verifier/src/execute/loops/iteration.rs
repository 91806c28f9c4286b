//! One iteration of a loop, given what is assumed of the loop's variables.

use std::collections::BTreeSet;

use clscope_ir::{Block, Value};

use super::LoopInfo;
use crate::execute::state::{Arrival, Pointer, State, Symbolic};
use crate::execute::{Executor, Result};
use crate::induction::Variable;
use crate::objects::WILD;
use crate::term::{Term, Varies};

/// A loop variable either has a formula in the loop's counter, or is an arbitrary value.
#[derive(Clone, Copy, PartialEq)]
pub enum VariableForm {
    Closed(Term),
    Open(Varies),
}

pub struct Iteration {
    /// The loop's variables, in the order that [`carried`] gives.
    pub variables: Vec<Variable>,
    pub forms: Vec<VariableForm>,
    /// How many of the variables are scalars or pointer offsets of the program. These come first.
    pub scalars: usize,
    pub continues: Term,
    pub exits: Vec<Arrival>,
}

/// The loop-carried state: scalars and pointer offsets, then pointers' objects, then barrier
/// intervals.
pub fn carried(args: &[Symbolic], state: &State, info: &LoopInfo) -> Vec<Term> {
    let scalars = args.iter().map(|arg| match arg {
        Symbolic::Bits(bits) => *bits,
        Symbolic::Pointer(pointer) => pointer.offset,
        Symbolic::Parts(_) => unreachable!("several results are only read with `Part`"),
    });
    let objects = args.iter().filter_map(|arg| match arg {
        Symbolic::Pointer(pointer) => Some(pointer.object),
        Symbolic::Bits(_) | Symbolic::Parts(_) => None,
    });
    scalars
        .chain(objects)
        .chain(state.intervals.iter().copied().filter(|_| info.has_barrier))
        .collect()
}

impl Executor<'_> {
    pub(super) fn iteration(
        &mut self,
        header: Block,
        info: &LoopInfo,
        args: &[Symbolic],
        first: &[Term],
        forms: Vec<VariableForm>,
    ) -> Result<Iteration> {
        let entry = self.state.clone();
        let current = |(&first, &form): (&Term, &VariableForm)| match form {
            VariableForm::Closed(term) => term,
            VariableForm::Open(varies) => self.arbitrary(self.terms.width(first), varies),
        };
        let now: Vec<Term> = first.iter().zip(&forms).map(current).collect();
        if info.has_barrier {
            self.state.intervals = now[now.len() - self.state.intervals.len()..].to_vec();
        }
        let params = &self.function[header].params;
        let mut pointers = Vec::new();
        let mut objects = now[args.len()..].iter();
        for (at, ((&param, arg), &now)) in params.iter().zip(args).zip(&now).enumerate() {
            let value = match arg {
                Symbolic::Pointer(first) => {
                    let object = *objects.next().expect("each pointer carries its object");
                    let (object, is_guess) = self.carried_object(param, first, object);
                    let pointer = Pointer { object, offset: now, windows: first.windows.clone() };
                    pointers.push((at, pointer.clone(), is_guess));
                    Symbolic::Pointer(pointer)
                }
                Symbolic::Bits(_) | Symbolic::Parts(_) => Symbolic::Bits(now),
            };
            self.values.insert(param, value);
        }
        let jumps = self.region(header, Some(info))?;
        let (again, exits): (Vec<_>, Vec<_>) =
            jumps.into_iter().partition(|jump| jump.to == header);
        let (mut continues, mut next) = (self.terms.truth(false), now.clone());
        if !again.is_empty() {
            let Arrival { state, args, .. } = self.merge(again);
            (continues, next) =
                (self.terms.all(&state.path[entry.path.len()..]), carried(&args, &state, info));
            (self.state, self.loc) = (state, self.function[header].exit.loc);
            for (at, pointer, is_guess) in pointers {
                let Symbolic::Pointer(after) = &args[at] else {
                    unreachable!("a block parameter has one type")
                };
                let moves = is_guess && after.object != pointer.object;
                let changes =
                    self.terms.truth(moves || !pointer.windows.starts_with(&after.windows));
                self.unmodelled(changes, "a pointer that a loop moves from one array to another");
            }
            for (copy, &before) in entry.pending.iter().enumerate() {
                let is_restarted = self.terms.ne(self.state.events[copy], entry.events[copy]);
                let was_idle = self.terms.not(before);
                let is_new = self.terms.or(is_restarted, was_idle);
                let outlives = self.terms.and(self.state.pending[copy], is_new);
                self.unmodelled(
                    outlives,
                    "an asynchronous copy that outlives its iteration of a loop",
                );
            }
        }
        let variables =
            (0..now.len()).map(|at| Variable { first: first[at], now: now[at], next: next[at] });
        Ok(Iteration {
            variables: variables.collect(),
            forms,
            scalars: args.len(),
            continues,
            exits,
        })
    }

    /// The object of a loop-carried pointer, and whether it is only assumed not to change.
    fn carried_object(&mut self, param: Value, first: &Pointer, now: Term) -> (Term, bool) {
        let targets = &self.analysis.pointers.targets[param];
        if targets.unknown || targets.only().is_some() {
            return (first.object, targets.unknown);
        }
        // Null sorts first, so it is also the fallback for a pointer that was never set.
        let mut choice = None;
        for &root in BTreeSet::from_iter(&targets.roots) {
            let own = self.object_term(self.objects.at(root).0);
            let is_it = self.terms.eq(now, own);
            choice = Some(choice.map_or(own, |others| self.terms.ite(is_it, own, others)));
        }
        (choice.unwrap_or_else(|| self.object_term(WILD)), false)
    }
}
