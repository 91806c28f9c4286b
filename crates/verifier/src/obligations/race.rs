//! The race formula: two accesses touch the same byte, and nothing orders them.

use clscope_ir::sync::scope;

use super::{Encoder, Formula, Pair};
use crate::term::{Term, Terms};
use crate::trace::{Access, AccessKind};

impl Encoder<'_> {
    fn context(&mut self, terms: &mut Terms, index: usize) -> Term {
        let access = &self.trace.accesses[index];
        *self.contexts.entry(index).or_insert_with(|| {
            let used = [
                &[access.offset, access.bytes],
                &access.interval[..],
                &access.sub_group_interval,
                &access.counters,
                &access.pending,
            ];
            self.facts.reaching(terms, access.at, &used.concat())
        })
    }

    pub(super) fn race(&mut self, terms: &mut Terms, indices: [usize; 2], pair: Pair) -> Formula {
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
            Pair::OneGroup | Pair::SameIteration => self.unordered_in_group(terms, indices),
        });
        if let (
            &AccessKind::Atomic { scope: first, .. },
            &AccessKind::Atomic { scope: second, .. },
        ) = (&a.kind, &b.kind)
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
            self.distinct_counter_values(terms, [a, b], pair),
        ];
        formula.term = terms.all(&parts);
        formula.reaches =
            vec![(a.object, terms.add(a.offset, a.bytes)), (b.object, terms.add(place.0, place.1))];
        formula.reaches.retain(|&(object, _)| self.objects[object].image.is_none());
        if let (AccessKind::Plain(Some(first)), AccessKind::Plain(Some(second))) =
            (&a.kind, &b.kind)
            && first.iter().map(|&it| terms.width(it)).eq(second.iter().map(|&it| terms.width(it)))
            && self.are_defined(terms, &[&first[..], second].concat())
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

    /// Whether no value comes from undefined memory, which two work-items may read differently.
    fn are_defined(&self, terms: &Terms, values: &[Term]) -> bool {
        let mut symbols = terms.subterms(values).into_iter().filter_map(|it| terms.symbol_of(it));
        !symbols.any(|it| self.trace.undefined.contains(&it))
    }

    fn unordered_in_group(&mut self, terms: &mut Terms, indices: [usize; 2]) -> Term {
        let (trace, pair) = (self.trace, Pair::OneGroup);
        let [a, b] = indices.map(|at| &trace.accesses[at]);
        let same_interval = self.agree(terms, &a.interval, &b.interval, pair);
        let b_is_later = self.is_later(terms, a, b);
        let a_is_later = terms.not(b_is_later);
        // The wait orders a copy before later accesses. Barriers order everything else.
        match (&a.kind, &b.kind) {
            (AccessKind::Awaited, AccessKind::Copy(_))
            | (AccessKind::Copy(_), AccessKind::Awaited) => terms.truth(false),
            (AccessKind::Awaited, _) | (_, AccessKind::Awaited) => same_interval,
            (&AccessKind::Copy(first), &AccessKind::Copy(second)) => {
                let during_first = self.second(terms, b.pending[first], pair);
                terms.ite(b_is_later, during_first, a.pending[second])
            }
            (&AccessKind::Copy(copy), _) => {
                let during = self.second(terms, b.pending[copy], pair);
                terms.ite(b_is_later, during, same_interval)
            }
            (_, &AccessKind::Copy(copy)) => terms.ite(a_is_later, a.pending[copy], same_interval),
            _ => {
                let parts = [self.are_two(terms), self.has_no_barrier_between(terms, a, b)];
                terms.all(&parts)
            }
        }
    }

    /// Whether no barrier orders `a` in one work-item and `b` in another of the same group.
    pub(super) fn has_no_barrier_between(
        &mut self,
        terms: &mut Terms,
        a: &Access,
        b: &Access,
    ) -> Term {
        let (pair, sub_group) = (Pair::OneGroup, Vec::from_iter(self.trace.sub_group_id));
        let in_group = self.agree(terms, &a.interval, &b.interval, pair);
        let in_sub_group = self.agree(terms, &a.sub_group_interval, &b.sub_group_interval, pair);
        let share_sub_group = self.agree(terms, &sub_group, &sub_group, pair);
        let in_sub_group = terms.implies(share_sub_group, in_sub_group);
        terms.and(in_group, in_sub_group)
    }

    /// Whether `b` comes after `a`. It is further down the kernel, so it does unless it is in an
    /// earlier loop iteration.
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
}
