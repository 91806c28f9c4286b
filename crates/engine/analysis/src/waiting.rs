//! How a kernel's work-items wait for one another.

use clscope_ir::sync::{AtomicOp, Collective, scope, semantics};
use clscope_ir::{Block, Function, Inst, Language, Op, Value};
use clscope_passes::{Cfg, Loop, find_loops, incoming};
use clscope_race::{Memory, PerMemory};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

pub struct Waiting {
    /// Work-items can be held in the middle of the kernel, so each needs a frame of its own.
    pub suspends: bool,
    /// The headers of loops that may wait for another work-item's write.
    pub spins: FxHashSet<Block>,
    /// The headers of loops that pass a barrier of the group in every iteration.
    pub in_step: FxHashSet<Block>,
    /// Loops in which work-items could meet at one rendezvous in different iterations.
    pub counted: Vec<Loop>,
    /// Between two barriers that fence this memory, each work-item runs without a break.
    pub sequential: PerMemory<bool>,
    /// An atomic may publish other accesses.
    pub releases: bool,
    /// An atomic or fence may have a scope below the device.
    pub narrow_scopes: bool,
    pub sub_group_barriers: bool,
}

impl Waiting {
    pub fn new(function: &Function, cfg: &Cfg, language: Language) -> Waiting {
        let insts = || function.insts().map(|(_, inst)| inst);
        let known =
            |inst: &Inst, index: usize| function.constant(inst.args[index]).map(|bits| bits as u32);
        let may_have =
            |inst: &Inst, index, bits: u32| known(inst, index).is_none_or(|it| it & bits != 0);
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
        let spins = spin_loops(function, cfg, &loops);
        let is_in_step = |found: &&Loop| {
            let unavoidable = |&block: &Block| {
                rendezvous(block).is_some_and(is_group_barrier)
                    && found.latches.iter().all(|&latch| cfg.dominates(block, latch))
            };
            found.blocks.iter().any(unavoidable)
        };
        let in_step: FxHashSet<Block> =
            loops.iter().filter(is_in_step).map(|found| found.header).collect();
        let is_counted = |found: &Loop| {
            !in_step.contains(&found.header)
                && found.blocks.iter().any(|&block| rendezvous(block).is_some())
        };
        let sequential = |memory: Memory| {
            let fences = |inst: &Inst| {
                is_group_barrier(inst)
                    && known(inst, 2).is_some_and(|bits| memory.is_fenced_by(bits))
            };
            spins.is_empty() && insts().filter(|inst| inst.op.is_rendezvous()).all(fences)
        };
        let releases = |inst: &Inst| match inst.op {
            Op::Atomic(atomic) => {
                atomic.op != AtomicOp::Load && may_have(inst, 2, semantics::RELEASES)
            }
            Op::Fence => may_have(inst, 1, semantics::RELEASES),
            Op::Barrier => known(inst, 1).is_none_or(|scope| scope <= scope::DEVICE),
            _ => false,
        };
        let is_narrow = |inst: &Inst| match inst.op {
            Op::Atomic(_) => known(inst, 1).is_none_or(|scope| scope > scope::DEVICE),
            Op::Fence => known(inst, 0).is_none_or(|scope| scope > scope::DEVICE),
            _ => false,
        };
        Waiting {
            suspends: !spins.is_empty() || insts().any(|inst| inst.op.is_rendezvous()),
            sequential: PerMemory::from_fn(sequential),
            releases: insts().any(|inst| matches!(inst.op, Op::Atomic(_))) && insts().any(releases),
            narrow_scopes: insts().any(is_narrow),
            sub_group_barriers: insts().any(|inst| {
                let orders = match inst.op {
                    Op::Collective(collective) => orders_memory(collective, language),
                    _ => inst.op == Op::Barrier,
                };
                orders && known(inst, 0) != Some(scope::GROUP)
            }),
            counted: loops.into_iter().filter(is_counted).collect(),
            spins,
            in_step,
        }
    }
}

/// SYCL's group functions synchronise their work-items. OpenCL's promise no such thing.
pub fn orders_memory(collective: Collective, language: Language) -> bool {
    collective.uniform && language == Language::Sycl
}

/// A loop may spin if it holds an atomic or volatile read whose value is branched on or stored.
fn spin_loops(function: &Function, cfg: &Cfg, loops: &[Loop]) -> FxHashSet<Block> {
    let incoming = incoming(function);
    let stored = function.insts().filter(|(_, inst)| matches!(inst.op, Op::Store(_)));
    let stored = stored.flat_map(|(_, inst)| &inst.args[1..]);
    let tested = cfg.order.iter().flat_map(|&block| &function[block].exit.args);
    let mut pending: Vec<Value> = tested.chain(stored).copied().collect();
    let mut matters = SecondaryMap::<Value, bool>::new();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut matters[value], true) {
            pending.extend(function[value].args.iter().chain(&incoming[value]));
        }
    }
    let watches = |&value: &Value| match function[value].op {
        Op::Atomic(_) => matters[value],
        Op::Load(access) => access.volatile && matters[value],
        _ => false,
    };
    let spins =
        |found: &&Loop| found.blocks.iter().any(|&block| function[block].insts.iter().any(watches));
    loops.iter().filter(spins).map(|found| found.header).collect()
}
