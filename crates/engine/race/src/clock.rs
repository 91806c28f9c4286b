//! The happens-before relation as one group sees it, from its barriers and the releases that it has
//! acquired.

use std::ops::Range;

use clscope_base::WorkItem;

use crate::model::{Barrier, Memory, Scope, Semantics};
use crate::record::Record;
use crate::release::{Acquired, AtomicStep, Chains, Releases};
use crate::timeline::{Order, Timeline};

pub struct Clock<'a> {
    pub timeline: Timeline<'a>,
    /// None if no atomic of the launch can publish an access that is checked for races.
    acquired: Option<Acquired<'a>>,
    /// The group has passed a fence, or an atomic that releases.
    pub has_released: bool,
}

impl<'a> Clock<'a> {
    pub fn new(timeline: Timeline<'a>, releases: Option<&'a Releases>) -> Clock<'a> {
        Clock { timeline, acquired: releases.map(Acquired::new), has_released: false }
    }

    pub fn start(&mut self, group: u32, items: usize) {
        self.timeline.start(group);
        self.has_released = false;
        self.acquired.iter_mut().for_each(|acquired| acquired.reset(items));
    }

    /// Records that the work-items `items`, a group or a sub-group, have passed a barrier.
    pub fn barrier(&mut self, barrier: Barrier, items: Range<usize>) {
        let (timeline, memories) = (&mut self.timeline, barrier.semantics.fenced());
        let Some(acquired) = &mut self.acquired else {
            return timeline.pass(barrier, items, false);
        };
        self.has_released |= barrier.fence_scope().is_some();
        let fences =
            || items.clone().filter_map(|item| Some((item as u16, barrier.fence_scope()?)));
        fences().for_each(|(item, scope)| acquired.acquire_fence(item, scope, memories));
        // The `mem_fence` idiom of OpenCL 1.x relies on every group barrier, whatever memory the
        // barrier names. So each group barrier starts a new epoch.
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
            self.has_released = true;
            acquired.release_fence(&mut self.timeline, item, scope, semantics.fenced());
        }
    }

    /// Applies the acquire half of an atomic. Call this before the atomic's own access is checked.
    pub fn acquire(&mut self, chains: &Chains, item: u16, step: &AtomicStep) {
        self.acquired.iter_mut().for_each(|it| it.acquire(&self.timeline, chains, item, step));
    }

    /// Applies the release half of an atomic. Call this after the atomic's own access is checked.
    pub fn release(&mut self, chains: &mut Chains, item: u16, step: &AtomicStep) {
        self.has_released |= step.semantics.releases();
        self.acquired.iter().for_each(|it| it.release(&mut self.timeline, chains, item, step));
    }

    /// The range of epochs whose accesses may be ordered before the current epoch, as a start and a
    /// length. The range may wrap around. Another work-item's access outside the range is
    /// unordered.
    #[inline]
    pub fn possibly_ordered(&self, memory: Memory) -> (u32, u32) {
        let now = self.timeline.epoch[memory];
        let first = match self.acquired {
            Some(_) => now.wrapping_add(1),
            None => self.timeline.first_epoch(memory),
        };
        (first, now.wrapping_sub(first))
    }

    /// How the access `earlier`, which the work-item `by` made, is ordered with the access `now`.
    pub(crate) fn order(
        &self,
        earlier: Record,
        by: WorkItem,
        now: Record,
        memory: Memory,
    ) -> Order {
        let by_releases = || {
            let acquired = self.acquired.as_ref()?;
            acquired.order(&self.timeline, (by, earlier), now.item(), memory)
        };
        self.timeline
            .order(earlier, by, now, memory)
            .or_else(by_releases)
            .unwrap_or(Order::Unordered)
    }
}
