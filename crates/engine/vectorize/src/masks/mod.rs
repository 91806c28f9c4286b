//! Lets a pack's lanes part at a branch, run under masks and meet again.

mod linearise;
mod loops;
mod schedule;

use clscope_ir::{Block, Function, Machine, Op, Value};
use clscope_passes::Cfg;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::Packing;
use crate::frames::interleave_frames;
use crate::offsets::narrow_offsets;
use crate::shapes::Shapes;
use schedule::Schedule;

/// A bound on the analysis. A branch that is wrongly left uniform can only abandon a pack.
const MAX_ROUNDS: usize = 16;

/// Gives a function whose branches are all uniform. Returns None if its control flow is too tangled.
pub(crate) fn with_masks(function: &Function, packing: Packing) -> Option<Function> {
    let function = loops::canonicalise(function.clone())?;
    let cfg = Cfg::new(&function);
    let (schedule, shapes) = analyse_divergence(&function, &cfg, packing);
    let commits = |block: Block| {
        function[block].insts.iter().any(|&it| function[it].op == Op::Machine(Machine::Commit))
    };
    let converges = cfg.order.iter().all(|&block| schedule.is_converged(block) || !commits(block));
    converges.then(|| {
        let function = interleave_frames(function, &shapes, packing.lanes);
        linearise::linearise(&narrow_offsets(function, &cfg, &shapes), &schedule)
    })
}

/// A branch on a varying value diverges, and the parameters of a block where lanes meet vary. Each
/// of those can cause more of the other.
fn analyse_divergence(function: &Function, cfg: &Cfg, packing: Packing) -> (Schedule, Shapes) {
    let (mut schedule, mut blended) = (Schedule::new(cfg), FxHashSet::default());
    let mut rounds = 0..MAX_ROUNDS;
    loop {
        let (shapes, mut changed) = (Shapes::new(function, cfg, packing, &blended), false);
        if rounds.next().is_none() {
            return (schedule, shapes);
        }
        for &block in &cfg.order {
            if function[block].exit.args.iter().any(|&tested| shapes.stride(tested) != Some(0)) {
                changed |= !std::mem::replace(&mut schedule.diverges[block], true);
            }
        }
        if !changed {
            return (schedule, shapes);
        }
        schedule.update(function);
        for &block in &cfg.order {
            for (index, edge) in function[block].exit.edges.iter().enumerate() {
                if schedule.merges(function, block, index) {
                    blended.extend(&function[edge.block].params);
                }
            }
        }
    }
}

fn defining_blocks(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, Option<Block>> {
    let mut homes = SecondaryMap::new();
    for &block in &cfg.order {
        let data = &function[block];
        data.params.iter().chain(&data.insts).for_each(|&value| homes[value] = Some(block));
    }
    homes
}

fn operands(function: &Function, block: Block) -> Vec<Value> {
    let data = &function[block];
    let of_insts = data.insts.iter().flat_map(|&value| function[value].args.iter().copied());
    of_insts.chain(data.exit.operands()).collect()
}
