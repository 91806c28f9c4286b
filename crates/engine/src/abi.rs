//! What generated code and the run-time agree on: two records, and the requests between them.

use std::cell::Cell;
use std::sync::Arc;

use clscope_ir::sync::{Atomic, Collective};
use clscope_ir::{Access, Fault, ImageOp, Loc, PrintfArgument};

use crate::kernel::ObjectId;
use crate::race::PerMemory;
use crate::race::compact::CompactRanges;

pub(crate) const SCRATCH: usize = 256;
pub(crate) const INVARIANTS: usize = 96;
pub(crate) const LOOKUP_CACHES: usize = 16;
/// The work-items in a pack.
pub(crate) const LANES: usize = 4;
pub(crate) const REPEAT_SLOTS: usize = 32;
/// A work-item's state is the number of the suspension it waits at, from 1, or one of these.
pub(crate) const NOT_BEGUN: u32 = 0;
pub(crate) const FINISHED: u32 = u32::MAX;
/// Turns of a waiting loop before other work-items get to run.
pub(crate) const PATIENCE: u64 = 32;

/// One group's state. The code runs work-items `first_item..end_item` from `resume` on.
#[repr(C)]
pub(crate) struct Context {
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
    pub compact: CompactRanges,
    pub patience: u64,
    /// Whether any undefined byte of private or local memory has come from elsewhere.
    pub has_origins: u64,
    /// The descriptor that each place that loads pointers found last.
    pub lookups: [u64; LOOKUP_CACHES],
    /// The key by which the code would know the current request again, or 0.
    pub offered_repeat: u64,
    /// Keys of bugs that the code may count by itself, each with that count.
    pub repeats: [[u64; 2]; REPEAT_SLOTS],
    /// Some work-item of the group has gone on from such a bug with a made-up value.
    pub is_poisoned: u64,
    /// For a profile, the address that the first work-item's [`crate::profile::Lane`] would have.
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
pub(crate) struct Overwritten {
    pub old: [u8; 16],
    pub address: u64,
    pub bytes: u64,
}

/// When code with probes calls its debugger.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Triggers {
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
    pub leaving: Cell<u64>,
}

/// An object, as one group sees it. A pointer is a descriptor and an offset.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Descriptor {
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
    /// The address of its [`ImageTable`], or 0.
    pub image: u64,
}

#[repr(C)]
pub(crate) struct ImageTable {
    /// For each coordinate.
    pub sizes: [u64; 3],
    pub pitches: [u64; 3],
    /// By [`clscope_ir::ImageProperty`].
    pub properties: [u64; 6],
}

/// Where a value's undefined bits came from: an `I32` that is 0 if there are none.
pub(crate) mod origin {
    use super::ObjectId;

    /// The bits have only been moved since; nothing was computed from them.
    pub const MOVED: u32 = 1 << 31;
    /// The compiler made the value, and no variable is known.
    pub const NAMELESS: u32 = 1;

    pub fn of(object: ObjectId) -> u32 {
        MOVED | (object.as_u32() + 1)
    }

    pub fn object(origin: u32) -> ObjectId {
        ObjectId::from_u32((origin & !MOVED).saturating_sub(1))
    }
}

/// The kinds of bug whose repeats the code can count. A key is a kind, a place and 32 bits more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeat {
    Outside = 1,
    /// An access that is carried out all the same. The 32 bits are the origin of what it stores.
    Flawed,
    Race,
    UndefinedStore,
    /// Of a request that does nothing but report, or of an access at an undefined address.
    Fault,
}

impl Repeat {
    pub fn key(self, place: u32) -> u64 {
        (self as u64) << 56 | u64::from(place) << 32
    }

    pub fn is_kind_of(self, key: u64) -> bool {
        key >> 56 == self as u64
    }

    /// A key without its last 32 bits.
    pub fn place(key: u64) -> u64 {
        key >> 32 << 32
    }

    pub fn slot(key: u64) -> usize {
        (key >> 32) as usize % REPEAT_SLOTS
    }
}

/// A request or suspension at one place in the code.
pub(crate) struct Step<T> {
    pub what: T,
    pub loc: Loc,
    /// What race records call this place.
    pub site: u16,
    /// Those that are constant. The code stores the others at their index.
    pub operands: Vec<Option<u64>>,
}

/// Below, a *pointer* is an object's id, an offset, a origin, a number of arrays that confine it,
/// and for each its start, size and element size. A *scalar* is a value, undefined bits and a origin.
pub(crate) enum Request {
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
    Stray,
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
pub(crate) struct Suspension {
    pub counters: usize,
    pub reason: Reason,
}

#[derive(Clone, Copy)]
pub(crate) enum Reason {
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

/// The offset of a field of the [`Context`] or of another record, as code addresses it.
macro_rules! field {
    ($record:ident.$name:ident) => {
        std::mem::offset_of!($crate::abi::$record, $name) as i32
    };
    ($record:ident.$name:ident[$index:expr]) => {
        $crate::abi::field!($record.$name) + 8 * $index as i32
    };
}
pub(crate) use field;
