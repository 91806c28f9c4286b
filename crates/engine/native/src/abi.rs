//! The interface between unchecked code and its run-time.

use std::mem::offset_of;
use std::sync::Arc;

use clscope_abi::collectives::result_count;
use clscope_base::NdRange;
use clscope_ir::sync::{Collective, Combine};
use clscope_ir::{ImageOp, PrintfArgument, Query, Type};

use crate::position::Level;

/// A work-item. While its code runs, the pinned register holds its address.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Item {
    /// The ids as debuggers show them, which for SYCL is in SYCL's order of axes. See [`SHOWN`].
    pub shown: [[u64; 3]; 3],
    pub global_id: [u64; 3],
    pub local_id: [u64; 3],
    pub group_id: [u64; 3],
    pub local_size: [u64; 3],
    pub group_count: [u64; 3],
    pub range: NdRange,
    pub dimensions: u64,
    pub linear_id: u64,
    pub sub_group_size: u64,
    /// The address of each of the module's variables, followed by the word that each argument
    /// passes.
    pub addresses: *const u64,
    /// The addresses of the functions outside the shared object that the code calls.
    pub imports: *const u64,
    /// In lock step, the innermost level of the work-item's position.
    pub position: *const Level,
    /// How many times the work-item has been suspended.
    pub pauses: u64,
}

pub(crate) const SHOWN: [(&str, usize); 3] = {
    let (first, step) = (offset_of!(Item, shown), size_of::<[u64; 3]>());
    [("global_id", first), ("local_id", first + step), ("group_id", first + 2 * step)]
};

/// The offset in an [`Item`] of a query's answer.
pub(crate) fn offset_of_query(query: Query) -> usize {
    let (array, dimension) = match query {
        Query::Dimensions => (offset_of!(Item, dimensions), 0),
        Query::GlobalId(dimension) => (offset_of!(Item, global_id), dimension),
        Query::LocalId(dimension) => (offset_of!(Item, local_id), dimension),
        Query::GroupId(dimension) => (offset_of!(Item, group_id), dimension),
        Query::GlobalSize(dimension) => (offset_of!(Item, range.global), dimension),
        Query::LocalSize(dimension) => (offset_of!(Item, local_size), dimension),
        Query::EnqueuedLocalSize(dimension) => (offset_of!(Item, range.local), dimension),
        Query::GroupCount(dimension) => (offset_of!(Item, group_count), dimension),
        Query::GlobalOffset(dimension) => (offset_of!(Item, range.offset), dimension),
        Query::LocalLinearId => (offset_of!(Item, linear_id), 0),
        Query::MaxSubGroupSize => (offset_of!(Item, sub_group_size), 0),
    };
    array + 8 * usize::from(dimension)
}

/// An operation that the run-time carries out. Its operands are passed as an array of words, which
/// its results overwrite.
pub(crate) enum Request {
    Barrier,
    Collective(Collective),
    AsyncCopy {
        element: u32,
    },
    AsyncWait,
    /// The work-item is about to read what another may not have written yet, so it may have to
    /// yield.
    Yield,
    /// In lock step, the work-item is about to access an address, and may have to wait for the lanes
    /// behind it. If it `polls`, this is a `Yield` as well.
    Step {
        polls: bool,
    },
    /// A function that may have waited for other work-items is about to return. gdb deletes the
    /// watchpoints on a function's variables when any work-item returns, so the others catch up
    /// first. An operand, if there is one, is what [`Item::pauses`] was when the function began.
    SyncBeforeReturn,
    /// An atomic for which the processor has no instruction.
    Update(Combine, Type),
    SpaceOf,
    Printf(Arc<[PrintfArgument]>),
    Image(ImageOp),
    AssertionFailed,
}

impl Request {
    pub fn results(&self) -> usize {
        match self {
            Request::Barrier
            | Request::AsyncWait
            | Request::Yield
            | Request::Step { .. }
            | Request::SyncBeforeReturn
            | Request::AssertionFailed => 0,
            Request::Collective(collective) => result_count(*collective),
            Request::Image(_) => 4,
            _ => 1,
        }
    }
}

/// A request, with the number of words that hold its operands or its results.
pub(crate) type Call = (Request, usize);
