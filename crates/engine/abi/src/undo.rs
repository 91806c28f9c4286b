//! The entries of a pack's undo log.

use crate::MAX_LANES;

/// The shape of the entry for one store, which wrote `bytes` bytes at each of some places.
///
/// The entry holds the old contents of every place, then their addresses, and then a trailer of 8
/// bytes, so the log can be read backwards. The trailer gives the shape, and a bit for each place
/// that was really written.
#[derive(Clone, Copy)]
pub struct Overwritten {
    pub places: u16,
    pub bytes: u16,
}

impl Overwritten {
    /// The room that is enough for the entries of any one store instruction.
    pub const MAX_STORE: u64 = 64 * MAX_LANES as u64;

    pub fn addresses_at(self) -> u64 {
        (u64::from(self.places) * u64::from(self.bytes)).next_multiple_of(8)
    }

    pub fn trailer_at(self) -> u64 {
        self.addresses_at() + 8 * u64::from(self.places)
    }

    pub fn size(self) -> u64 {
        self.trailer_at() + 8
    }

    /// The written places are the trailer's low 32 bits.
    pub fn trailer(self, written: u32) -> u64 {
        u64::from(self.places) << 48 | u64::from(self.bytes) << 32 | u64::from(written)
    }

    pub fn of_trailer(trailer: u64) -> (Overwritten, u32) {
        let shape = Overwritten { places: (trailer >> 48) as u16, bytes: (trailer >> 32) as u16 };
        (shape, trailer as u32)
    }
}
