//! Dominators, against their definition.

use clscope_ir::{Block, Builder, Cfg, ExitKind, Function, Type};
use fastrand::Rng;

/// Any graph: it may be irreducible, and may have unreachable blocks.
fn random_graph(random: &mut Rng) -> Function {
    let mut b = Builder::new(Function::new("graph"));
    let tested = b.function.add_param(b.block, Type::I32);
    let blocks: Vec<Block> = (0..random.usize(1..10)).map(|_| b.new_block()).collect();
    for block in b.function.blocks.keys() {
        let count = random.u64(1..=3);
        let edges = (0..count).map(|_| (*random.choice(&blocks).unwrap()).into()).collect();
        b.block = block;
        b.exit(ExitKind::Switch((1..count).collect()), &[tested], edges);
    }
    b.function
}

fn reachable_without(function: &Function, avoided: Option<Block>) -> Vec<Block> {
    let (mut reached, mut pending) = (Vec::new(), vec![function.entry()]);
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && !reached.contains(&block) {
            reached.push(block);
            pending.extend(function.successors(block));
        }
    }
    reached
}

#[test]
fn a_block_dominates_what_cannot_be_reached_without_it() {
    for seed in 0..500 {
        let function = random_graph(&mut Rng::with_seed(seed));
        let (cfg, reachable) = (Cfg::new(&function), reachable_without(&function, None));
        assert_eq!(cfg.order.len(), reachable.len(), "seed {seed}");
        for &above in &reachable {
            let around = reachable_without(&function, Some(above));
            for &below in &reachable {
                let expected = !around.contains(&below);
                assert_eq!(cfg.dominates(above, below), expected, "seed {seed}: {above}, {below}");
                assert_eq!(cfg.dominators(below).any(|it| it == above), expected, "seed {seed}");
            }
        }
    }
}
