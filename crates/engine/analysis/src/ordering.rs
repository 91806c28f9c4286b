//! Which operations are atomics or fences, and where their ordering operands are.

use clscope_ir::Op;
use clscope_ir::sync::AtomicOp;

/// The ordering operands of an atomic or a fence, by index.
pub(crate) struct Ordering {
    pub scope: usize,
    pub semantics: usize,
    /// False for an atomic load, which releases nothing whatever its semantics.
    pub can_release: bool,
}

impl Ordering {
    /// None for any other operation. The match has no wildcard, because a forgotten operation
    /// would make the race detector ignore its releases.
    pub fn of(op: &Op) -> Option<Ordering> {
        use Op::*;
        match op {
            Atomic(atomic) => {
                Some(Ordering { scope: 1, semantics: 2, can_release: atomic.op != AtomicOp::Load })
            }
            Fence => Some(Ordering { scope: 0, semantics: 1, can_release: true }),
            // What a rendezvous orders is for `possible_barriers` to say.
            Barrier | Collective(_) | AsyncCopy { .. } | AsyncWait => None,
            Const(_) | Undef(_) | Param | Part(_) | Unary(_) | Binary(_) | Compare(_)
            | Convert(_) | Select | Fma | Native(_) | Concat | Slice(_) | Query(_) => None,
            Argument(_) | Variable(_) | Global(_) | Offset | SpaceOf | Load(_) | Store(_)
            | Begin(_) | End(_) | Image(_) | Call(_) | External(_) | Printf(_) => None,
            Check(_) | AssertionFailed | Unsupported(_) | Declare(_) | Machine(_) => None,
            ArgumentField { .. } | Confine { .. } | Bind { .. } => None,
            Copy { .. } | Fill { .. } => None,
        }
    }
}
