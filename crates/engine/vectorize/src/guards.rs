//! Emits the guards under which a strided value's first lane determines its other lanes.

use clscope_ir::{BinaryOp, Builder, Comparison, Inst, Machine, Op, Value};

use crate::Packing;
use crate::shapes::is_signed;

/// A value's first lane, and its stride.
pub(crate) type Strided = (Value, i64);

pub(crate) fn guard(b: &mut Builder, test: Comparison, left: Value, right: Value) {
    b.effect(Op::Machine(Machine::Guard(test)), &[left, right]);
}

impl Packing {
    fn last_lane(self, b: &mut Builder, (first, stride): Strided) -> Value {
        if stride == 0 {
            first
        } else {
            b.binary_with(BinaryOp::Add, first, self.span(stride) as u64)
        }
    }

    /// Guards that the lanes don't wrap around, and returns the last lane.
    fn guard_no_wrap(self, b: &mut Builder, (first, stride): Strided, signed: bool) -> Value {
        let last = self.last_lane(b, (first, stride));
        let test = if signed { Comparison::SLe } else { Comparison::ULe };
        match stride {
            0 => {}
            1.. => guard(b, test, first, last),
            _ => guard(b, test, last, first),
        }
        last
    }

    /// Guards that no operand wraps around, and that the operation gives the predicted last lane. The
    /// operation is monotonic, so the lanes in between are then right too.
    pub(crate) fn guard_ends(
        self,
        b: &mut Builder,
        inst: &Inst,
        operands: &[Strided],
        result: Strided,
        signed: bool,
    ) {
        let lasts: Vec<Value> =
            operands.iter().map(|&it| self.guard_no_wrap(b, it, signed)).collect();
        if !matches!(inst.op, Op::Convert(_)) {
            let (found, expected) =
                (b.emit(inst.op.clone(), &lasts, inst.ty), self.last_lane(b, result));
            guard(b, Comparison::Eq, found, expected);
        }
    }

    pub(crate) fn guard_never_equal(self, b: &mut Builder, left: Strided, right: Strided) {
        let (gaining, ahead) = if left.1 > right.1 { (left, right) } else { (right, left) };
        let lead = b.binary(BinaryOp::Sub, ahead.0, gaining.0);
        let gain = b.constant(b.ty(lead), self.span(gaining.1 - ahead.1) as u64);
        guard(b, Comparison::ULt, gain, lead);
    }

    /// Guards a comparison in every lane by testing only one or two lanes. Returns false, and emits
    /// nothing, if that is impossible.
    pub(crate) fn guard_all_lanes(
        self,
        b: &mut Builder,
        test: Comparison,
        left: Strided,
        right: Strided,
    ) -> bool {
        let ty = b.ty(left.0);
        match (test, left.1, right.1) {
            (_, 0, 0) => guard(b, test, left.0, right.0),
            _ if !self.is_short(left.1, ty) || !self.is_short(right.1, ty) => return false,
            (Comparison::Eq | Comparison::Ne, a, other) if a == other => {
                guard(b, test, left.0, right.0);
            }
            (Comparison::Eq, ..) => return false,
            (Comparison::Ne, ..) => self.guard_never_equal(b, left, right),
            (Comparison::ULt, stride @ 1.., 0) => {
                let limit = self.limit_of_first_lane(b, stride, right.0);
                guard(b, test, left.0, limit);
            }
            _ => {
                let lasts = [left, right].map(|it| self.guard_no_wrap(b, it, is_signed(test)));
                let [left, right] = if left.1 > right.1 { lasts } else { [left.0, right.0] };
                guard(b, test, left, right);
            }
        }
        true
    }

    /// Every lane passes a bounds check if the first is below this. Adjusting the limit, and not the
    /// index, lets that work leave loops.
    pub(crate) fn limit_of_first_lane(self, b: &mut Builder, stride: i64, limit: Value) -> Value {
        let limit = b.binary_with(BinaryOp::UMax, limit, self.span(stride) as u64);
        b.binary_with(BinaryOp::Sub, limit, self.span(stride) as u64)
    }
}
