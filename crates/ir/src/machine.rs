//! Operations on raw memory, which only a back end's own passes produce. Addresses are `I64`.
//!
//! In code for a *pack* of work-items that run side by side, a value has a lane for each of them.

use crate::{Comparison, OpKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Machine {
    /// The address of the record that the code was called with.
    Context,
    /// (address): memory that doesn't change while the code runs, and is always readable.
    Fixed(i32),
    /// (address of the work-item's local ids): that of this axis.
    LocalId(u8),
    /// (address)
    Load(i32),
    /// (address): it will soon be needed. It may be any number at all.
    Prefetch(i32),
    /// (address, value)
    Store(i32),
    /// (address, value): a store to memory whose old contents the work-item has no use for.
    BlindStore(i32),
    /// (context, value): a store to a word that all the work-items of a group share.
    Note(i32),
    /// (address, value): a store that keeps a value over a suspension. The offset names the value.
    Save(i32),
    /// (address): the load that gets it back.
    Restore(i32),
    /// (address, expected, new): gives the old value, atomically.
    CompareSwap,
    /// (address, value): gives the old value, atomically.
    FetchAdd,
    /// (work-item): calls the run-time with this request. Operands and results go through the context.
    /// In a kernel that is not yet instrumented it has no operand, and marks a debugger's probe.
    Request(u32),
    /// The work-item stops here, and goes on when the code is called with this number.
    Suspend(u32),

    /// What follows depends on the order of work-items, so no pack may get here.
    Alone,
    /// (integer): that in the first lane, and this much more in each of the next.
    Strided(i64),
    /// (integer): what every lane holds. The pack is abandoned if they differ.
    Uniform,
    /// (a, b): the pack is abandoned unless this holds in every lane.
    Guard(Comparison),
    /// (work-item): the pack is done, and the next starts there.
    Commit,
}

impl Machine {
    pub fn kind(self) -> OpKind {
        use Machine::*;
        match self {
            Context | Fixed(_) | LocalId(_) | Strided(_) => OpKind::Pure,
            Load(_) | Restore(_) => OpKind::RawLoad,
            Prefetch(_) | Store(_) | BlindStore(_) | Note(_) | Save(_) | CompareSwap | FetchAdd
            | Request(_) | Suspend(_) | Alone | Uniform | Guard(_) | Commit => OpKind::Effect,
        }
    }
}
