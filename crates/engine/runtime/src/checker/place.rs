//! Memory that has passed the bounds and lifetime checks, and so can be accessed safely.
#![allow(unsafe_code)]

use clscope_abi::Step;
use clscope_analysis::Point;
use clscope_base::{ObjectId, raw};
use clscope_ir::{Access, Loc, Space};
use clscope_race::Memory;

/// The work-item and source location of the current operation.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub item: u16,
    pub loc: Loc,
    pub point: Point,
    /// The number that race records use for this source location.
    pub site: u16,
}

/// The size of an access, and the alignment that it needs.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub bytes: u64,
    pub align: u32,
    /// See [`Access::skew`].
    pub skew: u32,
}

/// Bytes inside a live object. Only the checker's `locate` makes one.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub object: ObjectId,
    pub offset: u64,
    pub space: Space,
    pub memory: Memory,
    /// The access is checked for races.
    pub is_tracked: bool,
    pub(super) address: u64,
    /// The number of bytes from `address` to the end of the access.
    pub(super) room: u64,
    pub(super) writable: bool,
}

impl Position {
    pub fn at<T>(step: &Step<T>, item: u16) -> Position {
        Position { item, loc: step.loc, point: step.point, site: step.site }
    }
}

impl From<Access> for Extent {
    fn from(access: Access) -> Extent {
        Extent { bytes: access.bytes(), align: access.align, skew: access.skew }
    }
}

impl Extent {
    pub fn new(bytes: u64, align: u32) -> Extent {
        Extent { bytes, align, skew: 0 }
    }
}

/// The mask of the bits of a scalar that is `bytes` long.
pub(crate) fn mask(bytes: u64) -> u64 {
    u64::MAX >> (64 - 8 * bytes)
}

impl Place {
    pub fn plus(self, bytes: u64) -> Place {
        let room = self.room.checked_sub(bytes).expect("inside the extent");
        Place { offset: self.offset + bytes, address: self.address + bytes, room, ..self }
    }

    /// The place's first bytes.
    pub fn first(self, bytes: u64) -> Place {
        assert!(bytes <= self.room);
        Place { room: bytes, ..self }
    }

    pub fn untracked(self) -> Place {
        Place { is_tracked: false, ..self }
    }

    pub fn address(self) -> u64 {
        self.address
    }

    pub fn get(self, bytes: u64) -> u64 {
        assert!(bytes <= self.room);
        // SAFETY: `locate` has found the extent inside a live object.
        unsafe { raw::read(self.address, bytes) }
    }

    pub fn set(self, bytes: u64, value: u64) {
        assert!(bytes <= self.room && self.writable);
        // SAFETY: as in `get`, and `locate` has found the memory writable.
        unsafe { raw::write(self.address, bytes, value) }
    }

    /// Stores a value's low bytes. Returns whether the place held them already.
    pub(super) fn replace(self, bytes: u64, value: u64) -> bool {
        let is_unchanged = self.get(bytes) == value & mask(bytes);
        self.set(bytes, value & mask(bytes));
        is_unchanged
    }

    pub fn update(self, bytes: u64, change: impl Fn(u64) -> Option<u64>) -> Result<u64, u64> {
        assert!(bytes <= self.room);
        // SAFETY: as in `set`.
        unsafe { raw::update(self.address, bytes, |old| change(old).filter(|_| self.writable)) }
    }

    pub(super) fn fill(self, byte: u8) {
        assert!(self.writable);
        // SAFETY: as in `set`.
        unsafe { (self.address as *mut u8).write_bytes(byte, self.room as usize) }
    }

    pub(super) fn copy_from(self, from: Place) {
        assert!(self.writable && self.room == from.room);
        // SAFETY: as in `set`, and the source is as long and inside a live object too.
        unsafe {
            (self.address as *mut u8).copy_from(from.address as *const u8, self.room as usize)
        }
    }
}
