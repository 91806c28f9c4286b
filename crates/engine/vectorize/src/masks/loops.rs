//! Puts loops in the canonical form that masks need.
//!
//! Each loop gets a preheader and a single latch, so that lanes enter it together and go round it
//! together. Each value that leaves a loop does so as a block argument (loop-closed SSA), because
//! lanes may leave in different iterations.

use std::collections::BTreeMap;

use clscope_ir::{Block, Builder, Edge, Function, Value};
use clscope_passes::{Cfg, LoopNest, Slot, Slots, find_loops};

use super::{defining_blocks, operands};

/// Returns None if a cycle has several entries.
pub(super) fn canonicalise(function: Function) -> Option<Function> {
    let cfg = Cfg::new(&function);
    let is_reducible = cfg.order.iter().all(|&from| {
        function.successors(from).all(|to| !cfg.goes_back(from, to) || cfg.dominates(to, from))
    });
    is_reducible.then_some(())?;
    let mut b = Builder::new(function);
    for found in find_loops(&cfg) {
        let sources = cfg.predecessors[found.header].iter().copied();
        let (latches, entries): (Vec<_>, Vec<_>) =
            sources.partition(|it| found.blocks.contains(it));
        for sources in [entries, latches] {
            merge_edges(&mut b, &sources, found.header);
        }
    }
    Some(close_loops(b).validated("canonicalise"))
}

/// Leads the edges from `sources` to `target` through one new block.
fn merge_edges(b: &mut Builder, sources: &[Block], target: Block) {
    b.block = b.new_block();
    let (merged, mut edges) = (b.block, Vec::new());
    for &source in sources {
        let own = b.function[source].exit.edges.iter_mut().enumerate();
        for (index, edge) in own.filter(|(_, edge)| edge.block == target) {
            edges.push((source, index, std::mem::replace(edge, merged.into()).args));
        }
    }
    let mut args = edges[0].2.clone();
    for (position, arg) in args.iter_mut().enumerate() {
        if edges.iter().any(|(.., given)| given[position] != *arg) {
            *arg = b.function.add_param(merged, b.ty(*arg));
            for (source, index, given) in &edges {
                b.function[*source].exit.edges[*index].args.push(given[position]);
            }
        }
    }
    b.jump(target, &args);
}

fn close_loops(mut b: Builder) -> Function {
    let cfg = Cfg::new(&b.function);
    let (nest, homes) = (LoopNest::new(&cfg), defining_blocks(&b.function, &cfg));
    let leaves = |value: Value, user: Block| {
        let innermost = homes[value].and_then(|home| nest.around(home).next_back());
        innermost.is_some_and(|found| !found.blocks.contains(&user))
    };
    let (mut slots, mut leaving) = (Slots::default(), BTreeMap::<Value, (Slot, Block)>::new());
    for &block in &cfg.order {
        for value in operands(&b.function, block).into_iter().filter(|&it| leaves(it, block)) {
            leaving.entry(value).or_insert_with(|| {
                let slot = slots.add_like(&mut b, value);
                b.block = homes[value].expect("it is defined in a loop");
                slots.set(&b, slot, value);
                (slot, b.block)
            });
        }
    }
    for &block in &cfg.order {
        b.block = block;
        slots.redirect_uses(&mut b, |_, _, it| {
            Some(leaving.get(&it).filter(|_| leaves(it, block))?.0)
        });
        for (index, edge) in b.function[block].exit.edges.clone().into_iter().enumerate() {
            let Some(left) = nest.around(block).find(|it| !it.blocks.contains(&edge.block)) else {
                continue;
            };
            let is_carried = |&&(_, home): &&(Slot, Block)| {
                left.blocks.contains(&home) && cfg.dominates(home, block)
            };
            let carried: Vec<Slot> = leaving.values().filter(is_carried).map(|it| it.0).collect();
            b.block = block;
            let held: Vec<Value> = carried.iter().map(|&slot| slots.get(&mut b, slot)).collect();
            let (exit, args) = (b.new_block(), [held, edge.args].concat());
            let types = b.function.types(&args);
            let params: Vec<Value> =
                types.iter().map(|&ty| b.function.add_param(exit, ty)).collect();
            b.function[block].exit.edges[index] = Edge { block: exit, args };
            b.block = exit;
            carried.iter().zip(&params).for_each(|(&slot, &param)| slots.set(&b, slot, param));
            b.jump(edge.block, &params[carried.len()..]);
        }
    }
    slots.resolve(b.function)
}
