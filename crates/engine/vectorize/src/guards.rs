//! The requirements under which the first lane of a stepped value stands for the others.

use clscope_ir::{BinaryOp, Builder, Comparison, Inst, Machine, Op, Value};

use crate::shapes::{is_short, is_signed, span};

/// A value's first lane, and its step.
pub(crate) type Stepped = (Value, i64);

pub(crate) fn require(b: &mut Builder, test: Comparison, left: Value, right: Value) {
    b.effect(Op::Machine(Machine::Guard(test)), &[left, right]);
}

fn last_lane(b: &mut Builder, (first, step): Stepped) -> Value {
    if step == 0 { first } else { b.binary_with(BinaryOp::Add, first, span(step) as u64) }
}

/// Gives the last lane.
fn require_no_wrap(b: &mut Builder, (first, step): Stepped, signed: bool) -> Value {
    let last = last_lane(b, (first, step));
    let test = if signed { Comparison::SLe } else { Comparison::ULe };
    match step {
        0 => {}
        1.. => require(b, test, first, last),
        _ => require(b, test, last, first),
    }
    last
}

/// The lanes between two right ends are right too.
pub(crate) fn require_ends(
    b: &mut Builder,
    inst: &Inst,
    operands: &[Stepped],
    result: Stepped,
    signed: bool,
) {
    let lasts: Vec<Value> = operands.iter().map(|&it| require_no_wrap(b, it, signed)).collect();
    if !matches!(inst.op, Op::Convert(_)) {
        let (found, expected) = (b.emit(inst.op.clone(), &lasts, inst.ty), last_lane(b, result));
        require(b, Comparison::Eq, found, expected);
    }
}

pub(crate) fn require_never_equal(b: &mut Builder, left: Stepped, right: Stepped) {
    let (gaining, ahead) = if left.1 > right.1 { (left, right) } else { (right, left) };
    let lead = b.binary(BinaryOp::Sub, ahead.0, gaining.0);
    let gain = b.constant(b.ty(lead), span(gaining.1 - ahead.1) as u64);
    require(b, Comparison::ULt, gain, lead);
}

/// Requires a test of every lane by those of one or two. False if it can't.
pub(crate) fn require_in_all(
    b: &mut Builder,
    test: Comparison,
    left: Stepped,
    right: Stepped,
) -> bool {
    let ty = b.ty(left.0);
    match (test, left.1, right.1) {
        (_, 0, 0) => require(b, test, left.0, right.0),
        _ if !is_short(left.1, ty) || !is_short(right.1, ty) => return false,
        (Comparison::Eq | Comparison::Ne, a, other) if a == other => {
            require(b, test, left.0, right.0);
        }
        (Comparison::Eq, ..) => return false,
        (Comparison::Ne, ..) => require_never_equal(b, left, right),
        // The test of bounds, whose limit can then be worked out before any loop.
        (Comparison::ULt, step @ 1.., 0) => {
            let limit = b.binary_with(BinaryOp::UMax, right.0, span(step) as u64);
            let limit = b.binary_with(BinaryOp::Sub, limit, span(step) as u64);
            require(b, test, left.0, limit);
        }
        _ => {
            let lasts = [left, right].map(|it| require_no_wrap(b, it, is_signed(test)));
            let [left, right] = if left.1 > right.1 { lasts } else { [left.0, right.0] };
            require(b, test, left, right);
        }
    }
    true
}
