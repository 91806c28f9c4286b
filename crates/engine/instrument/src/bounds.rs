//! Static bounds on offsets, which make some bounds checks unnecessary.

use clscope_ir::{BinaryOp, Conversion, Op, Value};

use crate::instrumenter::Instrumenter;

impl Instrumenter<'_> {
    /// An upper bound of a value, read as unsigned, looking `depth` instructions back.
    pub(crate) fn upper_bound(&self, value: Value, depth: u32) -> u64 {
        use BinaryOp::{Add, And, LShr, Mul, Shl, UDiv, UMin, URem};
        let inst = &self.b.function[value];
        let Some(depth) = depth.checked_sub(1) else { return inst.ty.mask() };
        let of = |index: usize| self.upper_bound(inst.args[index], depth);
        let known = || self.b.known(inst.args[1]);
        let power = || known().map(|count| 1 << (count % u64::from(inst.ty.bits())));
        let bound = match inst.op {
            Op::Const(bits) => Some(bits),
            Op::Binary(Add) => of(0).checked_add(of(1)),
            Op::Binary(Mul) => of(0).checked_mul(of(1)),
            Op::Binary(Shl) => power().and_then(|power| of(0).checked_mul(power)),
            Op::Binary(LShr) => Some(of(0) / power().unwrap_or(1)),
            Op::Binary(UDiv) => Some(of(0) / known().unwrap_or(1).max(1)),
            Op::Binary(And | UMin) => Some(of(0).min(of(1))),
            Op::Binary(URem) => Some(of(1).saturating_sub(1)),
            Op::Convert(Conversion::ZeroExtend | Conversion::Truncate) => Some(of(0)),
            Op::Convert(Conversion::SignExtend) => {
                Some(of(0)).filter(|&bound| bound <= self.b.ty(inst.args[0]).mask() / 2)
            }
            _ => self.largest.get(&value).copied(),
        };
        bound.unwrap_or(u64::MAX).min(inst.ty.mask())
    }
}
