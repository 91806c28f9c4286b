//! An atomic counter that is only incremented, too few times to wrap around, returns a different
//! value to each work-item.

use clscope_ir::Space;

use super::{Encoder, Pair};
use crate::term::{Term, Terms};
use crate::trace::{Access, AccessKind};

/// The old value and the step of an atomic increment outside every loop.
fn increment(access: &Access) -> Option<(Term, u64)> {
    match access.kind {
        AccessKind::Atomic { increment, .. } if access.counters.is_empty() => increment,
        _ => None,
    }
}

impl Encoder<'_> {
    /// States that the counter values on which two accesses depend are different.
    pub(super) fn distinct_counter_values(
        &mut self,
        terms: &mut Terms,
        accesses: [&Access; 2],
        pair: Pair,
    ) -> Term {
        let trace = self.trace;
        let [first, second] = accesses.map(|access| {
            let used = terms.subterms(&[access.offset, access.at.guard]);
            let increments = trace.accesses.iter().filter_map(|it| Some((it, increment(it)?.0)));
            increments.filter(|(_, number)| used.contains(number)).collect::<Vec<_>>()
        });
        let mut facts = Vec::new();
        for (&(a, own), &(b, others)) in
            first.iter().flat_map(|a| second.iter().map(move |b| (a, b)))
        {
            let is_local = self.objects[a.object].space == Space::Local;
            if a.object != b.object || is_local && pair == Pair::TwoGroups {
                continue;
            }
            let Some(is_also_set) = self.counts_up(a, terms.width(own)) else { continue };
            let mut parts = vec![
                a.at.guard,
                self.second(terms, b.at.guard, pair),
                self.agree(terms, &[a.offset, own], &[b.offset, others], pair),
            ];
            if pair == Pair::OneGroup {
                parts.push(self.are_two(terms));
                // The counter cannot be reset within a barrier interval, since that store would
                // race.
                parts.extend(is_also_set.then(|| self.has_no_barrier_between(terms, a, b)));
            }
            let repeats = terms.all(&parts);
            facts.push(terms.not(repeats));
        }
        terms.all(&facts)
    }

    /// Returns None if atomics can make the counter repeat a value. Otherwise returns whether plain
    /// stores write the counter too.
    fn counts_up(&self, update: &Access, width: u32) -> Option<bool> {
        let memory = self.objects[update.object].memory;
        let writes = self.trace.accesses.iter();
        let writes = writes.filter(|it| it.writes && self.objects[it.object].memory == memory);
        let (plain, others): (Vec<_>, Vec<_>) =
            writes.partition(|it| matches!(it.kind, AccessKind::Plain(_)));
        let step =
            |it: &Access| Some(u128::from(increment(it).filter(|_| it.bytes == update.bytes)?.1));
        let each: u128 = others.into_iter().map(step).sum::<Option<_>>()?;
        (each.checked_mul(self.items.into())? < 1 << width).then_some(!plain.is_empty())
    }
}
