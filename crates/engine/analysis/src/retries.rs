//! Tells the loops that retry a compare-and-swap from those that wait for another work-item.
//!
//! A retry loop goes round only after a swap has failed, and then expects the value that it has just
//! seen. So it ends as soon as no other work-item interferes, and need never yield.

use clscope_ir::sync::AtomicOp;
use clscope_ir::{Block, Comparison, Conversion, ExitKind, Function, Op, Value};
use clscope_passes::{Cfg, Loop};

/// The index of a compare-and-swap's expected value among its operands.
const EXPECTED: usize = 4;

/// If the loop only retries a swap, the block that tests for success.
pub(crate) fn retry_test(function: &Function, cfg: &Cfg, found: &Loop) -> Option<Block> {
    found.blocks.iter().copied().find(|&block| {
        let swap = swap_that_leaves(function, found, block);
        swap.is_some_and(|swap| expects_latest(function, found, swap))
            && found.latches.iter().all(|&latch| cfg.dominates(block, latch))
    })
}

fn without_casts(function: &Function, value: Value) -> Value {
    match function[value].op {
        Op::Convert(Conversion::Bitcast) => without_casts(function, function[value].args[0]),
        _ => value,
    }
}

/// If the instruction is a compare-and-swap, the value that it expects.
pub(crate) fn expected_by(function: &Function, inst: Value) -> Option<Value> {
    matches!(function[inst].op, Op::Atomic(it) if it.op == AtomicOp::CompareExchange)
        .then(|| without_casts(function, function[inst].args[EXPECTED]))
}

/// The compare-and-swap whose success makes this block leave the loop.
fn swap_that_leaves(function: &Function, found: &Loop, block: Block) -> Option<Value> {
    let exit = Some(&function[block].exit).filter(|exit| exit.kind == ExitKind::Branch)?;
    let test = &function[exit.args[0]];
    let if_equal = match test.op {
        Op::Compare(Comparison::Eq) => &exit.edges[0],
        Op::Compare(Comparison::Ne) => &exit.edges[1],
        _ => return None,
    };
    let [a, b] = [0, 1].map(|index| without_casts(function, test.args[index]));
    let is_swap =
        |&(swap, expected): &(Value, Value)| expected_by(function, swap) == Some(expected);
    let (swap, _) = [(a, b), (b, a)].into_iter().find(is_swap)?;
    (!found.blocks.contains(&if_equal.block)).then_some(swap)
}

/// Whether a swap expects what the loop has just read there, or what the last attempt found.
fn expects_latest(function: &Function, found: &Loop, swap: Value) -> bool {
    let Some(expected) = expected_by(function, swap) else { return false };
    if let Some(index) = function[found.header].params.iter().position(|&it| it == expected) {
        let edges = found.latches.iter().flat_map(|&latch| &function[latch].exit.edges);
        let mut back = edges.filter(|edge| edge.block == found.header);
        return back.all(|edge| without_casts(function, edge.args[index]) == swap);
    }
    let is_lane = function[expected].op == Op::Part(0);
    let read = if is_lane { function[expected].args[0] } else { expected };
    function[read].accesses().iter().any(|it| !it.effect.writes())
        && function[read].args[0] == function[swap].args[0]
        && found.blocks.iter().any(|&block| function[block].insts.contains(&read))
}

#[cfg(test)]
mod tests {
    use crate::testing::kernel;

    fn spins(body: &str) -> bool {
        !kernel(body).sync.spin_loops.is_empty()
    }

    #[test]
    fn a_loop_that_retries_with_the_latest_value_does_not_spin() {
        assert!(!spins("int old; do old = *a; while (atomic_cmpxchg(a, old, 2 * old) != old);"));
        assert!(!spins(
            "int old, seen = *a;
             do old = seen, seen = atomic_cmpxchg(a, old, as_int(as_float(old) + 1));
             while (seen != old);"
        ));
        assert!(!spins(
            "for (int i = 0, old; i < n; i++) do old = *a; while (atomic_cmpxchg(a, old, i) != old);"
        ));
    }

    #[test]
    fn locks_and_semaphores_spin() {
        assert!(spins("while (atomic_cmpxchg(a, 0, 1) != 0);"));
        assert!(spins("int old = *a; while (atomic_cmpxchg(a, old, 1) != old);"));
        assert!(spins("int old; do old = *a; while (atomic_cmpxchg(a, old, old) == old);"));
        assert!(spins("int old; do old = *a; while (!old || atomic_cmpxchg(a, old, 0) != old);"));
        assert!(spins("int x; do do x = *a; while (atomic_cmpxchg(a, x, x) != x); while (!x);"));
    }
}
