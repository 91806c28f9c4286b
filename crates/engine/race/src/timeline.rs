//! One group's epochs, and what its barriers have ordered so far.

use std::ops::Range;

use clscope_base::WorkItem;

use crate::epochs::Epochs;
use crate::model::{Barrier, Memory, PerMemory, Scope};
use crate::record::Record;

/// How an earlier access is ordered with the current one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// The same work-item made both accesses, with no group barrier between them.
    Own,
    /// A barrier of the whole group lies between the accesses.
    Barrier,
    /// A release and an acquire, a sub-group barrier, or the wait for an asynchronous copy orders
    /// the accesses.
    Synchronised,
    /// Only `mem_fence` with an OpenCL 1.x atomic orders the accesses, which the specification does
    /// not guarantee.
    Fenced,
    /// The earlier access is a load whose value was used before a barrier that does not order its
    /// memory, and the current one is a store after that barrier.
    UsedLoad,
    Unordered,
}

/// The epochs that began at one work-item's latest barriers. Accesses of earlier epochs happened
/// before those barriers.
#[derive(Clone, Copy, Default)]
pub(crate) struct BarrierEpochs {
    pub group: PerMemory<u32>,
    pub sub_group: PerMemory<u32>,
    /// The epoch that began at the latest group barrier, whether or not that ordered the memory.
    pub any: PerMemory<u32>,
}

pub struct Timeline<'a> {
    pub group: u32,
    /// The current epoch of each memory. Buffers and images share their epochs, since one
    /// allocation can be both.
    pub epoch: PerMemory<u32>,
    /// The epochs of the asynchronous copies that the group has not yet waited for.
    pub copies: Vec<PerMemory<u32>>,
    /// The epoch numbers have run out, so later verdicts cannot be trusted.
    pub exhausted: bool,
    pub(crate) sub_group_size: u16,
    epochs: &'a Epochs,
    own_epochs: Range<u32>,
    last_barrier: PerMemory<u32>,
    last_group_barrier: PerMemory<u32>,
    last_sub_group_barriers: Vec<PerMemory<u32>>,
    /// For each memory, whether any object in it has a race shadow.
    tracked: PerMemory<bool>,
}

