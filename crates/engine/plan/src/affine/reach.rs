//! The bytes that one access can touch, given the branches on the way to it.

use clscope_analysis::StaticAccess;

use super::Prover;
use super::conditions::Fact;
use super::form::{COUNTS, Form, GLOBAL, GROUP, LOCAL, Lasts};

/// From its form on, for each value of the counts between its own firsts and lasts.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Reach {
    pub form: Form,
    pub bytes: u64,
    pub writes: bool,
    pub firsts: [i64; COUNTS],
    pub lasts: Lasts,
}

impl Reach {
    /// To the values for which the form can be at most zero.
    fn narrow(&mut self, form: Form) {
        for count in (0..COUNTS).filter(|&count| form.steps[count] != 0) {
            let (first, last) = (self.firsts[count], self.lasts[count]);
            if let Some(limit) = form.limit_on(count, &self.lasts) {
                self.lasts[count] = limit.clamp(first, last);
            } else if let Some(floor) = form.floor_on(count, &self.lasts) {
                self.firsts[count] = floor.clamp(first, last);
            }
        }
    }

    fn take_in(&mut self, fact: Fact, group_sizes: Option<[i64; 3]>) {
        let bound = match fact {
            Fact::AtMostZero(form) => form,
            Fact::NotZero(form) => match form.as_positive(&self.lasts) {
                Some(bound) => bound,
                None => return,
            },
        };
        self.narrow(bound);
        for (axis, size) in group_sizes.into_iter().flatten().enumerate() {
            bound.with_global_id(axis, size).into_iter().for_each(|bound| self.narrow(bound));
        }
    }

    /// A bound on a global id says more than those on the local and group ids that it is made of.
    fn join_ids(&mut self, axis: usize, size: i64, joins: bool) -> Option<()> {
        match self.form.with_global_id(axis, size).filter(|_| joins) {
            Some(joined) => {
                let parts = [LOCAL + axis, GROUP + axis];
                let [local, group] = parts.map(|count| std::mem::take(&mut self.lasts[count]));
                parts.into_iter().for_each(|count| self.firsts[count] = 0);
                let last = group.checked_mul(size)?.checked_add(local)?;
                (self.form, self.lasts[GLOBAL + axis]) =
                    (joined, self.lasts[GLOBAL + axis].min(last));
                self.firsts[GLOBAL + axis] = self.firsts[GLOBAL + axis].min(last);
            }
            None => (self.firsts[GLOBAL + axis], self.lasts[GLOBAL + axis]) = (0, 0),
        }
        Some(())
    }
}

impl Prover<'_> {
    /// `joins` says whether to use global ids where they will do, and `narrows` to use branches.
    pub(super) fn reach(
        &mut self,
        touch: &StaticAccess,
        joins: bool,
        narrows: bool,
    ) -> Option<Reach> {
        let (form, mut facts) = (self.form(touch.pointer)?, Vec::new());
        if narrows {
            self.facts_in(touch.block, self.kernel.function.entry(), &mut facts);
        }
        let (lasts, firsts) = (self.known.lasts, [0; COUNTS]);
        let form = form.within(i64::MIN / 4, i64::MAX / 4, &lasts)?;
        let mut reach = Reach { form, bytes: touch.bytes, writes: touch.writes, firsts, lasts };
        let sizes = self.digits.are_whole.then(|| self.range.local.map(|size| size as i64));
        facts.into_iter().for_each(|fact| reach.take_in(fact, sizes));
        for (axis, size) in sizes.into_iter().flatten().enumerate() {
            reach.join_ids(axis, size, joins)?;
        }
        Some(reach)
    }
}
