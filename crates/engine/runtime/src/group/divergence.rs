//! Reports work-items that fail to meet at a barrier or a collective, and chooses how to resume
//! them.

use std::ops::Range;

use clscope_abi::{Reason, Step, Suspension};
use clscope_analysis::leads_to;
use clscope_base::ObjectId;
use clscope_findings::bugs::{Divergence, Mismatch, Rendezvous};
use clscope_ir::Block;
use clscope_report::Kind;
use rustc_hash::FxHashMap;

use super::exchange::Exchange;
use super::work_items::{Waits, WorkItems};
use crate::checker::{Checker, Position};

/// Caches which barriers can reach which, since a divergence tends to recur in every group.
#[derive(Default)]
pub(super) struct Reachability(FxHashMap<(Block, Block), bool>);

/// Reports a group or sub-group whose work-items wait at different places, and returns the
/// suspensions to release.
///
/// Work-items stay at a barrier that others can still reach, so that all meet again there. Barriers
/// on separate paths are released together, as hardware does.
pub(super) fn resolve(
    checker: &mut Checker,
    items: &WorkItems,
    reachability: &mut Reachability,
    scope: Range<usize>,
    is_stuck: impl Fn(Waits) -> bool,
) -> Vec<u32> {
    let (states, function) = (&items.states, &checker.run.kernel.function);
    let differs = |&item: &usize| item == scope.start || states[item] != states[item - 1];
    let stuck =
        scope.clone().filter(differs).filter(|&it| is_stuck(items.waits(&checker.memory, it)));
    let mut stuck: Vec<u32> = stuck.map(|item| states[item]).collect();
    stuck.sort_unstable();
    stuck.dedup();
    let mut leads = |from: u32, to: u32| {
        let [from, to] = [from, to].map(|state| items.step(state).point.block);
        *reachability.0.entry((from, to)).or_insert_with(|| leads_to(function, from, to))
    };
    let mut is_ahead = |state: u32| stuck.iter().any(|&it| leads(it, state) && !leads(state, it));
    let released: Vec<u32> = stuck.iter().copied().filter(|&state| !is_ahead(state)).collect();

    let step = items.step(released[0]);
    let mut unexplained = unpoisoned(checker, step, scope.clone());
    let arrived = unexplained.iter().copied().find(|&item| states[item] == released[0]);
    unexplained
        .retain(|&it| states[it] != released[0] && !checker.diverged.absent.contains(&(it as u16)));
    if let Some((item, &other)) = arrived.zip(unexplained.first()) {
        let mismatch = items.position(other).map_or(Mismatch::Finished, |it| Mismatch::At(it.loc));
        report(checker, items, scope.clone(), [item, other], mismatch);
    }
    if note(checker, step) {
        checker
            .diverged
            .absent
            .extend(scope.filter(|&it| states[it] != released[0]).map(|it| it as u16));
    }
    released
}

/// Checks that work-items which all wait at one suspension are in the same loop iteration, and pass
/// the same arguments.
pub(super) fn check_agreement(
    checker: &mut Checker,
    items: &WorkItems,
    scope: Range<usize>,
    state: u32,
) {
    let step @ Step { what: Suspension { counters, reason }, operands, .. } = items.step(state);
    if checker.diverged.has_happened {
        checker.diverged.absent.retain(|&item| !scope.contains(&item.into()));
    }
    let shared = if matches!(reason, Reason::Collective(_)) { *counters } else { operands.len() };
    for index in (0..shared).filter(|&index| operands[index].is_none()) {
        let given = |checker: &Checker, item| items.operand(&checker.memory, item, index);
        if Exchange::new(&checker.memory, step, scope.start).is_uniform(index, scope.len()) {
            continue;
        }
        let sound = unpoisoned(checker, step, scope.clone());
        if let Some(&other) =
            sound.iter().find(|&&it| given(checker, it) != given(checker, sound[0]))
        {
            let how = if index < *counters { Mismatch::Iteration } else { Mismatch::Arguments };
            report(checker, items, scope, [sound[0], other], how);
        }
        note(checker, step);
        return;
    }
}

/// The work-items of a scope whose arrival at a suspension does not depend on a made-up value.
fn unpoisoned(checker: &mut Checker, step: &Step<Suspension>, scope: Range<usize>) -> Vec<usize> {
    scope.filter(|&item| !checker.is_poisoned(Position::at(step, item as u16))).collect()
}

/// Records a divergence. Returns whether its finding is shown, and so may explain later ones.
fn note(checker: &mut Checker, step: &Step<Suspension>) -> bool {
    let is_shown = checker.run.shows(Kind::BarrierDivergence, ObjectId::NULL);
    checker.diverged.add(checker.run.kernel, step.point.block, is_shown);
    is_shown
}

fn report(
    checker: &mut Checker,
    items: &WorkItems,
    scope: Range<usize>,
    [item, other]: [usize; 2],
    mismatch: Mismatch,
) {
    let (state, step) = (items.states[item], items.step(items.states[item]));
    let divergence = Divergence {
        rendezvous: match step.what.reason {
            Reason::Barrier | Reason::Spin | Reason::Turn { .. } => Rendezvous::Barrier,
            Reason::Collective(_) => Rendezvous::Collective,
            Reason::AsyncCopy { .. } => Rendezvous::AsyncCopy,
            Reason::AsyncWait => Rendezvous::AsyncWait,
        },
        of_group: items.waits(&checker.memory, item) == Waits::ForGroup,
        arrived: items.at(scope.clone(), state).count(),
        expected: scope.len(),
        other: checker.memory.who(other as u16),
        mismatch,
    };
    if !checker.diverged.explains_divergence(checker.run.kernel, step.point.block) {
        checker.report(Position::at(step, item as u16), ObjectId::NULL, divergence);
    }
}
