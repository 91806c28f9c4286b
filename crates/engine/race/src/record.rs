//! One access in 64 bits, laid out so that generated code can test it with a shift and a compare.
//!
//! From the top: epoch (32 bits), kind (3), scope (2), "more" (1), work-item (12), site (14).

use crate::model::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Read,
    /// All that its work-item did here was to store the value that memory holds now.
    Write,
    /// A write that no equal store can excuse.
    Rewrite,
    AtomicRead,
    AtomicWrite,
    /// In a cell's first record only: two work-items have read in this epoch.
    SharedRead,
    /// In a cell's first record only: two groups have read, so further reads add nothing.
    WideRead,
    /// Likewise for atomic writes of the device's scope.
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
    const SCOPE: u64 = 27;
    pub const KIND_AND_SCOPE: u64 = 0x1f << Self::SCOPE;
    /// In a cell's first record only: two groups have stored the value that memory holds.
    pub const WIDE_STORE: u64 = AccessKind::Write.bits() | 3 << Self::SCOPE;
    /// In a cell's first record: there is a second. In its second: that is an overflow index.
    pub const MORE: u64 = 1 << 26;
    pub const ITEM: u64 = 14;
    pub const SITES: usize = 1 << Self::ITEM;
    /// All but the epoch and the work-item.
    pub const ANONYMOUS: u64 = 0xffff_ffff & !(0xfff << Self::ITEM);
    /// A cell that another thread is changing.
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

    /// Without what only a cell's first record says.
    pub fn plain(self) -> Record {
        let scope = if self.kind().is_atomic() { 0 } else { 3 << Self::SCOPE };
        Record(self.0 & !Self::MORE & !scope).with_kind(self.kind())
    }
}
