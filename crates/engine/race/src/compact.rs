//! Records in 32 bits, for large buffers of bytes and shorts, which full cells would make many
//! times larger.
//!
//! A *compact record* numbers one plain access of a launch by its kind, group, epoch, work-item and
//! site, most significant first. A granule that needs a second record, or another kind of access,
//! is *promoted*: its compact record then holds the number of a full cell. The numbers grow from
//! launch to launch, so old compact records need no clearing.

use std::ops::Range;

use crate::epochs::Epochs;
use crate::model::Scope;
use crate::record::{AccessKind, Record};

/// The kinds of access that compact records can express, in the order of their number ranges.
pub const KINDS: [AccessKind; 3] = [AccessKind::Read, AccessKind::Write, AccessKind::Rewrite];
/// The compact record of a granule that a thread is updating.
pub const LOCKED: u32 = u32::MAX;
/// How many numbers are always reserved for promoted granules.
const LEAST_PROMOTED: u64 = 1 << 28;

/// The numbering of compact records in one launch.
pub struct CompactFormat {
    /// The launch's lowest number. Lower numbers are stale records of earlier launches.
    first: u64,
    /// The sites that may read, and the sites that may write. A compact record holds an index into
    /// one of the two lists.
    sites: [Vec<Option<u16>>; 2],
    site_bits: u32,
    group_items: u64,
    /// How many of each group's first epochs compact records can express.
    group_epochs: u64,
    per_kind: u64,
}

/// The number ranges that generated code needs to decode compact records. `starts` is in the order
/// of [`KINDS`]. The ranges of epochs and groups are offsets from a kind's start.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct CompactRanges {
    pub starts: [u64; 3],
    pub first_promoted: u64,
    /// Where the group's current epoch begins. Negative if compact records cannot express the
    /// epoch.
    pub epoch: u64,
    /// Where the group's first epoch begins.
    pub group: u64,
    /// The start and length of each of two runs of groups that have finished.
    pub finished: [[u64; 2]; 2],
}

pub fn site_bits<T>(sites: &[Vec<T>; 2]) -> u32 {
    sites[0].len().max(sites[1].len()).next_power_of_two().ilog2()
}

impl CompactFormat {
    /// Whether enough numbers remain from `first` on. `items` counts each work-item once for each
    /// of its epochs.
    pub fn suffice(first: u64, items: u64, site_bits: u32) -> bool {
        let needed = (u128::from(items) << site_bits) * KINDS.len() as u128;
        needed + u128::from(first + LEAST_PROMOTED) < LOCKED.into()
    }

    /// The numbers start at `next` if enough remain there, and otherwise start over from the
    /// lowest.
    pub fn new(
        next: u64,
        sites: [Vec<Option<u16>>; 2],
        [groups, group_items]: [u64; 2],
        epochs: &Epochs,
    ) -> CompactFormat {
        let site_bits = site_bits(&sites);
        let fits =
            |first, epochs: u64| Self::suffice(first, groups * group_items * epochs, site_bits);
        let lowest = 1 << site_bits;
        let most_epochs = epochs.start(0).len() as u64;
        let group_epochs = (1..=most_epochs).rfind(|&epochs| fits(lowest, epochs)).unwrap_or(1);
        let first = Some(next.max(1).next_multiple_of(lowest)).filter(|&it| fits(it, group_epochs));
        let per_kind = (groups * group_epochs * group_items) << site_bits;
        CompactFormat {
            first: first.unwrap_or(lowest),
            sites,
            site_bits,
            group_items,
            group_epochs,
            per_kind,
        }
    }

    pub fn first(&self) -> u64 {
        self.first
    }

    pub fn first_promoted(&self) -> u64 {
        self.first + KINDS.len() as u64 * self.per_kind
    }

    fn epoch_start(&self, group: u32, epoch: u64) -> u64 {
        ((u64::from(group) * self.group_epochs + epoch) * self.group_items) << self.site_bits
    }

    fn start_of(&self, epoch: u32, epochs: &Epochs) -> Option<u64> {
        let group = epochs.group(epoch);
        let within = u64::from(epoch.wrapping_sub(epochs.start(group).start));
        (within < self.group_epochs).then(|| self.epoch_start(group, within))
    }

    pub fn ranges(&self, epoch: u32, epochs: &Epochs, finished: &[Range<u32>; 2]) -> CompactRanges {
        let run = |groups: &Range<u32>| {
            [self.epoch_start(groups.start, 0), self.epoch_start(groups.len() as u32, 0)]
        };
        CompactRanges {
            starts: [0, 1, 2].map(|kind| self.first + kind * self.per_kind),
            first_promoted: self.first_promoted(),
            epoch: self.start_of(epoch, epochs).unwrap_or(u64::MAX),
            group: self.epoch_start(epochs.group(epoch), 0),
            finished: finished.each_ref().map(run),
        }
    }

    /// Encodes a record. None if a compact record cannot express it, as for an atomic, a summary or
    /// a record with the "more" flag.
    pub(crate) fn compact_record(&self, record: Record, epochs: &Epochs) -> Option<u32> {
        let (kind, item) = (record.kind(), record.item());
        let plain = Record::new(record.epoch(), kind, Scope::Device, item, record.site());
        (record == plain && u64::from(item) < self.group_items).then_some(())?;
        let sites = &self.sites[usize::from(kind.writes())];
        let site = sites.iter().position(|&site| site == Some(record.site()))? as u64;
        let start = self.first + KINDS.iter().position(|&it| it == kind)? as u64 * self.per_kind;
        let own = u64::from(item) << self.site_bits | site;
        Some((start + self.start_of(record.epoch(), epochs)? + own) as u32)
    }

    /// Decodes a compact record, which must not be promoted. None if the record is stale.
    pub(crate) fn record(&self, compact_record: u32, epochs: &Epochs) -> Option<Record> {
        let number = u64::from(compact_record).checked_sub(self.first)?;
        let (kind, number) = (KINDS[(number / self.per_kind) as usize], number % self.per_kind);
        let site =
            self.sites[usize::from(kind.writes())][(number % (1 << self.site_bits)) as usize];
        let who = number >> self.site_bits;
        let (epoch, item) = (who / self.group_items, who % self.group_items);
        let epoch = epochs.start((epoch / self.group_epochs) as u32).start
            + (epoch % self.group_epochs) as u32;
        Some(Record::new(epoch, kind, Scope::Device, item as u16, site?))
    }

    /// The number of the full cell, if the granule has been promoted.
    pub(crate) fn promoted(&self, compact_record: u32) -> Option<u64> {
        u64::from(compact_record)
            .checked_sub(self.first_promoted())
            .filter(|_| compact_record != LOCKED)
    }
}