impl<'a> Timeline<'a> {
    pub fn new(epochs: &'a Epochs, sub_group_size: u16, tracked: PerMemory<bool>) -> Timeline<'a> {
        Timeline {
            group: 0,
            epoch: PerMemory::default(),
            copies: Vec::new(),
            exhausted: false,
            sub_group_size,
            epochs,
            own_epochs: 0..0,
            last_barrier: PerMemory::default(),
            last_group_barrier: PerMemory::default(),
            last_sub_group_barriers: Vec::new(),
            tracked,
        }
    }

    /// Restarts the epochs of local memory if they are running out. Call this between groups. If it
    /// returns true, the caller must clear the cells of local memory.
    #[inline]
    pub fn renew_local_epochs(&mut self) -> bool {
        let renews = self.epoch[Memory::Local] > Epochs::LATEST_FIRST;
        if renews {
            self.epoch[Memory::Local] = 0;
        }
        renews
    }

    pub(crate) fn start(&mut self, group: u32) {
        self.group = group;
        self.own_epochs = self.epochs.start(group);
        self.set_epoch(Memory::Global, self.own_epochs.start);
        self.advance(Memory::Local);
        (self.last_barrier, self.last_group_barrier) = (self.epoch, self.epoch);
        self.copies.clear();
        self.last_sub_group_barriers.clear();
    }

    /// The first epoch whose records still matter. Older records are from an earlier launch or, in
    /// local memory, from before the group's last barrier.
    #[inline]
    pub fn stale_before(&self, memory: Memory) -> u32 {
        if memory.spans_groups() { self.epochs.first } else { self.last_barrier[memory] }
    }

    /// The group's first epoch. For local memory, the first epoch that is not stale.
    #[inline]
    pub(crate) fn first_epoch(&self, memory: Memory) -> u32 {
        if memory.spans_groups() {
            self.epochs.start(self.group).start
        } else {
            self.last_barrier[memory]
        }
    }

    /// Epochs of this group that its latest barrier has ordered before the current one.
    #[inline]
    pub fn past(&self, memory: Memory) -> Range<u32> {
        let start = self.own_epochs.start;
        let is_known = memory.spans_groups() && self.copies.is_empty();
        start..if is_known { self.last_barrier[memory].max(start) } else { start }
    }

    /// Starts a new epoch without ordering anything, so that a release can tell earlier accesses
    /// from later ones.
    pub fn tick(&mut self) {
        self.advance(Memory::Global);
        self.advance(Memory::Local);
    }

    fn set_epoch(&mut self, memory: Memory, epoch: u32) {
        for alike in Memory::ALL.into_iter().filter(|it| it.spans_groups() == memory.spans_groups())
        {
            self.epoch[alike] = epoch;
        }
    }

    fn advance(&mut self, memory: Memory) {
        if !self.tracked[memory] {
            return;
        }
        let mut next = Some(self.epoch[memory] + 1).filter(|&epoch| epoch < u32::MAX);
        if memory.spans_groups() && next == Some(self.own_epochs.end) {
            next = self.epochs.extend(self.group).map(|epochs| {
                self.own_epochs = epochs;
                self.own_epochs.start
            });
        }
        self.exhausted |= next.is_none();
        self.set_epoch(memory, next.unwrap_or(self.epoch[memory]));
    }

    /// Records that the work-items `items`, a group or a sub-group, have passed a barrier.
    /// `always_ticks` starts a new epoch even in memory that the barrier does not order.
    pub(crate) fn pass(&mut self, barrier: Barrier, items: Range<usize>, always_ticks: bool) {
        let orders = |memory| always_ticks || barrier.orders(memory) != Scope::Item;
        if orders(Memory::Global) || orders(Memory::Image) {
            self.advance(Memory::Global);
        }
        if orders(Memory::Local) {
            self.advance(Memory::Local);
        }
        for memory in Memory::ALL {
            match barrier.orders(memory) {
                Scope::Device | Scope::Group => self.last_barrier[memory] = self.epoch[memory],
                Scope::SubGroup => {
                    let size = usize::from(self.sub_group_size);
                    let (first, end) = (items.start / size, items.end.div_ceil(size));
                    let barriers = &mut self.last_sub_group_barriers;
                    barriers.resize(barriers.len().max(end), PerMemory::default());
                    barriers[first..end].iter_mut().for_each(|it| it[memory] = self.epoch[memory]);
                }
                Scope::Item => {}
            }
        }
        if barrier.execution == Scope::Group {
            self.last_group_barrier = self.epoch;
        }
    }

    pub(crate) fn barriers(&self, item: u16) -> BarrierEpochs {
        let sub_group = self.last_sub_group_barriers.get(usize::from(item / self.sub_group_size));
        BarrierEpochs {
            group: self.last_barrier,
            sub_group: sub_group.copied().unwrap_or_default(),
            any: self.last_group_barrier,
        }
    }

    /// The work-item that made a record.
    pub(crate) fn who(&self, record: Record, memory: Memory) -> WorkItem {
        let is_own = !memory.spans_groups() || self.own_epochs.contains(&record.epoch());
        let group = if is_own { self.group } else { self.epochs.group(record.epoch()) };
        WorkItem { group, item: record.item() }
    }

    pub(crate) fn same_sub_group(&self, a: u16, b: u16) -> bool {
        a ^ b < self.sub_group_size
    }

    /// The narrowest scope that holds both a work-item of this group and another work-item.
    pub(crate) fn common_scope(&self, item: u16, other: WorkItem) -> Scope {
        self.scope_of(WorkItem { group: self.group, item }, other)
    }

    pub(crate) fn scope_of(&self, one: WorkItem, other: WorkItem) -> Scope {
        match one.group == other.group {
            false => Scope::Device,
            true if self.same_sub_group(one.item, other.item) => Scope::SubGroup,
            true => Scope::Group,
        }
    }

    /// How program order, barriers and asynchronous copies order two accesses. None if only a
    /// release and an acquire could order them.
    pub(crate) fn order(
        &self,
        earlier: Record,
        by: WorkItem,
        now: Record,
        memory: Memory,
    ) -> Option<Order> {
        let (epoch, item) = (earlier.epoch(), now.item());
        (by.group == self.group).then_some(())?;
        if by.item == item && epoch == now.epoch() {
            Some(Order::Own)
        } else if by.is_copier() && self.copies.iter().any(|copy| copy[memory] == epoch) {
            Some(Order::Unordered)
        } else if epoch < self.last_barrier[memory] {
            Some(Order::Barrier)
        } else if by.is_copier() {
            Some(Order::Synchronised)
        } else if by.item == item {
            Some(Order::Own)
        } else {
            let is_behind_barrier = !self.last_sub_group_barriers.is_empty()
                && self.same_sub_group(by.item, item)
                && epoch < self.barriers(item).sub_group[memory];
            is_behind_barrier.then_some(Order::Synchronised)
        }
    }
}
