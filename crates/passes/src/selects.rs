//! If-conversion: replaces a branch between two short computations by both computations and a
//! select, which the processor can't mispredict. It must come after instrumentation, because the
//! checks need to see the branch.

use clscope_ir::{Block, Builder, Edge, ExitKind, Function, Op};

use crate::Cfg;

/// Limits on the arms of a branch that may be converted.
#[derive(Clone, Copy)]
pub struct Arms {
    pub max_insts: usize,
    pub selects_floats: bool,
}

pub fn branches_to_selects(function: Function, arms: Arms) -> Function {
    let cfg = Cfg::new(&function);
    let mut b = Builder::new(function);
    for &block in &cfg.order {
        let exit = b.function[block].exit.clone();
        let (ExitKind::Branch, [yes, no]) = (&exit.kind, &exit.edges[..]) else { continue };
        let [(yes_arm, yes), (no_arm, no)] =
            [yes, no].map(|edge| through_arm(&b.function, &cfg, edge, arms));
        let is_cheap =
            |(&a, &other): (&_, &_)| arms.selects_floats || a == other || !b.ty(a).is_float();
        if yes.block != no.block || !yes.args.iter().zip(&no.args).all(is_cheap) {
            continue;
        }
        for arm in [yes_arm, no_arm].into_iter().flatten() {
            let insts = std::mem::take(&mut b.function[arm]).insts;
            b.function[block].insts.extend(insts);
        }
        (b.block, b.loc) = (block, exit.loc);
        let args: Vec<_> = yes
            .args
            .iter()
            .zip(&no.args)
            .map(|(&a, &other)| b.select(exit.args[0], a, other))
            .collect();
        b.jump(yes.block, &args);
    }
    b.function.validated("branches_to_selects")
}

/// If an edge leads to a short arm: that arm, and the edge that leaves it. Otherwise the edge
/// itself.
fn through_arm(function: &Function, cfg: &Cfg, edge: &Edge, arms: Arms) -> (Option<Block>, Edge) {
    let arm = &function[edge.block];
    let is_quick = |op: &Op| {
        let is_slow = matches!(op, Op::Native(_)) || matches!(op, Op::Binary(op) if op.divides());
        op.is_pure() && !is_slow
    };
    let is_short = cfg.predecessors[edge.block].len() == 1
        && arm.params.is_empty()
        && arm.exit.kind == ExitKind::Jump
        && arm.insts.len() <= arms.max_insts
        && arm.insts.iter().all(|&value| is_quick(&function[value].op));
    if is_short { (Some(edge.block), arm.exit.edges[0].clone()) } else { (None, edge.clone()) }
}
