//! The builder's folding, against the constant evaluator.

use std::collections::HashMap;

use clscope_ir::{Builder, ExitKind, Function, Value};
use clscope_testing::{assert_same_behaviour, parse, random_expressions};

/// Builds a function of one block again, so that every rule gets its chance.
fn rebuild(old: &Function) -> Function {
    let (mut b, block) = (Builder::new(Function::new(&old.name)), &old[old.entry()]);
    let mut copies = HashMap::new();
    for &param in &block.params {
        copies.insert(param, b.function.add_param(b.block, old[param].ty));
    }
    let operands = |b: &mut Builder, copies: &HashMap<Value, Value>, args: &[Value]| {
        let literal = |b: &mut Builder, arg: Value| b.emit(old[arg].op.clone(), &[], old[arg].ty);
        let copy = |arg: &Value| copies.get(arg).copied().unwrap_or_else(|| literal(b, *arg));
        args.iter().map(copy).collect::<Vec<_>>()
    };
    for &value in &block.insts {
        let args = operands(&mut b, &copies, &old[value].args);
        copies.insert(value, b.emit(old[value].op.clone(), &args, old[value].ty));
    }
    let results = operands(&mut b, &copies, &block.exit.args);
    b.exit(ExitKind::Return, &results, Vec::new());
    b.function
}

#[test]
fn folding_keeps_every_value() {
    let (mut before, mut after) = (0, 0);
    for seed in 0..1500 {
        let original = random_expressions(seed);
        let folded = rebuild(&original);
        assert_same_behaviour(&original, &folded);
        before += original.insts().count();
        after += folded.insts().count();
    }
    assert!(after < before * 9 / 10, "only {} of {before} instructions folded", before - after);
}

/// `x - x` is zero for any bits, but the source computes it from `x`, which may be undefined.
#[test]
fn folding_keeps_a_dependence_on_undefined_bits() {
    let function = parse(
        "function undefined
         block0(x: i32):
             a: i32 = sub x, x
             b: i32 = xor x, x
             c: bool = eq x, x
             d: i32 = add undef:i32, 1:i32
             return a, b, c, d",
    );
    assert_eq!(rebuild(&function).to_string(), function.to_string());
}
