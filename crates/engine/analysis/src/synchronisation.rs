//! How a kernel's work-items synchronise: barriers, spin loops, releases and scopes.
//!
//! A *rendezvous* is an operation at which work-items wait for each other, such as a barrier or a
//! collective.

use clscope_ir::access::Effect;
use clscope_ir::sync::scope;
use clscope_ir::{Block, Function, Inst, Language, Op, Value};
use clscope_passes::{Cfg, Loop, find_loops, incoming};
use clscope_race::{Barrier, Memory, PerMemory, Scope, Semantics};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::barriers::{orders_group, possible_barriers};
use crate::ordering::Ordering;
use crate::polling::polls;
use crate::retries::{expected_by, retry_test};

pub struct Synchronisation {
    /// Work-items can be suspended in the middle of the kernel, so each needs its own frame.
    pub suspends: bool,
    /// The headers of loops that may wait for another work-item's write.
    pub spin_loops: FxHashSet<Block>,
    /// The headers of loops that pass a barrier of the group in every iteration.
    pub barrier_loops: FxHashSet<Block>,
    /// The loops whose iterations are counted, because work-items could reach one rendezvous in
    /// different iterations.
    pub counted_loops: Vec<Loop>,
    /// For each memory, whether every work-item runs without suspension from one barrier that
    /// orders the memory to the next.
    pub sequential: PerMemory<bool>,
    /// For each memory, whether an atomic may take part in a release that publishes earlier accesses
    /// to it.
    pub releases: PerMemory<bool>,
    /// An atomic or a fence may have a scope that is narrower than the device.
    pub narrow_scopes: bool,
    /// A barrier may order some memory within sub-groups only.
    pub sub_group_barriers: bool,
}

impl Synchronisation {
    pub fn new(function: &Function, cfg: &Cfg, language: Language) -> Synchronisation {
        let insts = || function.insts().map(|(_, inst)| inst);
        let known =
            |inst: &Inst, index: usize| function.constant(inst.args[index]).map(|bits| bits as u32);
        let is_group_barrier =
            |inst: &Inst| inst.op == Op::Barrier && known(inst, 0) == Some(scope::GROUP);
        let rendezvous = |block: Block| {
            function[block]
                .insts
                .last()
                .map(|&last| &function[last])
                .filter(|it| it.op.is_rendezvous())
        };

        let loops = find_loops(cfg);
        let spin_loops = find_spin_loops(function, cfg, &loops);
        let is_in_step = |found: &&Loop| {
            let unavoidable = |&block: &Block| {
                rendezvous(block).is_some_and(is_group_barrier)
                    && found.latches.iter().all(|&latch| cfg.dominates(block, latch))
            };
            found.blocks.iter().any(unavoidable)
        };
        let barrier_loops: FxHashSet<Block> =
            loops.iter().filter(is_in_step).map(|found| found.header).collect();
        let is_counted = |found: &Loop| {
            !barrier_loops.contains(&found.header)
                && found.blocks.iter().any(|&block| rendezvous(block).is_some())
        };
        let is_always_ordered = |memory: Memory| {
            let mut all = insts().filter(|inst| inst.op.is_rendezvous());
            all.all(|inst| orders_group(function, inst, memory))
        };
        let barriers: Vec<_> =
            insts().flat_map(|it| possible_barriers(function, language, it)).collect();
        let mut fence_scopes = barriers.iter().filter_map(|barrier| barrier.fence_scope());
        let orders_sub_groups = |barrier: &Barrier| {
            Memory::ALL.into_iter().any(|memory| barrier.orders(memory) == Scope::SubGroup)
        };
        let ordering = |inst: &Inst| {
            let Ordering { scope, semantics, can_release } = Ordering::of(&inst.op)?;
            Some((known(inst, scope), known(inst, semantics), can_release))
        };
        let orderings = || insts().filter_map(ordering);
        let may_release = orderings().any(|(_, semantics, publishes)| {
            publishes && semantics.is_none_or(|it| Semantics(it).releases())
        });
        let is_narrow = |scope: Option<u32>| {
            scope.is_none_or(|it| Scope::from_spirv(it.into()) != Scope::Device)
        };
        let releases =
            insts().any(is_atomic) && (may_release || fence_scopes.clone().next().is_some());
        // Local memory that every barrier orders has no use for a fence that leaves it out.
        let fences_local = insts().any(|inst| {
            ordering(inst).is_some_and(|(_, semantics, _)| match semantics.map(Semantics) {
                Some(it) if inst.op == Op::Fence => it.names(Memory::Local),
                Some(it) => it.releases(),
                None => true,
            })
        }) || fence_scopes.clone().next().is_some();
        Synchronisation {
            suspends: !spin_loops.is_empty() || insts().any(|inst| inst.op.is_rendezvous()),
            sequential: PerMemory::from_fn(|it| spin_loops.is_empty() && is_always_ordered(it)),
            releases: PerMemory::from_fn(|memory| {
                releases && (memory.spans_groups() || !is_always_ordered(memory) || fences_local)
            }),
            narrow_scopes: orderings().any(|(scope, ..)| is_narrow(scope))
                || fence_scopes.any(|scope| scope != Scope::Device),
            sub_group_barriers: barriers.iter().any(orders_sub_groups),
            counted_loops: loops.into_iter().filter(is_counted).collect(),
            spin_loops,
            barrier_loops,
        }
    }
}

fn is_atomic(inst: &Inst) -> bool {
    inst.accesses().iter().any(|access| matches!(access.effect, Effect::Atomic(_)))
}

/// Finds the headers of the loops that may busy-wait: those with an atomic or volatile read whose
/// value is branched on or stored, unless they only retry a swap.
fn find_spin_loops(function: &Function, cfg: &Cfg, loops: &[Loop]) -> FxHashSet<Block> {
    let incoming = incoming(function);
    let stored = function.insts().filter(|(_, inst)| matches!(inst.op, Op::Store(_)));
    let stored = stored.flat_map(|(_, inst)| &inst.args[1..]);
    let retries = loops.iter().filter_map(|it| Some((it.header, retry_test(function, cfg, it)?)));
    let (retry_headers, retry_tests): (FxHashSet<Block>, FxHashSet<Block>) = retries.unzip();
    let tests = cfg.order.iter().filter(|block| !retry_tests.contains(block));
    let tested = tests.flat_map(|&block| &function[block].exit.args);
    let mut pending: Vec<Value> = tested.chain(stored).copied().collect();
    let mut matters = SecondaryMap::<Value, bool>::new();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut matters[value], true) {
            pending.extend(function[value].args.iter().chain(&incoming[value]));
        }
    }
    let polls = |&value: &Value| {
        let mut seen = [value].into_iter().chain(expected_by(function, value));
        seen.any(|it| matters[it]) && function[value].accesses().iter().any(polls)
    };
    let spins =
        |found: &&Loop| found.blocks.iter().any(|&block| function[block].insts.iter().any(polls));
    let headers = loops.iter().filter(spins).map(|found| found.header);
    headers.filter(|header| !retry_headers.contains(header)).collect()
}
