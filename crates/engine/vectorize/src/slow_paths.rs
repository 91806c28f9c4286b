//! Replaces each branch to code that a pack must not run with a guard that the branch is not taken.

use clscope_ir::{BinaryOp, Block, Builder, Comparison, ExitKind, Function, Machine, Op, Value};
use clscope_passes::Cfg;
use cranelift_entity::SecondaryMap;

use crate::guards;

/// Returns None if the function has no fast path. A switch keeps its edges to removed code, and
/// those lead to blocks that end as unreachable.
pub(crate) fn keep_fast_paths(function: Function) -> Option<Function> {
    let cfg = Cfg::new(&function);
    let forbidden = forbidden_blocks(&function, &cfg);
    if forbidden[function.entry()] {
        return None;
    }
    let mut b = Builder::new(function);
    for &block in &cfg.order {
        b.block = block;
        let exit = b.function[block].exit.clone();
        if forbidden[block] {
            b.function[block].insts.clear();
            b.exit(ExitKind::Unreachable, &[], Vec::new());
        } else if exit.kind == ExitKind::Branch
            && let Some(side) = exit.edges.iter().position(|edge| forbidden[edge.block])
        {
            let holds = if side == 0 { b.not(exit.args[0]) } else { exit.args[0] };
            guard(&mut b, holds);
            b.exit(ExitKind::Jump, &[], vec![exit.edges[1 - side].clone()]);
        }
    }
    Some(b.function)
}

/// The blocks that a pack must not run: slow paths, code that depends on the order of work-items,
/// and blocks that lead only to such blocks.
fn forbidden_blocks(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, bool> {
    let is_forbidden =
        |&value: &Value| matches!(function[value].op, Op::Machine(op) if !may_run_in_pack(op));
    let mut forbidden = SecondaryMap::new();
    for &block in cfg.order.iter().rev() {
        let data = &function[block];
        let leads_nowhere_else =
            !data.exit.edges.is_empty() && function.successors(block).all(|next| forbidden[next]);
        forbidden[block] = data.cold || leads_nowhere_else || data.insts.iter().any(is_forbidden);
    }
    forbidden
}

fn may_run_in_pack(op: Machine) -> bool {
    use Machine::*;
    match op {
        Alone | Request(_) | Call | CallDepth | StackPointer | Suspend(_) | CompareSwap
        | FetchAdd => false,
        Context | Fixed(_) | LocalId(_) | Load(_) | Prefetch(_) | Store(_) | UnloggedStore(_)
        | Note(_) | Save(_) | Restore(_) | Strided(_) | Uniform | Guard(_) | Commit => true,
    }
}

fn guard(b: &mut Builder, condition: Value) {
    let inst = b.function[condition].clone();
    match inst.op {
        Op::Compare(test) => guards::guard(b, test, inst.args[0], inst.args[1]),
        Op::Binary(BinaryOp::And) if inst.args.iter().all(|&it| is_comparison(b, it)) => {
            inst.args.iter().for_each(|&part| guard(b, part));
        }
        _ => {
            let no = b.boolean(false);
            guards::guard(b, Comparison::Ne, condition, no);
        }
    }
}

fn is_comparison(b: &Builder, value: Value) -> bool {
    matches!(b.function[value].op, Op::Compare(_))
}
