//! Proof obligations. Each way in which a kernel could be wrong is a formula about one or two
//! work-items, and the kernel is right if none of the formulas is satisfiable.

mod atomic_counters;
mod race;

use std::collections::BTreeMap;

use clscope_ir::{Loc, Space};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::Facts;
use crate::objects::{Memory, ObjectId, Objects};
use crate::term::{Symbol, Term, Terms, Varies};
use crate::trace::{AccessKind, BugKind, Trace};

#[derive(Clone, Copy)]
pub enum Obligation {
    ErrorPoint(usize),
    Convergence(usize),
    /// The indices of two accesses, the first no later in the kernel than the second.
    Race(usize, usize, Pair),
}

/// How the two work-items of a formula are related.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pair {
    OneGroup,
    TwoGroups,
    /// In one group, and in the same iteration of every loop.
    SameIteration,
}

pub struct Formula {
    pub term: Term,
    /// A stricter formula, harder to solve, in which stores of the same value don't race.
    pub exact: Option<Term>,
    /// The object of each access, and where the access ends in that object's memory.
    pub reaches: Vec<(ObjectId, Term)>,
}

impl Obligation {
    pub fn all(trace: &Trace, objects: &Objects) -> Vec<Obligation> {
        let mut all: Vec<_> = (0..trace.error_points.len()).map(Obligation::ErrorPoint).collect();
        all.extend((0..trace.convergences.len()).map(Obligation::Convergence));
        let mut by_memory = BTreeMap::<Memory, [Vec<usize>; 2]>::new();
        for (second, access) in trace.accesses.iter().enumerate() {
            let object = &objects[access.object];
            let [reads, writes] = by_memory.entry(object.memory).or_default();
            if access.writes { &mut *writes } else { &mut *reads }.push(second);
            for &first in
                writes.iter().chain(reads.iter().take(if access.writes { usize::MAX } else { 0 }))
            {
                all.push(Obligation::Race(first, second, Pair::OneGroup));
                if object.space != Space::Local {
                    all.push(Obligation::Race(first, second, Pair::TwoGroups));
                }
            }
        }
        all
    }

    pub fn bug_kind(self, trace: &Trace) -> (BugKind, Vec<Loc>) {
        match self {
            Obligation::ErrorPoint(at) => {
                (trace.error_points[at].kind.clone(), vec![trace.error_points[at].at.loc])
            }
            Obligation::Convergence(at) => {
                (BugKind::Divergence, vec![trace.convergences[at].at.loc])
            }
            Obligation::Race(first, second, _) => {
                let [first, second] = [first, second].map(|at| &trace.accesses[at]);
                let is_awaited =
                    [first, second].iter().any(|it| matches!(it.kind, AccessKind::Awaited));
                let bug_kind = if is_awaited { BugKind::Reuse } else { BugKind::Race };
                (bug_kind(first.object), vec![second.at.loc, first.at.loc])
            }
        }
    }
}

pub struct Encoder<'a> {
    trace: &'a Trace,
    objects: &'a Objects,
    items: u64,
    facts: Facts<'a>,
    counters: FxHashSet<Symbol>,
    contexts: FxHashMap<usize, Term>,
    seconds: FxHashMap<Pair, FxHashMap<Term, Term>>,
}

impl<'a> Encoder<'a> {
    pub fn new(terms: &Terms, trace: &'a Trace, objects: &'a Objects, items: u64) -> Encoder<'a> {
        let counters = trace.loops.iter().filter_map(|it| terms.symbol_of(it.counter())).collect();
        let (facts, contexts, seconds) =
            (Facts::new(terms, trace, None), Default::default(), Default::default());
        Encoder { trace, objects, items, facts, counters, contexts, seconds }
    }

    pub fn formula(&mut self, terms: &mut Terms, obligation: Obligation) -> Formula {
        let term = match obligation {
            Obligation::ErrorPoint(at) => {
                self.facts.reaching(terms, self.trace.error_points[at].at, &[])
            }
            Obligation::Convergence(at) => self.divergence(terms, at),
            Obligation::Race(first, second, pair) => {
                return self.race(terms, [first, second], pair);
            }
        };
        Formula { term, exact: None, reaches: Vec::new() }
    }

    fn second(&mut self, terms: &mut Terms, term: Term, pair: Pair) -> Term {
        terms.for_second(term, self.seconds.entry(pair).or_default(), |symbol, varies| match varies
        {
            Varies::ByItem => true,
            Varies::ByGroup => pair == Pair::TwoGroups,
            Varies::Never => pair != Pair::SameIteration && self.counters.contains(&symbol),
        })
    }

    /// Whether the terms `a` in the first work-item equal the terms `b` in the second.
    fn agree(&mut self, terms: &mut Terms, a: &[Term], b: &[Term], pair: Pair) -> Term {
        let b: Vec<Term> = b.iter().map(|&term| self.second(terms, term, pair)).collect();
        terms.all_equal(a, &b)
    }

    /// Whether the two work-items, taken from one group, are distinct.
    fn are_two(&mut self, terms: &mut Terms) -> Term {
        let id = &self.trace.local_id;
        let is_one = self.agree(terms, id, id, Pair::OneGroup);
        terms.not(is_one)
    }

    fn divergence(&mut self, terms: &mut Terms, index: usize) -> Term {
        let (convergence, pair) = (&self.trace.convergences[index], Pair::SameIteration);
        let sub_group =
            Vec::from_iter(self.trace.sub_group_id.filter(|_| convergence.sub_group_only));
        let common = [&convergence.operands[..], &[convergence.at.guard]].concat();
        let facts =
            self.facts.about(terms, convergence.at, &[&common[..], &[convergence.among]].concat());
        let agree = self.agree(terms, &common, &common, pair);
        let parts = [
            terms.not(agree),
            convergence.at.guard,
            self.second(terms, convergence.among, pair),
            self.agree(terms, &sub_group, &sub_group, pair),
            facts,
            self.second(terms, facts, pair),
        ];
        terms.all(&parts)
    }
}
