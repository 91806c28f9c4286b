//! Carries out a barrier, a collective, or an asynchronous copy or wait, once work-items meet at
//! it.

use std::ops::Range;

use clscope_abi::collectives::{self, Member};
use clscope_abi::{Reason, Scalar};
use clscope_analysis::is_barrier_too;
use clscope_ir::sync::{Collective, CollectiveOp};
use clscope_race::{Barrier, Memory, Scope};

use super::work_items::WorkItems;
use crate::checker::{Checker, GroupMemory};
use crate::operations::AsyncCopies;

/// `scope` is a group or a sub-group. Its work-items that wait at suspension `state` take part.
pub(super) fn meet(
    checker: &mut Checker,
    items: &WorkItems,
    copies: &mut AsyncCopies,
    scope: Range<usize>,
    state: u32,
) {
    let first = items.at(scope.clone(), state).next().expect("someone is waiting");
    let (step, here) = (items.step(state), items.position(first).expect("it is waiting"));
    if let Some(observer) = checker.observer {
        for item in items.at(scope.clone(), state) {
            let who = checker.memory.who(item as u16);
            observer.wait(&mut checker.memory, who, step.loc);
        }
    }
    let memory = &checker.memory;
    let operand = |index: usize| items.operand(memory, first, step.what.counters + index);
    match step.what.reason {
        Reason::Barrier => {
            let passed = Barrier::from_spirv(std::array::from_fn(operand));
            barrier(checker, copies, scope, passed);
        }
        Reason::Collective(it) => {
            if is_barrier_too(it, checker.run.kernel.module.language) {
                let passed = Barrier::full(Scope::of_execution(operand(0)));
                barrier(checker, copies, scope.clone(), passed);
            }
            collective(&checker.memory, items, scope, state, it);
        }
        Reason::AsyncCopy { element } => {
            let mut operands = items.operands(memory, first);
            let event = Scalar::defined(copies.start(checker, here, element.into(), &mut operands));
            items.at(scope, state).for_each(|item| items.give(&checker.memory, item, 0, event));
        }
        Reason::AsyncWait => {
            let event = items.operands(memory, first).word();
            copies.wait(checker, here, event);
        }
        Reason::Spin | Reason::Turn { .. } => {}
    }
    checker.publish_clock();
}

fn barrier(checker: &mut Checker, copies: &mut AsyncCopies, scope: Range<usize>, barrier: Barrier) {
    checker.races.clock.barrier(barrier, scope);
    if barrier.orders(Memory::Local) == Scope::Group {
        checker.races.forget_local_histories();
        copies.record_after_barrier(checker);
    }
}

fn collective(
    memory: &GroupMemory,
    items: &WorkItems,
    scope: Range<usize>,
    state: u32,
    collective: Collective,
) {
    let step = items.step(state);
    let read = |members: &mut [Member], number: usize, field: fn(&mut Member) -> &mut Scalar| {
        // The first scalar follows the loop counters and the execution scope.
        let first = step.what.counters + 1 + 3 * number;
        let known: [Option<u64>; 3] = std::array::from_fn(|word| step.operands[first + word]);
        for member in members {
            let at = items.exchanged(memory, scope.start + member.id as usize, first);
            let word = |word: usize| {
                known[word].unwrap_or_else(|| memory.frames.read(at + 8 * word as u64, 8))
            };
            *field(member) = Scalar { value: word(0), bits: word(1), origin: word(2) as u32 };
        }
    };
    let mut members = Vec::with_capacity(scope.len());
    let ids = items.at(scope.clone(), state).map(|item| (item - scope.start) as u32);
    members.extend(ids.map(|id| Member { id, ..Member::default() }));
    read(&mut members, 0, |it| &mut it.selector);
    let is_ballot = collective.op == CollectiveOp::Ballot;
    for lane in 0..if is_ballot { 4 } else { collective.lanes.into() } {
        // Each result overwrites operands that have already been read.
        if lane == 0 || !is_ballot {
            read(&mut members, 1 + lane, |it| &mut it.given);
        }
        let results = collectives::results(collective, &members, lane);
        for (result, member) in results.into_iter().zip(&members) {
            items.give(memory, scope.start + member.id as usize, lane, result);
        }
    }
}
