//! Which memory each operation reads and writes.
//!
//! The analyses, the profiler and the debugger all ask this one match, which has no wildcard. So a
//! new operation can't be forgotten by any of them.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::op::{Access, ImageOp, Op};
use crate::sync::AtomicOp;

/// One access that an operation makes. Operands are named by their index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    pub pointer: usize,
    pub effect: Effect,
    pub extent: Extent,
    /// The operands that it stores. A copy has none, since it stores what its other access reads.
    pub stored: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    Write,
    Atomic(AtomicOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Scalars(Access),
    /// As many bytes as the operand `length` says.
    Bytes {
        length: usize,
        align: u32,
    },
    /// Elements of `element` bytes, which the whole group copies. `count` and `stride` are operands.
    Elements {
        element: u32,
        count: usize,
        stride: usize,
    },
    /// One texel of an image, or the few that a sampler filters.
    Texels,
}

impl Effect {
    pub fn reads(self) -> bool {
        !matches!(self, Effect::Write | Effect::Atomic(AtomicOp::Store))
    }

    pub fn writes(self) -> bool {
        !matches!(self, Effect::Read | Effect::Atomic(AtomicOp::Load))
    }
}

impl Op {
    /// The accesses of an operation with this many operands, a write before a read.
    pub fn accesses(&self, operands: usize) -> SmallVec<[MemoryAccess; 2]> {
        use Op::*;
        let read =
            |pointer, extent| MemoryAccess { pointer, effect: Effect::Read, extent, stored: 0..0 };
        let write =
            |extent, stored| MemoryAccess { pointer: 0, effect: Effect::Write, extent, stored };
        let bytes = |align| Extent::Bytes { length: 2, align };
        match *self {
            Load(access) => smallvec![read(0, Extent::Scalars(access))],
            Store(access) => smallvec![write(Extent::Scalars(access), 1..operands)],
            Copy { align } => smallvec![write(bytes(align), 0..0), read(1, bytes(align))],
            Fill { align } => smallvec![write(bytes(align), 1..2)],
            AsyncCopy { element } => {
                let elements = |stride| Extent::Elements { element, count: 2, stride };
                smallvec![write(elements(3), 0..0), read(1, elements(4))]
            }
            Atomic(atomic) => {
                let extent = Extent::Scalars(Access::new(atomic.ty, 1, atomic.ty.bytes() as u32));
                smallvec![MemoryAccess {
                    effect: Effect::Atomic(atomic.op),
                    ..write(extent, 3..operands)
                }]
            }
            Image(ImageOp::Sample { .. } | ImageOp::Read(_)) => smallvec![read(0, Extent::Texels)],
            Image(ImageOp::Write(_)) => smallvec![write(Extent::Texels, 4..operands)],
            // These read only string literals, which nothing writes.
            Printf(_) | AssertionFailed => smallvec![],
            // A callee's accesses are its own operations, and a back end's are past all checks.
            Call(_) | External(_) | Machine(_) => smallvec![],
            Const(_)
            | Undef(_)
            | Param
            | Part(_)
            | Unary(_)
            | Binary(_)
            | Compare(_)
            | Convert(_)
            | Select
            | Fma
            | Native(_)
            | Concat
            | Slice(_)
            | Query(_)
            | Argument(_)
            | Variable(_)
            | Global(_)
            | Offset
            | SpaceOf
            | Begin(_)
            | End(_)
            | Fence
            | Barrier
            | Collective(_)
            | AsyncWait
            | Check(_)
            | Unsupported(_)
            | Declare(_)
            | Image(ImageOp::Query(_)) => smallvec![],
            ArgumentField { .. } | Confine { .. } | Bind { .. } => smallvec![],
        }
    }
}
