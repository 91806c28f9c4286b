//! The records that generated code and the run-time both read and write.

use std::cell::Cell;

use clscope_base::ObjectId;
use clscope_race::PerMemory;
use clscope_race::compact::CompactRanges;

use crate::repeat::REPEAT_SLOTS;
use crate::scalar::Scalar;

pub const SCRATCH: usize = 256;
pub const INVARIANTS: usize = 96;
pub const LOOKUP_CACHES: usize = 16;
/// The work-items in a pack.
pub const LANES: usize = 4;
/// A work-item's state is the number of the suspension it waits at, from 1, or one of these.
pub const NOT_BEGUN: u32 = 0;
pub const FINISHED: u32 = u32::MAX;
/// Turns of a waiting loop before other work-items get to run.
pub const SPIN_LIMIT: u64 = 32;

/// One group's state. The code runs work-items `first_item..end_item` from `resume` on.
#[repr(C)]
pub struct Context {
    /// The address of the function that answers requests. It takes the context, the request's
    /// number and the work-item.
    pub serve: u64,
    pub first_item: u64,
    pub end_item: u64,
    pub resume: u64,
    /// Addresses: of the [`Descriptor`]s, the by-value arguments, local memory, the first frame,
    /// the values kept over suspensions, each work-item's `u32` state and `[u16; 4]` local id, and
    /// a `u32` that asks for a poll.
    pub objects: u64,
    pub arguments: u64,
    pub local: u64,
    pub frames: u64,
    pub saved: u64,
    pub states: u64,
    pub local_ids: u64,
    pub interrupt: u64,
    /// The address of the [`Triggers`], if a debugger observes the group.
    pub triggers: u64,

    pub dimensions: u64,
    pub sub_group_size: u64,
    pub group_id: [u64; 3],
    /// The global id of the group's first work-item.
    pub group_start: [u64; 3],
    pub local_size: [u64; 3],
    pub enqueued_local_size: [u64; 3],
    pub global_size: [u64; 3],
    pub global_offset: [u64; 3],
    pub group_count: [u64; 3],

    /// The current epoch, as the top half of a record.
    pub epoch: PerMemory<u64>,
    /// Records below this are left over.
    pub stale: PerMemory<u64>,
    /// Of the records that may be ordered before the current epoch, the lowest, and how far the
    /// rest lie above it.
    pub ordered_from: PerMemory<u64>,
    pub ordered_span: PerMemory<u64>,
    pub compact: CompactRanges,
    pub spins_left: u64,
    /// Whether any undefined byte of private or local memory has come from elsewhere.
    pub has_origins: u64,
    /// The descriptor that each place that loads pointers found last.
    pub lookups: [u64; LOOKUP_CACHES],
    /// The key by which the code would know the current request again, or 0.
    pub offered_repeat: u64,
    /// Keys of bugs that the code may count by itself, each with that count.
    pub repeats: [[u64; 2]; REPEAT_SLOTS],
    /// Not 0 once a work-item of the group has gone on from a bad read with a made-up value.
    pub is_poisoned: u64,
    /// The address of a row of bytes for each repeat slot, with a byte for each work-item. The code
    /// sets one when it counts a bad read and gives that work-item a made-up value.
    pub poisoned: u64,
    /// For a profile, the address that the first work-item's log would have.
    pub lanes: u64,
    /// The first work-item of the pack that is running, or was abandoned.
    pub next_pack: u64,
    /// Addresses in a list of what that pack has [`Overwritten`]: its start, its end, and that from
    /// which there may not be room for one more store.
    pub undo_log: u64,
    pub undo_top: u64,
    pub undo_limit: u64,
    /// Where the code keeps values that all its work-items share.
    pub invariants: [u64; INVARIANTS],
    /// A request's operands, and then its results.
    pub scratch: [u64; SCRATCH],
}

#[repr(C)]
pub struct Overwritten {
    pub old: [u8; 16],
    pub address: u64,
    pub bytes: u64,
}

/// When code with probes calls its debugger.
#[repr(C)]
#[derive(Default)]
pub struct Triggers {
    /// How many probes have been passed.
    pub tick: Cell<u64>,
    /// At every probe from this tick on, of this work-item, or whose byte at `armed` is set.
    pub alarm: Cell<u64>,
    pub item: Cell<u64>,
    pub armed: Cell<u64>,
    /// If not 0, at every write.
    pub writes: Cell<u64>,
    /// At every access that reaches these addresses.
    pub traced_start: Cell<u64>,
    pub traced_bytes: Cell<u64>,
    /// If not 0, a work-item ends after that call.
    pub exiting: Cell<u64>,
}

/// An object, as one group sees it. A pointer is a descriptor and an offset.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Descriptor {
    pub base: u64,
    /// The address of the definedness shadow, or 0.
    pub bits: u64,
    /// All ones if `base` and `bits` count from the work-item's frame.
    pub in_frame: u64,
    /// The address of the first race cell or compact record, or 0.
    pub cells: u64,
    /// The address of the cells that promoted compact records lead to.
    pub promoted: u64,
    pub bytes: u64,
    /// `bytes`, or 0 if such an access must take the slow path.
    pub readable: u64,
    pub writable: u64,
    /// The offset of the pointer that the kernel was given.
    pub start: u64,
    pub id: u64,
    pub space: u64,
    /// The address of its [`crate::ImageTable`], or 0.
    pub image: u64,
}

/// The offset of a field of the [`Context`] or of another record, as code addresses it.
#[macro_export]
macro_rules! field {
    ($record:ident.$name:ident) => {
        std::mem::offset_of!($crate::$record, $name) as i32
    };
    ($record:ident.$name:ident[$index:expr]) => {
        $crate::field!($record.$name) + 8 * $index as i32
    };
}

impl Context {
    /// Every address in it is still null.
    #[allow(unsafe_code)]
    pub fn zeroed() -> Context {
        // SAFETY: the record holds nothing but integers.
        unsafe { std::mem::zeroed() }
    }

    /// Sets one of the results of the current request.
    #[inline]
    pub fn answer(&mut self, index: usize, scalar: Scalar) {
        self.scratch[3 * index..][..3].copy_from_slice(&scalar.words());
    }
}

impl Descriptor {
    pub fn object(&self) -> ObjectId {
        ObjectId::from_u32(self.id as u32)
    }

    /// Whether the object has any memory.
    pub fn is_placed(&self) -> bool {
        self.base != 0 || self.in_frame != 0
    }
}
