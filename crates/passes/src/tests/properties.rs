//! Each pass leaves the interpreter's trace of a random function unchanged.

use clscope_ir::Function;
use clscope_testing::{assert_same_behaviour, random_function};

use crate::promote::promote;
use crate::unroll::unroll;
use crate::{Arms, branches_to_selects, code_motion, simplify};

const SEEDS: u64 = 150;
const ARMS: Arms = Arms { max_insts: 8, selects_floats: true };

/// `prepare` gives the pass the form of input that it has in the engine.
fn check(prepare: fn(Function) -> Function, pass: fn(Function) -> Function) {
    let mut changed = 0;
    for seed in 0..SEEDS {
        let input = prepare(random_function(seed));
        let output = pass(input.clone());
        assert_same_behaviour(&input, &output);
        changed += u64::from(input.to_string() != output.to_string());
    }
    assert!(changed > SEEDS / 5, "the pass changed only {changed} functions");
}

#[test]
fn simplification_keeps_behaviour() {
    check(|function| function, simplify);
}

#[test]
fn promotion_keeps_behaviour() {
    check(simplify, |function| promote(function).0);
}

#[test]
fn unrolling_keeps_behaviour() {
    check(simplify, |function| unroll(function).0);
}

#[test]
fn selects_keep_behaviour() {
    check(simplify, |function| branches_to_selects(function, ARMS));
}

#[test]
fn code_motion_keeps_behaviour() {
    check(|function| simplify(promote(simplify(function)).0), code_motion);
}

#[test]
fn the_passes_keep_behaviour_together() {
    check(
        |function| function,
        |function| {
            let unrolled = unroll(simplify(function)).0;
            let promoted = simplify(promote(simplify(unrolled)).0);
            code_motion(simplify(branches_to_selects(promoted, ARMS)))
        },
    );
}
