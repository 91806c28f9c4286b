//! The analyses, on functions small enough to check by eye.

use clscope_ir::{Block, Function, GlobalId, Value, VariableId};
use clscope_testing::parse;

use crate::{Cfg, LoopNest, Pointers, Reconvergence, Root, find_loops, varying};

/// The values that the function's last block returns.
fn results(function: &Function) -> &[Value] {
    &function.blocks.values().last().unwrap().exit.args
}

fn variable(number: u32) -> Root {
    Root::Variable(VariableId::from_u32(number))
}

#[test]
fn a_pointer_has_the_roots_of_all_its_sources() {
    let function = parse(
        "function f
         block0(c: bool, address: i64):
             a: ptr = argument(0)
             g: ptr = global(global0)
             either: ptr = select c, a, g
             made: ptr = int_to_ptr address
             jump block1(a, a)
         block1(walks: ptr, strays: ptr):
             next: ptr = offset walks, 4:i64
             branch c, block1(next, made), block2
         block2:
             return next, either, strays",
    );
    let pointers = Pointers::new(&function, &Cfg::new(&function));
    let targets = results(&function).iter().map(|&value| &pointers.targets[value]);
    let found: Vec<_> = targets.map(|it| (it.roots.to_vec(), it.unknown)).collect();
    let (a, g) = (Root::Argument(0), Root::Global(GlobalId::from_u32(0)));
    assert_eq!(found, [(vec![a], false), (vec![a, g], false), (vec![a], true)]);
}

#[test]
fn an_address_escapes_when_it_is_stored_converted_passed_or_returned() {
    let function = parse(
        r#"function f
               var0: 8 bytes, align 8
               var1: 8 bytes, align 8
               var2: 8 bytes, align 8
               var3: 8 bytes, align 8
               var4: 8 bytes, align 8
           block0:
               only_accessed: ptr = variable(var0)
               stored: ptr = variable(var1)
               converted: ptr = variable(var2)
               passed: ptr = variable(var3)
               returned: ptr = variable(var4)
               store(ptr, align 8) only_accessed, stored
               address: i64 = ptr_to_int converted
               external("keep") passed
               return returned"#,
    );
    let mut escaped = Vec::from_iter(Pointers::new(&function, &Cfg::new(&function)).escaped);
    escaped.sort();
    assert_eq!(escaped, [1, 2, 3, 4].map(variable));
}

#[test]
fn outer_loops_come_first_and_contain_inner_ones() {
    let function = parse(
        "function f
         block0(c: bool):
             jump block1
         block1:
             jump block2
         block2:
             branch c, block2, block3
         block3:
             branch c, block1, block4
         block4:
             return",
    );
    let describe = |found: crate::Loop| {
        let mut blocks: Vec<_> = found.blocks.into_iter().map(Block::as_u32).collect();
        blocks.sort();
        (found.header.as_u32(), found.latches[0].as_u32(), blocks)
    };
    let loops: Vec<_> = find_loops(&Cfg::new(&function)).into_iter().map(describe).collect();
    assert_eq!(loops, [(1, 3, vec![1, 2, 3]), (2, 2, vec![2])]);
}

#[test]
fn variation_spreads_round_loops_and_stops_at_uniform() {
    let function = parse(
        "function f
         block0(c: bool, first: i64):
             lanes: i64 = machine.strided(1) first
             jump block1(0:i64, 0:i64)
         block1(sum: i64, count: i64):
             more: i64 = add sum, lanes
             next: i64 = add count, 1:i64
             branch c, block1(more, next), block2
         block2:
             agreed: i64 = machine.uniform sum
             return sum, count, agreed",
    );
    let varies = varying(&function, &Cfg::new(&function));
    let found: Vec<_> = results(&function).iter().map(|&value| varies[value]).collect();
    assert_eq!(found, [true, false, false]);
}

/// Orders points in these blocks of a loop that has two arms, a join and an inner loop.
fn reconvergence_order(points: &[u32]) -> Vec<u32> {
    let function = parse(
        "function f
         block0(c: bool):
             jump block1
         block1:
             branch c, block2, block7
         block2:
             branch c, block3, block4
         block3:
             jump block5
         block4:
             jump block5
         block5:
             jump block6
         block6:
             branch c, block6, block1
         block7:
             return",
    );
    let (cfg, blocks) = (Cfg::new(&function), points.iter().copied().map(Block::from_u32));
    let ranks =
        Reconvergence::new(&cfg, &LoopNest::new(&cfg), &Vec::from_iter(blocks), |_| true).ranks;
    let mut ranked = Vec::from_iter(ranks.into_iter().zip(points));
    ranked.sort();
    ranked.into_iter().map(|(_, &block)| block).collect()
}

#[test]
fn lanes_meet_at_joins_and_at_the_first_point_that_each_iteration_passes() {
    assert_eq!(reconvergence_order(&[7, 6, 5, 4, 3, 2, 1, 0]), [0, 2, 3, 4, 5, 6, 1, 7]);
    assert_eq!(reconvergence_order(&[3, 4, 5, 6, 7]), [6, 3, 4, 5, 7]);
}
