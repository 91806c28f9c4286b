//! The keys by which generated code counts the repeats of a bug that has been reported.

pub const REPEAT_SLOTS: usize = 32;

/// The kinds of bug whose repeats the code can count. A key is a kind, a place and 32 bits more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    OutOfBounds = 1,
    /// An access that is carried out all the same: past its array, misaligned or against its flags.
    CarriedOut,
    Race,
    UndefinedStore,
    /// Of a request that does nothing but report, or of an access at an undefined address.
    Fault,
}

impl Repeat {
    /// The last 32 bits of a key that is never counted, since its access may not be a repeat at all.
    pub const NEVER_COUNTED: u32 = u32::MAX;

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
