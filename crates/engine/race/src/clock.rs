//! What one group's barriers have ordered so far.

use std::ops::Range;

use clscope_base::WorkItem;

use crate::release::Acquired;
use crate::{Epochs, Memory, PerMemory, Record, Releases};

/// How an earlier access stands to the one being made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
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

/// Accesses of earlier epochs than these are behind a barrier.
#[derive(Clone, Copy, Default)]
pub(crate) struct Floors {
    pub group: PerMemory<u32>,
    pub sub_group: PerMemory<u32>,
    /// Behind a barrier of the group, whatever it fenced.
    pub any: PerMemory<u32>,
}

pub struct Clock<'a> {
    pub group: u32,
    pub epoch: PerMemory<u32>,
    pub floor: PerMemory<u32>,
    /// The epochs of asynchronous copies that nobody has waited for.
    pub copies: Vec<PerMemory<u32>>,
    /// The epochs ran out, so later verdicts can't be trusted.
    pub exhausted: bool,
    pub(crate) sub_group_size: u16,
    pub(crate) acquired: Acquired,
    pub(crate) releases: Option<&'a Releases>,
    epochs: &'a Epochs,
    own_epochs: Range<u32>,
    any_floor: PerMemory<u32>,
    sub_group_floors: Vec<PerMemory<u32>>,
    /// Whether any of this memory has race cells.
    watched: PerMemory<bool>,
}

impl<'a> Clock<'a> {
    pub fn new(
        epochs: &'a Epochs,
        releases: Option<&'a Releases>,
        sub_group_size: u16,
        watched: PerMemory<bool>,
    ) -> Clock<'a> {
        Clock {
            group: 0,
            epoch: PerMemory::default(),
            floor: PerMemory::default(),
            copies: Vec::new(),
            exhausted: false,
            sub_group_size,
            acquired: Acquired::default(),
            releases,
            epochs,
            own_epochs: 0..0,
            any_floor: PerMemory::default(),
            sub_group_floors: Vec::new(),
            watched,
        }
    }

    /// Between groups. If this returns true, the cells of local memory must be cleared.
    pub fn renew_local_epochs(&mut self) -> bool {
        let renews = self.epoch[Memory::Local] > Epochs::LATEST_FIRST;
        if renews {
            self.epoch[Memory::Local] = 0;
        }
        renews
    }

    pub fn start(&mut self, group: u32, items: usize) {
        self.group = group;
        self.own_epochs = self.epochs.start(group);
        self.epoch[Memory::Global] = self.own_epochs.start;
        self.advance(Memory::Local);
        (self.floor, self.any_floor) = (self.epoch, self.epoch);
        self.copies.clear();
        self.sub_group_floors.clear();
        if self.releases.is_some() {
            self.acquired.reset(items);
        }
    }

    /// Records of earlier epochs than this are left over, and mean nothing.
    pub fn stale_before(&self, memory: Memory) -> u32 {
        match memory {
            Memory::Global => self.epochs.first,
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
        let mut next = Some(self.epoch[memory] + 1).filter(|&epoch| epoch < u32::MAX);
        if memory == Memory::Global && next == Some(self.own_epochs.end) {
            next = self.epochs.extend(self.group).map(|epochs| {
                self.own_epochs = epochs;
                self.own_epochs.start
            });
        }
        self.exhausted |= next.is_none();
        self.epoch[memory] = next.unwrap_or(self.epoch[memory]);
    }

    pub fn group_barrier(&mut self, semantics: u32) {
        for memory in Memory::BOTH {
            let fenced = memory.is_fenced_by(semantics);
            if fenced || self.releases.is_some() {
                self.advance(memory);
            }
            if fenced {
                self.floor[memory] = self.epoch[memory];
            }
        }
        self.any_floor = self.epoch;
        self.acquired.share(None, semantics);
    }

    pub fn sub_group_barrier(&mut self, items: Range<usize>, semantics: u32) {
        let index = items.start / usize::from(self.sub_group_size);
        self.sub_group_floors
            .resize(self.sub_group_floors.len().max(index + 1), PerMemory::default());
        for memory in Memory::BOTH.into_iter().filter(|memory| memory.is_fenced_by(semantics)) {
            self.advance(memory);
            self.sub_group_floors[index][memory] = self.epoch[memory];
        }
        self.acquired.share(Some(items), semantics);
    }

    pub(crate) fn floors(&self, item: u16) -> Floors {
        let sub_group = self.sub_group_floors.get(usize::from(item / self.sub_group_size));
        Floors {
            group: self.floor,
            sub_group: sub_group.copied().unwrap_or_default(),
            any: self.any_floor,
        }
    }

    pub fn who(&self, record: Record, memory: Memory) -> WorkItem {
        let is_own = memory == Memory::Local || self.own_epochs.contains(&record.epoch());
        let group = if is_own { self.group } else { self.epochs.group(record.epoch()) };
        WorkItem { group, item: record.item() }
    }

    pub fn same_sub_group(&self, a: u16, b: u16) -> bool {
        a / self.sub_group_size == b / self.sub_group_size
    }

    pub fn order(&self, earlier: Record, by: WorkItem, now: Record, memory: Memory) -> Order {
        let (epoch, item) = (earlier.epoch(), now.item());
        if by.group == self.group {
            let is_copy = by.item == WorkItem::COPIER;
            if by.item == item && epoch == now.epoch() {
                return Order::Own;
            } else if is_copy && self.copies.iter().any(|copy| copy[memory] == epoch) {
                return Order::Unordered;
            } else if epoch < self.floor[memory] {
                return Order::Barrier;
            } else if is_copy {
                return Order::Synchronised;
            } else if by.item == item {
                return Order::Own;
            } else if !self.sub_group_floors.is_empty()
                && self.same_sub_group(by.item, item)
                && epoch < self.floors(item).sub_group[memory]
            {
                return Order::Synchronised;
            }
        }
        self.order_by_releases(epoch, by, item, memory)
    }
}
