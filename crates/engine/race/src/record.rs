//! The record of one access, packed into 64 bits so that generated code can test it with a shift
//! and a compare.
//!
//! From the top: epoch (32 bits), kind (3), scope (2), "more" flag (1), work-item (12), site (14).
//! A site numbers a source location.

use crate::model::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Read,
    /// A store of the value that the granule still holds, by a work-item that made no other access
    /// to the granule. It does not race with a store of the same value.
    Write,
    /// Any other plain write. It races even with a store of the same value.
    Rewrite,
    AtomicRead,
    AtomicWrite,
    /// A summary in a cell's first record: two work-items have read in this epoch, so further reads
    /// in it need no record.
    SharedRead,
    /// A summary in a cell's first record: two groups have read, so further reads need no record.
    WideRead,
    /// A summary in a cell's first record: two groups, or in local memory two work-items, have made
    /// atomic writes with device scope, so further such writes need no record.
    WideAtomic,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Record(pub u64);

impl AccessKind {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Rewrite | Self::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    pub const fn bits(self) -> u64 {
        (self as u64) << Record::KIND
    }
}

impl Record {
    pub const EPOCH: u64 = 32;
    pub const KIND: u64 = 29;
    pub const SCOPE: u64 = 27;
    pub const KIND_AND_SCOPE: u64 = 0x1f << Self::SCOPE;
    /// A summary in a cell's first record: two groups have stored the value that memory holds.
    pub const WIDE_STORE: u64 = AccessKind::Write.bits() | 3 << Self::SCOPE;
    /// A summary in a cell's first record: two work-items have stored the value that memory holds, in
    /// this epoch.
    pub const SHARED_STORE: u64 = AccessKind::Write.bits() | 1 << Self::SCOPE;
    /// Summaries of a history that has only plain reads and atomic writes, each from two groups, or
    /// else from two work-items in this epoch.
    pub const WIDE_MIX: u64 = AccessKind::WideAtomic.bits() | 2 << Self::SCOPE;
    pub const SHARED_MIX: u64 = AccessKind::WideAtomic.bits() | 1 << Self::SCOPE;
    /// A summary in a cell's first record: two lanes of one sub-group have read in this epoch, so
    /// further reads by that sub-group need no record.
    pub const SUB_GROUP_READ: u64 =
        AccessKind::SharedRead.bits() | (Scope::SubGroup as u64) << Self::SCOPE;
    /// In a cell's first record, this flag means that the cell has a second record. In the second,
    /// it means that the record is an index into the overflow tables.
    pub const MORE: u64 = 1 << 26;
    pub const ITEM: u64 = 14;
    pub const SITES: usize = 1 << Self::ITEM;
    /// The mask of every field but the epoch and the work-item.
    pub const ANONYMOUS: u64 = 0xffff_ffff & !(0xfff << Self::ITEM);
    /// The first record of a cell that a thread is updating.
    pub const LOCKED: u64 = u64::MAX;

    pub fn new(epoch: u32, kind: AccessKind, scope: Scope, item: u16, site: u16) -> Record {
        let who = u64::from(item) << Self::ITEM | u64::from(site);
        Record(u64::from(epoch) << Self::EPOCH | kind.bits() | (scope as u64) << Self::SCOPE | who)
    }

    pub fn epoch(self) -> u32 {
        (self.0 >> Self::EPOCH) as u32
    }

    pub fn kind(self) -> AccessKind {
        use AccessKind::*;
        [Read, Write, Rewrite, AtomicRead, AtomicWrite, Read, Read, AtomicWrite]
            [(self.0 >> Self::KIND & 7) as usize]
    }

    pub fn with_kind(self, kind: AccessKind) -> Record {
        Record(self.0 & !(7 << Self::KIND) | kind.bits())
    }

    pub fn with_summary(self, summary: u64) -> Record {
        Record(self.0 & !Self::KIND_AND_SCOPE | summary)
    }

    pub fn scope(self) -> Scope {
        Scope::ALL[(self.0 >> Self::SCOPE & 3) as usize]
    }

    pub fn item(self) -> u16 {
        (self.0 >> Self::ITEM) as u16 & 0xfff
    }

    pub fn site(self) -> u16 {
        self.0 as u16 % Self::SITES as u16
    }

    /// The record without the summary and the "more" flag of a cell's first record.
    pub fn plain(self) -> Record {
        let scope = if self.kind().is_atomic() { 0 } else { 3 << Self::SCOPE };
        Record(self.0 & !Self::MORE & !scope).with_kind(self.kind())
    }
}
