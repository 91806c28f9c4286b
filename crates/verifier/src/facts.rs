//! Facts about the symbols in a formula, which every real run satisfies.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::induction::in_previous_iteration;
use crate::term::{Arithmetic, Symbol, Term, Terms};
use crate::trace::{Loop, Point, Trace};

#[derive(Clone, Copy)]
enum Role {
    Counter,
    Last,
    Variable(Term),
}

pub struct Facts<'a> {
    trace: &'a Trace,
    roles: FxHashMap<Symbol, (&'a Loop, Role)>,
    /// The counter of the loop whose invariants are being proved. They must not be assumed for its
    /// current iteration.
    proving: Option<Term>,
    known: FxHashMap<Term, Term>,
}

impl<'a> Facts<'a> {
    pub fn new(terms: &Terms, trace: &'a Trace, proving: Option<Term>) -> Facts<'a> {
        let mut roles = FxHashMap::default();
        for found in &trace.loops {
            roles.extend(terms.symbol_of(found.counter()).map(|it| (it, (found, Role::Counter))));
            roles.insert(found.last, (found, Role::Last));
            for &(symbol, value) in &found.recurrences {
                roles.insert(symbol, (found, Role::Variable(value)));
            }
        }
        Facts { trace, roles, proving, known: FxHashMap::default() }
    }

    /// States that a work-item reaches this point, with every fact about the point's guard and the
    /// other terms.
    pub fn reaching(&mut self, terms: &mut Terms, at: Point, others: &[Term]) -> Term {
        let facts = self.about(terms, at, others);
        terms.and(at.guard, facts)
    }

    /// Every fact about a point's guard and the other terms, whether or not the point is reached.
    pub fn about(&mut self, terms: &mut Terms, at: Point, others: &[Term]) -> Term {
        let mut facts = self.trace.assumptions[..at.assumed].to_vec();
        let (mut pending, mut seen) =
            ([&facts, others, &[at.guard]].concat(), FxHashSet::default());
        while !pending.is_empty() {
            for term in terms.unseen_subterms(&std::mem::take(&mut pending), &mut seen) {
                if let Some(symbol) = terms.symbol_of(term) {
                    let fact = match self.known.get(&term) {
                        Some(&fact) => fact,
                        None => self.of(terms, term, symbol).unwrap_or_else(|| terms.truth(true)),
                    };
                    self.known.insert(term, fact);
                    pending.push(fact);
                }
            }
            facts.extend(&pending);
        }
        terms.all(&facts)
    }

    fn of(&self, terms: &mut Terms, term: Term, symbol: Symbol) -> Option<Term> {
        if let Some(&axiom) = self.trace.axioms.get(&term) {
            return Some(axiom);
        }
        let mut iterations = terms.node(term).args.to_vec();
        if let Some(object) = self.trace.contents.get(&symbol) {
            let &(element, axiom) = self.trace.elements.get(object)?;
            let bytes = u64::from(terms.width(element) / 8);
            (terms.width(element) == terms.width(term)).then_some(())?;
            let inside = terms.with(Arithmetic::URem, *iterations.last()?, bytes);
            let is_element = terms.is(inside, 0);
            let holds = terms.substitute(axiom, &mut FxHashMap::from_iter([(element, term)]));
            return Some(terms.implies(is_element, holds));
        }
        let &(found, role) = self.roles.get(&symbol)?;
        let fact = match role {
            Role::Counter => {
                iterations.clone_from(&found.counters);
                iteration_is_reached(terms, found, self.proving != Some(term))
            }
            Role::Last => {
                iterations.push(term);
                let (is_reached, ends) =
                    (iteration_is_reached(terms, found, true), terms.not(found.continues));
                terms.and(is_reached, ends)
            }
            // A recurrence is unrolled only once, or the unrolling would never end.
            Role::Variable(_) if terms.split_constant(*iterations.last()?).1 != 0 => return None,
            Role::Variable(value) => {
                let now = terms.apply(symbol, &found.counters);
                terms.eq(now, value)
            }
        };
        let real: Option<Vec<Term>> =
            iterations.iter().map(|&iteration| self.is_real(terms, iteration)).collect();
        let (are_real, fact) = (terms.all(&real?), terms.implies(found.at.guard, fact));
        let fact =
            terms.substitute(fact, &mut found.counters.iter().copied().zip(iterations).collect());
        Some(terms.implies(are_real, fact))
    }

    /// The condition under which a term is the number of an iteration that runs, if its loop is
    /// entered.
    fn is_real(&self, terms: &mut Terms, iteration: Term) -> Option<Term> {
        let (reached, added) = terms.split_constant(iteration);
        match (self.roles.get(&terms.symbol_of(reached)?)?.1, added) {
            (Role::Counter | Role::Last, 0) => Some(terms.truth(true)),
            (Role::Counter | Role::Last, u64::MAX) => Some(terms.is_not(reached, 0)),
            _ => None,
        }
    }
}

/// What holds if a loop has reached the iteration that its counter names.
fn iteration_is_reached(terms: &mut Terms, found: &Loop, with_invariants: bool) -> Term {
    let invariants = terms.all(&found.invariants);
    let continued = terms.all(&[invariants, found.continues, found.is_feasible]);
    let continued = in_previous_iteration(terms, continued, found.counter());
    let is_first = terms.is(found.counter(), 0);
    let follows = terms.or(is_first, continued);
    if with_invariants { terms.and(follows, invariants) } else { follows }
}
