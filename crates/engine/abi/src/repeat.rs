//! The keys by which generated code counts the repeats of a bug that has been reported.

use clscope_race::Record;

pub const REPEAT_SLOTS: usize = 32;

/// The kinds of bug whose repeats generated code can count inline.
///
/// A repeat's 64-bit *key* has the kind in its top byte, then the number of the site, and in its
/// low 32 bits a *detail* that tells apart different bugs at that site.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    OutOfBounds = 1,
    /// A bad access that is still carried out: past its array, misaligned, or against its flags.
    CarriedOut,
    Race,
    UndefinedStore,
    /// A request that only reports, or an access whose address is undefined.
    Fault,
}

impl Repeat {
    /// The detail for an access that may not be a repeat. A key with this detail is never counted.
    pub const NEVER_COUNTED: u32 = u32::MAX;

    /// The detail for a race that lock step orders, and for one between a plain read and atomics.
    pub const IN_LOCKSTEP: u32 = u32::MAX - 1;
    pub const MIXED: u32 = u32::MAX - 2;

    /// A flag in the detail of any other race: only races within one group are repeats.
    pub const WITHIN_GROUP: u32 = 1 << Record::ITEM;

    pub fn key(self, place: u32) -> u64 {
        (self as u64) << 56 | u64::from(place) << 32
    }

    pub fn is_kind_of(self, key: u64) -> bool {
        key >> 56 == self as u64
    }

    /// The kind and site of a key, without its detail.
    pub fn place(key: u64) -> u64 {
        key >> 32 << 32
    }

    pub fn slot(key: u64) -> usize {
        (key >> 32) as usize % REPEAT_SLOTS
    }
}
