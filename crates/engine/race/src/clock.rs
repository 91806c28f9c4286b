//! All that orders one group's accesses: its barriers, and the releases that it has acquired.

use std::ops::Range;

use clscope_base::WorkItem;

use crate::model::{Barrier, Memory, Scope, Semantics};
use crate::record::Record;
use crate::release::{Acquired, AtomicStep, Chains, Releases};
use crate::timeline::{Order, Timeline};

pub struct Clock<'a> {
    pub timeline: Timeline<'a>,
    /// None in a launch where no atomic can publish an access that is checked.
    acquired: Option<Acquired<'a>>,
}

impl<'a> Clock<'a> {
    pub fn new(timeline: Timeline<'a>, releases: Option<&'a Releases>) -> Clock<'a> {
        Clock { timeline, acquired: releases.map(Acquired::new) }
    }

    pub fn start(&mut self, group: u32, items: usize) {
        self.timeline.start(group);
        self.acquired.iter_mut().for_each(|acquired| acquired.reset(items));
    }

    /// `items` are the group or sub-group that has met at the barrier.
    pub fn barrier(&mut self, barrier: Barrier, items: Range<usize>) {
        let (timeline, memories) = (&mut self.timeline, barrier.semantics.fenced());
        let Some(acquired) = &mut self.acquired else {
            return timeline.pass(barrier, items, false);
        };
        let fences =
            || items.clone().filter_map(|item| Some((item as u16, barrier.fence_scope()?)));
        fences().for_each(|(item, scope)| acquired.acquire_fence(item, scope, memories));
        // The OpenCL 1.x idiom counts a group's barrier whatever it orders, so each needs an epoch.
        timeline.pass(barrier, items.clone(), barrier.execution == Scope::Group);
        acquired.share(barrier, items.clone(), timeline.sub_group_size.into());
        fences().for_each(|(item, scope)| acquired.release_fence(timeline, item, scope, memories));
    }

    pub fn fence(&mut self, item: u16, scope: Scope, semantics: Semantics) {
        let Some(acquired) = &mut self.acquired else { return };
        if semantics.acquires() {
            acquired.acquire_fence(item, scope, semantics.fenced());
        }
        if semantics.releases() {
            acquired.release_fence(&mut self.timeline, item, scope, semantics.fenced());
        }
    }

    /// Call this before an atomic's own access is checked.
    pub fn acquire(&mut self, chains: &Chains, item: u16, step: &AtomicStep) {
        self.acquired.iter_mut().for_each(|it| it.acquire(&self.timeline, chains, item, step));
    }

    /// Call this after an atomic's own access is checked.
    pub fn release(&mut self, chains: &mut Chains, item: u16, step: &AtomicStep) {
        self.acquired.iter().for_each(|it| it.release(&mut self.timeline, chains, item, step));
    }

    /// The first epoch whose accesses may be ordered before the current one's, and the number of
    /// such epochs from there, which may wrap around. Any other work-item's access in another
    /// epoch is unordered.
    #[inline]
    pub fn possibly_ordered(&self, memory: Memory) -> (u32, u32) {
        let now = self.timeline.epoch[memory];
        let first = match self.acquired {
            Some(_) => now.wrapping_add(1),
            None => self.timeline.first_epoch(memory),
        };
        (first, now.wrapping_sub(first))
    }

    /// How an earlier access, which `by` made, stands to the one being made now.
    pub(crate) fn order(
        &self,
        earlier: Record,
        by: WorkItem,
        now: Record,
        memory: Memory,
    ) -> Order {
        let by_releases = || {
            let acquired = self.acquired.as_ref()?;
            acquired.order(&self.timeline, (by, earlier.epoch()), now.item(), memory)
        };
        self.timeline
            .order(earlier, by, now, memory)
            .or_else(by_releases)
            .unwrap_or(Order::Unordered)
    }
}
