//! The validator accepts right IR, and says what is wrong with the rest.

use std::fmt::Write;

use clscope_ir::{Block, Function, FunctionId, GlobalId, Inst, Loc, Module, Op, Type, Value};
use clscope_testing::{compile, parse, random_function};

#[test]
fn right_functions_are_accepted() {
    (0..100).for_each(|seed| random_function(seed).validate().unwrap());
}

#[test]
fn each_broken_rule_is_named() {
    let mut messages = String::new();
    for case in include_str!("invalid.ir").split("\n\n") {
        writeln!(messages, "{}", parse(case).validate().expect_err(case)).unwrap();
    }
    insta::assert_snapshot!(messages);
}

#[test]
fn an_unreachable_block_may_be_half_rewritten() {
    let text = "function f
                block0:
                    return
                block1:
                    jump block2
                block2(x: i32):
                    y: i32 = add x, z
                    z: i32 = add x, x
                    return y";
    parse(text).validate().unwrap();
}

#[test]
fn handles_out_of_range_are_errors_and_not_panics() {
    let problem = |damage: &dyn Fn(&mut Function, Block)| {
        let mut function = parse("function f\nblock0:\njump block1\nblock1:\nreturn");
        damage(&mut function, Block::from_u32(0));
        function.validate().unwrap_err().to_string()
    };
    let (value, block) = (Value::from_u32(9), Block::from_u32(9));
    let missing = |name: &str| format!("function `f`: block0: {name} does not exist");
    assert_eq!(problem(&|it, entry| it[entry].insts.push(value)), missing("v9"));
    assert_eq!(problem(&|it, entry| it[entry].exit.edges[0].args.push(value)), missing("v9"));
    assert_eq!(problem(&|it, entry| it[entry].exit.edges[0].block = block), missing("block9"));
}

#[test]
fn a_module_is_checked_across_functions() {
    let source = "constant int table[2] = {1, 2};
                  long widen(int x) { return table[x]; }
                  kernel void k(global long *out) { *out = widen(1); }";
    let module = compile(source, "");
    module.validate().unwrap();
    let assert_refused = |problem: &str, damage: &dyn Fn(&mut Module)| {
        let mut damaged = module.clone();
        damage(&mut damaged);
        let message = damaged.validate().unwrap_err().to_string();
        assert!(message.ends_with(problem), "{message}");
    };
    fn insts(module: &mut Module) -> impl Iterator<Item = &mut Inst> {
        module.functions.values_mut().flat_map(|function| function.values.values_mut())
    }
    let replace = |is_old: fn(&Op) -> bool, new: Op| {
        move |module: &mut Module| {
            insts(module).filter(|inst| is_old(&inst.op)).for_each(|inst| inst.op = new.clone());
        }
    };
    let (function, global) = (FunctionId::from_u32(9), GlobalId::from_u32(9));
    let is_call = |op: &Op| matches!(op, Op::Call(_));
    assert_refused("fn9 does not exist", &replace(is_call, Op::Call(function)));
    assert_refused(" takes ()", &replace(is_call, Op::Call(module.kernels[0].function)));
    let is_global = |op: &Op| matches!(op, Op::Global(_));
    assert_refused("global9 does not exist", &replace(is_global, Op::Global(global)));
    assert_refused("loc999 does not exist", &|it| {
        insts(it).for_each(|inst| inst.loc = Loc::from_u32(999));
    });
    assert_refused("`widen` returns (i8)", &|it| {
        let widen = it.functions.values_mut().find(|function| function.name == "widen").unwrap();
        let byte = widen.create(Op::Const(0), &[], Type::I8, Loc::default());
        let exits = widen.blocks.values_mut().map(|block| &mut block.exit);
        exits.filter(|exit| exit.edges.is_empty()).for_each(|exit| exit.args.fill(byte));
    });
    assert_refused("parameter 0 does not exist", &|it| it.kernels[0].parameters.clear());
    assert_refused("the contents exceed 4 bytes", &|it| {
        it.globals.values_mut().for_each(|global| global.bytes = 4);
    });
}

#[test]
#[cfg(debug_assertions)]
#[should_panic = "invalid IR after `careless`: function `f`"]
fn the_pass_at_fault_is_named() {
    parse("function f\nblock0:\nreturn x").validated("careless");
}
