//! The passes' tests.
//!
//! `NAME.ir` holds small inputs for one pass, separated by blank lines, and `NAME.snap` holds what
//! the pass makes of them. `INSTA_UPDATE=always` rewrites the snapshots.

mod analyses;
mod flatten;
mod properties;

use clscope_ir::{Function, ParameterKind, Space};
use clscope_testing::parse;

use crate::{Arms, arguments, dead, lanes, promote, unroll};

fn assert_snapshot(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(".");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// Runs a pass on each function in `NAME.ir`. The snapshot repeats each function's comment.
fn check(name: &str, pass: impl Fn(Function) -> Function) {
    let path = format!("{}/src/tests/{name}.ir", env!("CARGO_MANIFEST_DIR"));
    let run = |case: &str| {
        let input = parse(case);
        input.validate().unwrap();
        let output = pass(input);
        output.validate().unwrap();
        format!("{}{output}", &case[..case.find("function ").unwrap()])
    };
    let outputs: Vec<_> = std::fs::read_to_string(path).unwrap().split("\n\n").map(run).collect();
    assert_snapshot(name, &outputs.join("\n"));
}

#[test]
fn simplify() {
    check("simplify", crate::simplify);
}

#[test]
fn remove_dead() {
    check("dead", |mut function| {
        dead::remove_dead(&mut function);
        function
    });
}

/// Promotion and unrolling leave dead code for `simplify`, which would hide what they did.
#[test]
fn promote() {
    check("promote", |function| crate::simplify(promote::promote(function).0));
}

#[test]
fn unroll() {
    check("unroll", |function| crate::simplify(unroll::unroll(function).0));
}

#[test]
fn narrow_lanes() {
    check("lanes", lanes::narrow);
}

#[test]
fn branches_to_selects() {
    let arms = Arms { max_insts: 2, selects_floats: false };
    check("selects", |function| crate::branches_to_selects(function, arms));
}

#[test]
fn code_motion() {
    check("code_motion", crate::code_motion);
}

#[test]
fn read_arguments() {
    let pointer = ParameterKind::Pointer { space: Space::Global, element: 4 };
    let kinds = [ParameterKind::Value { bytes: 12 }, pointer];
    check("arguments", |function| arguments::read_arguments(function, &kinds));
}
