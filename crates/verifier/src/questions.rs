//! Each way in which a kernel could be wrong, as a formula about one or two work-items. The kernel
//! is right if none of the formulas can be satisfied.

use std::collections::BTreeMap;

use clscope_ir::sync::scope;
use clscope_ir::{Loc, Space};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::Facts;
use crate::objects::{Memory, ObjectId, Objects};
use crate::term::{Term, Terms, Unknown, Varies};
use crate::trace::{Access, Concern, How, Trace};

#[derive(Clone, Copy)]
pub enum Question {
    Hazard(usize),
    Meeting(usize),
    /// Two accesses, the first no later in the kernel than the second.
    Race(usize, usize, Pair),
}

/// How the second work-item stands to the first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pair {
    OneGroup,
    TwoGroups,
    /// In one group, and in the same pass of every loop.
    InStep,
}

pub struct Formula {
    pub term: Term,
    /// A harder one that is also enough to refute: equal stores don't race.
    pub exact: Option<Term>,
    /// The end of each access in question, from the start of its object's memory.
    pub reaches: Vec<(ObjectId, Term)>,
}

impl Question {
    pub fn all(trace: &Trace, objects: &Objects) -> Vec<Question> {
        let mut all: Vec<_> = (0..trace.hazards.len()).map(Question::Hazard).collect();
        all.extend((0..trace.meetings.len()).map(Question::Meeting));
        let mut by_memory = BTreeMap::<Memory, [Vec<usize>; 2]>::new();
        for (second, access) in trace.accesses.iter().enumerate() {
            let object = &objects[access.object];
            let [reads, writes] = by_memory.entry(object.memory).or_default();
            if access.writes { &mut *writes } else { &mut *reads }.push(second);
            for &first in
                writes.iter().chain(reads.iter().take(if access.writes { usize::MAX } else { 0 }))
            {
                all.push(Question::Race(first, second, Pair::OneGroup));
                if object.space != Space::Local {
                    all.push(Question::Race(first, second, Pair::TwoGroups));
                }
            }
        }
        all
    }

    pub fn concern(self, trace: &Trace) -> (Concern, Vec<Loc>) {
        match self {
            Question::Hazard(at) => {
                (trace.hazards[at].kind.clone(), vec![trace.hazards[at].at.loc])
            }
            Question::Meeting(at) => (Concern::Divergence, vec![trace.meetings[at].at.loc]),
            Question::Race(first, second, _) => {
                let [first, second] = [first, second].map(|at| &trace.accesses[at]);
                (Concern::Race(first.object), vec![second.at.loc, first.at.loc])
            }
        }
    }
}

pub struct Asker<'a> {
    trace: &'a Trace,
    objects: &'a Objects,
    items: u64,
    facts: Facts<'a>,
    counters: FxHashSet<Unknown>,
    contexts: FxHashMap<usize, Term>,
    seconds: FxHashMap<Pair, FxHashMap<Term, Term>>,
}

