//! Each way in which a kernel could be wrong, as a formula about one or two work-items. The kernel
//! is right if none of the formulas can be satisfied.

mod race;
mod tickets;

use std::collections::BTreeMap;

use clscope_ir::{Loc, Space};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::Facts;
use crate::objects::{Memory, ObjectId, Objects};
use crate::term::{Term, Terms, Unknown, Varies};
use crate::trace::{Concern, How, Trace};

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
                let is_awaited = [first, second].iter().any(|it| matches!(it.how, How::Awaited));
                let concern = if is_awaited { Concern::Reuse } else { Concern::Race };
                (concern(first.object), vec![second.at.loc, first.at.loc])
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

    /// Whether two work-items of one group are not the same one.
    fn are_two(&mut self, terms: &mut Terms) -> Term {
        let id = &self.trace.local_id;
        let is_one = self.agree(terms, id, id, Pair::OneGroup);
        terms.not(is_one)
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
}
