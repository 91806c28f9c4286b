//! Finds the work-items that fail to meet at a barrier or a collective.

use std::ops::Range;

use clscope_abi::{Reason, Step, Suspension};
use clscope_base::ObjectId;
use clscope_findings::bugs::{Divergence, Elsewhere, Rendezvous};

use super::work_items::{Waits, WorkItems};
use crate::checker::Checker;

/// Reports a scope whose work-items wait at different places, and returns the suspensions to
/// release. As hardware does, it takes different barriers for one.
pub(super) fn resolve(
    checker: &mut Checker,
    items: &WorkItems,
    scope: Range<usize>,
    is_stuck: impl Fn(Waits) -> bool,
) -> Vec<u32> {
    let states = &items.states;
    let differs = |&item: &usize| item == scope.start || states[item] != states[item - 1];
    let stuck =
        scope.clone().filter(differs).filter(|&it| is_stuck(items.waits(&checker.memory, it)));
    let stuck: Vec<usize> = stuck.collect();
    let first = *stuck.iter().min_by_key(|&&item| states[item]).expect("someone is waiting");
    if let Some(other) = scope.clone().find(|&item| states[item] != states[first]) {
        let elsewhere =
            items.position(other).map_or(Elsewhere::Finished, |it| Elsewhere::At(it.loc));
        report(checker, items, scope, [first, other], elsewhere);
    }
    let mut released: Vec<u32> = stuck.into_iter().map(|item| states[item]).collect();
    released.sort_unstable();
    released.dedup();
    released
}

/// Work-items that are all at one suspension must also be in one loop iteration, and must pass the
/// same arguments.
pub(super) fn check_agreement(
    checker: &mut Checker,
    items: &WorkItems,
    scope: Range<usize>,
    state: u32,
) {
    let Step { what: Suspension { counters, reason }, operands, .. } = items.step(state);
    let shared = if matches!(reason, Reason::Collective(_)) { *counters } else { operands.len() };
    for index in (0..shared).filter(|&index| operands[index].is_none()) {
        let memory = &checker.memory;
        let given = |item| memory.frames.read(items.exchanged(memory, item, index), 8);
        if let Some(other) = scope.clone().find(|&item| given(item) != given(scope.start)) {
            let how = if index < *counters { Elsewhere::Iteration } else { Elsewhere::Arguments };
            return report(checker, items, scope.clone(), [scope.start, other], how);
        }
    }
}

fn report(
    checker: &mut Checker,
    items: &WorkItems,
    scope: Range<usize>,
    [item, other]: [usize; 2],
    elsewhere: Elsewhere,
) {
    let state = items.states[item];
    let divergence = Divergence {
        rendezvous: match items.step(state).what.reason {
            Reason::Barrier | Reason::Spin => Rendezvous::Barrier,
            Reason::Collective(_) => Rendezvous::Collective,
            Reason::AsyncCopy { .. } => Rendezvous::AsyncCopy,
            Reason::AsyncWait => Rendezvous::AsyncWait,
        },
        of_group: items.waits(&checker.memory, item) == Waits::ForGroup,
        arrived: items.at(scope.clone(), state).count(),
        expected: scope.len(),
        other: checker.memory.who(other as u16),
        elsewhere,
    };
    if let Some(here) = items.position(item).filter(|_| !checker.diverged) {
        checker.report(here, ObjectId::NULL, divergence);
    }
    checker.diverged = true;
}