impl<'a> Asker<'a> {
    pub fn new(terms: &Terms, trace: &'a Trace, objects: &'a Objects, items: u64) -> Asker<'a> {
        let counters = trace.loops.iter().filter_map(|it| terms.unknown_of(it.counter())).collect();
        let (facts, contexts, seconds) =
            (Facts::new(terms, trace, None), Default::default(), Default::default());
        Asker { trace, objects, items, facts, counters, contexts, seconds }
    }

    pub fn formula(&mut self, terms: &mut Terms, question: Question) -> Formula {
        let term = match question {
            Question::Hazard(at) => self.facts.reaching(terms, self.trace.hazards[at].at, &[]),
            Question::Meeting(at) => self.divergence(terms, at),
            Question::Race(first, second, pair) => return self.race(terms, [first, second], pair),
        };
        Formula { term, exact: None, reaches: Vec::new() }
    }

    fn second(&mut self, terms: &mut Terms, term: Term, pair: Pair) -> Term {
        terms.for_second(
            term,
            self.seconds.entry(pair).or_default(),
            |unknown, varies| match varies {
                Varies::ByItem => true,
                Varies::ByGroup => pair == Pair::TwoGroups,
                Varies::Never => pair != Pair::InStep && self.counters.contains(&unknown),
            },
        )
    }

    /// Whether the first work-item's `a` are the second's `b`.
    fn agree(&mut self, terms: &mut Terms, a: &[Term], b: &[Term], pair: Pair) -> Term {
        let b: Vec<Term> = b.iter().map(|&term| self.second(terms, term, pair)).collect();
        terms.all_equal(a, &b)
    }

    fn divergence(&mut self, terms: &mut Terms, index: usize) -> Term {
        let (meeting, pair) = (&self.trace.meetings[index], Pair::InStep);
        let sub_group = Vec::from_iter(self.trace.sub_group_id.filter(|_| meeting.sub_group_only));
        let common = [&meeting.operands[..], &[meeting.at.guard]].concat();
        let facts = self.facts.about(terms, meeting.at, &[&common[..], &[meeting.among]].concat());
        let agree = self.agree(terms, &common, &common, pair);
        let parts = [
            terms.not(agree),
            meeting.at.guard,
            self.second(terms, meeting.among, pair),
            self.agree(terms, &sub_group, &sub_group, pair),
            facts,
            self.second(terms, facts, pair),
        ];
        terms.all(&parts)
    }

    fn context(&mut self, terms: &mut Terms, index: usize) -> Term {
        let access = &self.trace.accesses[index];
        *self.contexts.entry(index).or_insert_with(|| {
            let used = [
                &[access.offset, access.bytes],
                &access.interval[..],
                &access.counters,
                &access.pending,
            ];
            self.facts.reaching(terms, access.at, &used.concat())
        })
    }

    fn race(&mut self, terms: &mut Terms, indices: [usize; 2], pair: Pair) -> Formula {
        let trace = self.trace;
        let [a, b] = indices.map(|at| &trace.accesses[at]);
        let place = (self.second(terms, b.offset, pair), self.second(terms, b.bytes, pair));
        let is_same_place = terms.all_equal(&[a.offset, a.bytes], &[place.0, place.1]);
        let mut parts = vec![terms.overlap((a.offset, a.bytes), place)];
        parts.push(match pair {
            Pair::TwoGroups => {
                let is_one = self.agree(terms, &trace.group_id, &trace.group_id, pair);
                terms.not(is_one)
            }
            _ => self.unordered_in_group(terms, indices),
        });
        if let (&How::Atomic { scope: first, .. }, &How::Atomic { scope: second, .. }) =
            (&a.how, &b.how)
        {
            let narrowest = if pair == Pair::TwoGroups { scope::DEVICE } else { scope::GROUP };
            let scopes = [first, self.second(terms, second, pair)];
            let [first, second] = scopes.map(|scope| terms.at_most(scope, narrowest.into()));
            let is_atomic = terms.all(&[first, second, is_same_place]);
            parts.push(terms.not(is_atomic));
        }
        let mut formula = Formula { term: terms.all(&parts), exact: None, reaches: Vec::new() };
        if terms.is_false(formula.term) {
            return formula;
        }
        let contexts = indices.map(|at| self.context(terms, at));
        let parts = [
            formula.term,
            contexts[0],
            self.second(terms, contexts[1], pair),
            self.tickets(terms, [a, b], pair),
        ];
        formula.term = terms.all(&parts);
        formula.reaches =
            vec![(a.object, terms.add(a.offset, a.bytes)), (b.object, terms.add(place.0, place.1))];
        if let (How::Plain(Some(first)), How::Plain(Some(second))) = (&a.how, &b.how)
            && first.iter().map(|&it| terms.width(it)).eq(second.iter().map(|&it| terms.width(it)))
        {
            let is_same_value = self.agree(terms, first, second, pair);
            let is_harmless = terms.and(is_same_place, is_same_value);
            let facts =
                [self.facts.about(terms, a.at, first), self.facts.about(terms, b.at, second)];
            let parts = [
                formula.term,
                terms.not(is_harmless),
                facts[0],
                self.second(terms, facts[1], pair),
            ];
            formula.exact = Some(terms.all(&parts));
        }
        formula
    }

    fn unordered_in_group(&mut self, terms: &mut Terms, indices: [usize; 2]) -> Term {
        let (trace, pair) = (self.trace, Pair::OneGroup);
        let [a, b] = indices.map(|at| &trace.accesses[at]);
        let same_interval = self.agree(terms, &a.interval, &b.interval, pair);
        let b_is_later = self.is_later(terms, a, b);
        let a_is_later = terms.not(b_is_later);
        // What follows the start of a copy is ordered by the wait, and all else by barriers.
        match (&a.how, &b.how) {
            (&How::Copy(first), &How::Copy(second)) => {
                let during_first = self.second(terms, b.pending[first], pair);
                terms.ite(b_is_later, during_first, a.pending[second])
            }
            (&How::Copy(copy), _) => {
                let during = self.second(terms, b.pending[copy], pair);
                terms.ite(b_is_later, during, same_interval)
            }
            (_, &How::Copy(copy)) => terms.ite(a_is_later, a.pending[copy], same_interval),
            _ => {
                let is_one = self.agree(terms, &trace.local_id, &trace.local_id, pair);
                let are_two = terms.not(is_one);
                terms.and(are_two, same_interval)
            }
        }
    }

    /// `b` is further down the kernel, so it is later unless it is in an earlier pass of a loop.
    fn is_later(&mut self, terms: &mut Terms, a: &Access, b: &Access) -> Term {
        let shared = a.counters.iter().zip(&b.counters).take_while(|(a, b)| a == b).count();
        let mut is_later = terms.truth(true);
        for &own in a.counters[..shared].iter().rev() {
            let others = self.second(terms, own, Pair::OneGroup);
            let (is_same, is_behind) = (terms.eq(own, others), terms.ult(own, others));
            is_later = terms.ite(is_same, is_later, is_behind);
        }
        is_later
    }

    /// A counter that is only ever added to, too seldom to wrap, gives no two work-items one number.
    fn tickets(&mut self, terms: &mut Terms, racers: [&Access; 2], pair: Pair) -> Term {
        let trace = self.trace;
        let ticket = |access: &Access| match access.how {
            How::Atomic { ticket, .. } if access.counters.is_empty() => ticket,
            _ => None,
        };
        let [first, second] = racers.map(|racer| {
            let used = terms.cone(&[racer.offset, racer.at.guard]);
            let is_used =
                |access: &&Access| ticket(access).is_some_and(|(old, _)| used.contains(&old));
            trace.accesses.iter().filter(is_used).collect::<Vec<_>>()
        });
        let mut facts = Vec::new();
        for (a, b) in first.iter().flat_map(|&a| second.iter().map(move |&b| (a, b))) {
            let (object, (own, _), (others, _)) =
                (&self.objects[a.object], ticket(a).expect("it has"), ticket(b).expect("it has"));
            let writes = trace
                .accesses
                .iter()
                .filter(|it| it.writes && self.objects[it.object].memory == object.memory);
            let steps = writes.map(|it| {
                ticket(it).filter(|_| it.bytes == a.bytes).map(|(_, step)| u128::from(step))
            });
            let total =
                steps.sum::<Option<u128>>().and_then(|sum| sum.checked_mul(self.items.into()));
            let is_one_counter =
                a.object == b.object && (object.space != Space::Local || pair == Pair::OneGroup);
            if is_one_counter && total.is_some_and(|total| total < 1 << terms.width(own)) {
                let is_same_item = self.agree(terms, &trace.local_id, &trace.local_id, pair);
                let are_two = if pair == Pair::TwoGroups {
                    terms.truth(true)
                } else {
                    terms.not(is_same_item)
                };
                let parts = [
                    are_two,
                    a.at.guard,
                    self.second(terms, b.at.guard, pair),
                    self.agree(terms, &[a.offset, own], &[b.offset, others], pair),
                ];
                let repeats = terms.all(&parts);
                facts.push(terms.not(repeats));
            }
        }
        terms.all(&facts)
    }
}
