//! What one group's barriers have ordered so far.

use std::ops::Range;

use super::release::Acquired;
use super::{Eras, Memory, PerMemory, Record, Releases};
use crate::launch::WorkItem;

/// How an earlier access stands to the one being made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// The same work-item made it, since the last barrier.
    Own,
    /// A barrier of the whole group lies between them.
    Barrier,
    /// Something narrower orders them: a release, a sub-group's barrier, or a copy's wait.
    Synchronised,
    /// Only `mem_fence` and an OpenCL 1.x atomic order them.
    Fenced,
    Unordered,
}

/// Accesses of earlier eras than these are behind a barrier.
#[derive(Clone, Copy, Default)]
pub(super) struct Floors {
    pub group: PerMemory<u32>,
    pub sub_group: PerMemory<u32>,
    /// Behind a barrier of the group, whatever it fenced.
    pub any: PerMemory<u32>,
}

pub(crate) struct Clock<'a> {
    pub group: u32,
    pub era: PerMemory<u32>,
    pub floor: PerMemory<u32>,
    /// The eras of asynchronous copies that nobody has waited for.
    pub copies: Vec<PerMemory<u32>>,
    /// The eras ran out, so later verdicts can't be trusted.
    pub exhausted: bool,
    pub(super) sub_group_size: u16,
    pub(super) acquired: Acquired,
    pub(super) releases: Option<&'a Releases>,
    eras: &'a Eras,
    own_eras: Range<u32>,
    any_floor: PerMemory<u32>,
    sub_group_floors: Vec<PerMemory<u32>>,
    /// Whether any of this memory has race cells.
    watched: PerMemory<bool>,
}

impl<'a> Clock<'a> {
    pub fn new(
        eras: &'a Eras,
        releases: Option<&'a Releases>,
        sub_group_size: u16,
        watched: PerMemory<bool>,
    ) -> Clock<'a> {
        Clock {
            group: 0,
            era: PerMemory::default(),
            floor: PerMemory::default(),
            copies: Vec::new(),
            exhausted: false,
            sub_group_size,
            acquired: Acquired::default(),
            releases,
            eras,
            own_eras: 0..0,
            any_floor: PerMemory::default(),
            sub_group_floors: Vec::new(),
            watched,
        }
    }

    /// Between groups. If this returns true, the cells of local memory must be cleared.
    pub fn renew_local_eras(&mut self) -> bool {
        let renews = self.era[Memory::Local] > Eras::LATEST_FIRST;
        if renews {
            self.era[Memory::Local] = 0;
        }
        renews
    }

    pub fn start(&mut self, group: u32, items: usize) {
        self.group = group;
        self.own_eras = self.eras.start(group);
        self.era[Memory::Global] = self.own_eras.start;
        self.advance(Memory::Local);
        (self.floor, self.any_floor) = (self.era, self.era);
        self.copies.clear();
        self.sub_group_floors.clear();
        if self.releases.is_some() {
            self.acquired.reset(items);
        }
    }

    /// Records of earlier eras than this are left over, and mean nothing.
    pub fn stale_before(&self, memory: Memory) -> u32 {
        match memory {
            Memory::Global => self.eras.first,
            Memory::Local => self.floor[memory],
        }
    }

    /// Sets later accesses apart from earlier ones, and orders nothing.
    pub fn tick(&mut self) {
        Memory::BOTH.into_iter().for_each(|memory| self.advance(memory));
    }

    fn advance(&mut self, memory: Memory) {
        if !self.watched[memory] {
            return;
        }
        let mut next = Some(self.era[memory] + 1).filter(|&era| era < u32::MAX);
        if memory == Memory::Global && next == Some(self.own_eras.end) {
            next = self.eras.extend(self.group).map(|eras| {
                self.own_eras = eras;
                self.own_eras.start
            });
        }
        self.exhausted |= next.is_none();
        self.era[memory] = next.unwrap_or(self.era[memory]);
    }

    pub fn group_barrier(&mut self, semantics: u32) {
        for memory in Memory::BOTH {
            let fenced = memory.is_fenced_by(semantics);
            if fenced || self.releases.is_some() {
                self.advance(memory);
            }
            if fenced {
                self.floor[memory] = self.era[memory];
            }
        }
        self.any_floor = self.era;
        self.acquired.share(None, semantics);
    }

    pub fn sub_group_barrier(&mut self, items: Range<usize>, semantics: u32) {
        let index = items.start / usize::from(self.sub_group_size);
        self.sub_group_floors
            .resize(self.sub_group_floors.len().max(index + 1), PerMemory::default());
        for memory in Memory::BOTH.into_iter().filter(|memory| memory.is_fenced_by(semantics)) {
            self.advance(memory);
            self.sub_group_floors[index][memory] = self.era[memory];
        }
        self.acquired.share(Some(items), semantics);
    }

    pub(super) fn floors(&self, item: u16) -> Floors {
        let sub_group = self.sub_group_floors.get(usize::from(item / self.sub_group_size));
        Floors {
            group: self.floor,
            sub_group: sub_group.copied().unwrap_or_default(),
            any: self.any_floor,
        }
    }

    pub fn who(&self, record: Record, memory: Memory) -> WorkItem {
        let is_own = memory == Memory::Local || self.own_eras.contains(&record.era());
        let group = if is_own { self.group } else { self.eras.group(record.era()) };
        WorkItem { group, item: record.item() }
    }

    pub fn same_sub_group(&self, a: u16, b: u16) -> bool {
        a / self.sub_group_size == b / self.sub_group_size
    }

    pub fn order(&self, earlier: Record, by: WorkItem, now: Record, memory: Memory) -> Order {
        let (era, item) = (earlier.era(), now.item());
        if by.group == self.group {
            let is_copy = by.item == WorkItem::COPIER;
            if by.item == item && era == now.era() {
                return Order::Own;
            } else if is_copy && self.copies.iter().any(|copy| copy[memory] == era) {
                return Order::Unordered;
            } else if era < self.floor[memory] {
                return Order::Barrier;
            } else if is_copy {
                return Order::Synchronised;
            } else if by.item == item {
                return Order::Own;
            } else if !self.sub_group_floors.is_empty()
                && self.same_sub_group(by.item, item)
                && era < self.floors(item).sub_group[memory]
            {
                return Order::Synchronised;
            }
        }
        self.order_by_releases(era, by, item, memory)
    }
}
