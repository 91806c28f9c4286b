//! What generated code asks of the run-time, at once or while the work-item waits.

use std::sync::Arc;

use clscope_analysis::Point;
use clscope_base::ObjectId;
use clscope_ir::sync::{Atomic, Collective};
use clscope_ir::{Access, Fault, ImageOp, Loc, PrintfArgument};

/// A request or suspension at one place in the code.
pub struct Step<T> {
    pub what: T,
    pub loc: Loc,
    /// The instruction or exit of the kernel that it stands for.
    pub point: Point,
    /// What race records call this place.
    pub site: u16,
    /// Those that are constant. The code stores the others at their index.
    pub operands: Vec<Option<u64>>,
}

/// Below, a *pointer* is an object's id, an offset, a origin, a number of arrays that confine it,
/// and for each its start, size and element size. A *scalar* is a value, undefined bits and a origin.
pub enum Request {
    /// (pointer): a scalar for each lane.
    Load(Access),
    /// (pointer, scalars...)
    Store(Access),
    /// (to, from, scalar bytes), in scalars of `unit` bytes.
    Copy {
        align: u32,
        unit: u64,
    },
    /// (to, scalar value, scalar bytes)
    Fill {
        align: u32,
        unit: u64,
    },
    /// (pointer, scalar scope, scalar semantics, scalars...): a scalar.
    Atomic(Atomic),
    /// (scalar scope, scalar semantics)
    Fence,
    /// (pointer, scalars...): scalars.
    Image(ImageOp),
    /// (pointer, then a pointer or scalar for each lane): a scalar.
    Printf(Arc<[PrintfArgument]>),
    /// (pointer)
    AssertionFailed,
    /// A variable comes to life.
    Begin(ObjectId),
    /// (address): a descriptor and an offset. It fills this cache.
    Lookup(usize),
    /// (address, object id): a pointer that lies outside its object is put in memory.
    OutOfBoundsPointer,
    /// (origin)
    Fault(Fault),
    /// (origin)
    UndefinedBranch,
    Unreachable,
    Poll,
    /// The work-item's log for the profile needs room.
    LogFull,
    /// For a debugger.
    Probe(u32),
}

/// Operands lie in the work-item's frame. The first ones count iterations of enclosing loops.
pub struct Suspension {
    pub counters: usize,
    pub reason: Reason,
}

#[derive(Clone, Copy)]
pub enum Reason {
    /// (execution scope, memory scope, semantics)
    Barrier,
    /// (execution scope, scalar id, scalars...): scalars.
    Collective(Collective),
    /// (to, from, elements, two strides, event): a scalar.
    AsyncCopy { element: u32 },
    /// (event)
    AsyncWait,
    /// It may be waiting for another work-item.
    Spin,
}
