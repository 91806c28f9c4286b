//! A record in 32 bits, for large buffers of bytes and shorts, whose cells would dwarf them.
//!
//! A *ticket* numbers one plain access of a launch by its kind, group, era, work-item and place, in
//! that order. A granule that needs more than one, or another kind, is *promoted*: its ticket then
//! numbers a full cell. Numbers grow from launch to launch, so old tickets need no clearing.

use std::ops::Range;

use super::{AccessKind, Eras, Record, Scope};

/// By their place among the tickets.
pub(crate) const KINDS: [AccessKind; 3] =
    [AccessKind::Read, AccessKind::Write, AccessKind::Rewrite];
/// A granule that another thread is changing.
pub(crate) const LOCKED: u32 = u32::MAX;
/// Numbers that are always left for promoted granules.
const LEAST_PROMOTED: u64 = 1 << 28;

/// What the tickets of one launch mean.
pub(crate) struct Tickets {
    /// Lower ones are left over.
    first: u64,
    /// The records' sites that may read, and that may write.
    sites: [Vec<Option<u16>>; 2],
    site_bits: u32,
    group_items: u64,
    /// Each group's later eras have no tickets.
    group_eras: u64,
    per_kind: u64,
}

/// What generated code knows of the tickets. Each array is in the order of [`KINDS`].
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct TicketRanges {
    pub starts: [u64; 3],
    pub first_promoted: u64,
    /// From a kind's start, where the group's current era begins. Negative if it has no tickets.
    pub era: u64,
    /// From there too, the start and length of each run of groups that have finished.
    pub finished: [[u64; 2]; 2],
    /// Not 0 if a store of the value that a finished work-item stored adds nothing.
    pub excuses_stores: u64,
}

pub(crate) fn site_bits<T>(sites: &[Vec<T>; 2]) -> u32 {
    sites[0].len().max(sites[1].len()).next_power_of_two().ilog2()
}

impl Tickets {
    /// Whether there are enough from `first` on. A work-item counts once for each of its eras.
    pub fn suffice(first: u64, items: u64, site_bits: u32) -> bool {
        let needed = (u128::from(items) << site_bits) * KINDS.len() as u128;
        needed + u128::from(first + LEAST_PROMOTED) < LOCKED.into()
    }

    /// They start at `next` if there is room, and otherwise as low as they can.
    pub fn new(
        next: u64,
        sites: [Vec<Option<u16>>; 2],
        [groups, group_items]: [u64; 2],
        eras: &Eras,
    ) -> Tickets {
        let site_bits = site_bits(&sites);
        let fits = |first, eras: u64| Self::suffice(first, groups * group_items * eras, site_bits);
        let lowest = 1 << site_bits;
        let most_eras = eras.start(0).len() as u64;
        let group_eras = (1..=most_eras).rfind(|&eras| fits(lowest, eras)).unwrap_or(1);
        let first = Some(next.max(1).next_multiple_of(lowest)).filter(|&it| fits(it, group_eras));
        let per_kind = (groups * group_eras * group_items) << site_bits;
        Tickets {
            first: first.unwrap_or(lowest),
            sites,
            site_bits,
            group_items,
            group_eras,
            per_kind,
        }
    }

    pub fn first(&self) -> u64 {
        self.first
    }

    pub fn first_promoted(&self) -> u64 {
        self.first + KINDS.len() as u64 * self.per_kind
    }

    fn era_start(&self, group: u32, era: u64) -> u64 {
        ((u64::from(group) * self.group_eras + era) * self.group_items) << self.site_bits
    }

    fn start_of(&self, era: u32, eras: &Eras) -> Option<u64> {
        let group = eras.group(era);
        let within = u64::from(era.wrapping_sub(eras.start(group).start));
        (within < self.group_eras).then(|| self.era_start(group, within))
    }

    pub fn ranges(&self, era: u32, eras: &Eras, finished: &[Range<u32>; 2]) -> TicketRanges {
        let run = |groups: &Range<u32>| {
            [self.era_start(groups.start, 0), self.era_start(groups.len() as u32, 0)]
        };
        TicketRanges {
            starts: [0, 1, 2].map(|kind| self.first + kind * self.per_kind),
            first_promoted: self.first_promoted(),
            era: self.start_of(era, eras).unwrap_or(u64::MAX),
            finished: finished.each_ref().map(run),
            excuses_stores: 0,
        }
    }

    /// None for what a cell's first record may say besides, too.
    pub(super) fn ticket(&self, record: Record, eras: &Eras) -> Option<u32> {
        let (kind, item) = (record.kind(), record.item());
        let plain = Record::new(record.era(), kind, Scope::Device, item, record.site());
        (record == plain && u64::from(item) < self.group_items).then_some(())?;
        let sites = &self.sites[usize::from(kind.writes())];
        let site = sites.iter().position(|&site| site == Some(record.site()))? as u64;
        let start = self.first + KINDS.iter().position(|&it| it == kind)? as u64 * self.per_kind;
        let own = u64::from(item) << self.site_bits | site;
        Some((start + self.start_of(record.era(), eras)? + own) as u32)
    }

    /// None for a ticket that is left over. It must not be promoted.
    pub(super) fn record(&self, ticket: u32, eras: &Eras) -> Option<Record> {
        let number = u64::from(ticket).checked_sub(self.first)?;
        let (kind, number) = (KINDS[(number / self.per_kind) as usize], number % self.per_kind);
        let site =
            self.sites[usize::from(kind.writes())][(number % (1 << self.site_bits)) as usize];
        let who = number >> self.site_bits;
        let (era, item) = (who / self.group_items, who % self.group_items);
        let era = eras.start((era / self.group_eras) as u32).start + (era % self.group_eras) as u32;
        Some(Record::new(era, kind, Scope::Device, item as u16, site?))
    }

    pub(super) fn promoted(&self, ticket: u32) -> Option<u64> {
        u64::from(ticket).checked_sub(self.first_promoted()).filter(|_| ticket != LOCKED)
    }
}
