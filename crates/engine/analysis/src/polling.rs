//! Which loops may be waiting for a write, and which code may make that write.

use clscope_ir::access::{Effect, Extent, MemoryAccess};
use clscope_ir::{Block, Inst, Value};
use clscope_passes::Loop;
use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;

use crate::{Kernel, Point};

#[derive(Default)]
pub struct Polling {
    /// The headers of the spin loops that only a polled value can end.
    pub loops: FxHashSet<Block>,
    /// The blocks from which a work-item can reach a write to an object that a spin loop polls.
    pub leads_to_write: EntitySet<Block>,
}

/// Whether an access may see another work-item's write with no barrier between them.
pub fn polls(access: &MemoryAccess) -> bool {
    matches!(access.effect, Effect::Atomic(_))
        || access.effect.reads() && matches!(access.extent, Extent::Scalars(it) if it.volatile)
}

impl Polling {
    pub fn new(kernel: &Kernel, loops: &[Loop]) -> Polling {
        if kernel.sync.spin_loops.is_empty() {
            return Polling::default();
        }
        let function = &kernel.function;
        let spin_loops = || loops.iter().filter(|it| kernel.sync.spin_loops.contains(&it.header));
        let insts = spin_loops().flat_map(|it| &it.blocks).flat_map(|&it| &function[it].insts);
        let reads: Vec<Value> =
            insts.copied().filter(|&it| function[it].accesses().iter().any(polls)).collect();
        let slice = kernel.slice(reads.iter().copied());
        let is_waiting = |found: &&Loop| {
            let leaves = |&&block: &&Block| {
                function.successors(block).any(|next| !found.blocks.contains(&next))
            };
            let mut exits = found.blocks.iter().filter(leaves);
            exits.any(|&block| slice.decides(function, Point { block, value: None }))
        };

        let targets = |inst: &Inst| &kernel.pointers.targets[inst.args[0]];
        let polled = || reads.iter().map(|&read| targets(&function[read]));
        let (polls_anywhere, roots) = (polled().any(|it| it.unknown), polled());
        let roots: FxHashSet<_> = roots.flat_map(|it| &it.roots).collect();
        let writes_polled = |&inst: &Value| {
            let inst = &function[inst];
            inst.accesses().iter().any(|access| access.effect.writes()) && {
                let written = targets(inst);
                let is_polled = |root| roots.contains(root);
                polls_anywhere || written.unknown || written.roots.iter().any(is_polled)
            }
        };
        let (mut pending, mut leads_to_write) = (kernel.cfg.order.clone(), EntitySet::new());
        pending.retain(|&block| function[block].insts.iter().any(writes_polled));
        while let Some(block) = pending.pop() {
            if leads_to_write.insert(block) {
                pending.extend(&kernel.cfg.predecessors[block]);
            }
        }
        Polling {
            loops: spin_loops().filter(is_waiting).map(|it| it.header).collect(),
            leads_to_write,
        }
    }
}
