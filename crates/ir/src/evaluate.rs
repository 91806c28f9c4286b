//! The constant evaluator: what an operation gives when all its operands are known.

use crate::{Conversion, Op, Type};

impl Op {
    /// The bits of the result, given each operand's type and bits.
    ///
    /// None if the result is not a constant: it depends on the launch or on memory, or it is a
    /// pointer to an object. `Fma` is left to the back end.
    pub fn evaluate(&self, operands: &[(Type, u64)], ty: Type) -> Option<u64> {
        use Op::*;
        let bits = |index: usize| operands.get(index).map_or(0, |&(_, bits)| bits);
        let result = match *self {
            Const(bits) => bits,
            Unary(op) => op.apply(ty, bits(0)),
            Binary(op) => op.apply(ty, bits(0), bits(1)),
            Compare(test) => test.apply(operands[0].0, bits(0), bits(1)).into(),
            Convert(Conversion::IntToPtr) if bits(0) != 0 => return None,
            Convert(how) => how.apply(operands[0].0, ty, bits(0)),
            Select => bits(if bits(0) != 0 { 1 } else { 2 }),
            Slice(offset) => bits(0) >> (8 * offset),
            Concat => {
                let pieces = operands.iter().rev();
                pieces.fold(0u64, |high, &(ty, low)| high.wrapping_shl(ty.bits()) | low)
            }
            Native(native) => (native.code)(bits(0), bits(1), bits(2)),
            Undef(_) | Param | Part(_) | Fma | Query(_) | Argument(_) | Variable(_) | Global(_)
            | Offset | SpaceOf | Load(_) | Store(_) | Begin(_) | End(_) | Atomic(_) | Fence
            | Barrier | Collective(_) | AsyncWait | Call(_) | External(_) | Printf(_)
            | Image(_) | Check(_) | AssertionFailed | Unsupported(_) | Declare(_) | Machine(_) => {
                return None;
            }
            ArgumentField { .. } | Confine { .. } | Copy { .. } | Fill { .. } => return None,
            AsyncCopy { .. } | Bind { .. } => return None,
        };
        Some(result & ty.mask())
    }
}
