//! Happens-before through release and acquire operations.
//!
//! The releases on one atomic location, within one scope, form a *chain*. A vector clock has one
//! component for each chain, which counts the releases that have been acquired. An acquire joins
//! the chain's clock into the work-item's. An access happens before another if a later release of
//! its group covers it, and the other work-item's clock includes that release.

use std::ops::Range;

use clscope_base::WorkItem;
use parking_lot::{Mutex, MutexGuard, RwLock};
use rustc_hash::FxHashMap;

use crate::model::{Barrier, Memory, PerMemory, Scope, Semantics};
use crate::record::{AccessKind, Record};
use crate::timeline::{BarrierEpochs, Order, Timeline};
use crate::vector_clock::VectorClock;

/// There is one happens-before order for each [`Memory`]. This is the index of one more, for the
/// OpenCL 1.x idiom of `mem_fence` with an atomic.
const LEGACY: usize = Memory::ALL.len();
const ORDERS: usize = LEGACY + 1;
const ONLY_LEGACY: Orders = [false, false, false, true];
/// A vector clock for each happens-before order.
type Clocks = [VectorClock; ORDERS];
/// A set of happens-before orders.
type Orders = [bool; ORDERS];

/// Every release that a launch's work-items have made.
pub struct Releases {
    chains: Mutex<Chains>,
    by_group: RwLock<FxHashMap<u32, Vec<Release>>>,
    /// The scopes that have chains. If the kernel uses only device scope, each location needs just
    /// one chain.
    scopes: &'static [Scope],
}

#[derive(Default)]
pub struct Chains {
    at: FxHashMap<u64, Location>,
    made: u32,
}

#[derive(Default)]
struct Location {
    last_releaser: Option<WorkItem>,
    /// The chains, by scope and by the group and sub-group that the scope denotes.
    chains: FxHashMap<(Scope, u32, u16), Chain>,
}

struct Chain {
    id: u32,
    length: u32,
    clocks: Clocks,
}

/// The point in a work-item's run up to which a release publishes accesses.
#[derive(Clone, Copy)]
struct ReleasePoint {
    item: u16,
    epoch: PerMemory<u32>,
    barriers: BarrierEpochs,
    orders: Orders,
}

struct Release {
    point: ReleasePoint,
    /// The epochs in which the atomic ran. They never decrease along a group's releases, unlike
    /// `point`, which may be that of a much earlier fence.
    made: PerMemory<u32>,
    /// The atomic's site.
    site: u16,
    chain: u32,
    index: u32,
}

#[derive(Clone, Default)]
struct ItemState {
    clocks: Clocks,
    /// Release fences, which later atomic writes publish.
    fences: Vec<(Scope, ReleasePoint, Clocks)>,
    /// For each scope, the clocks that relaxed reads have observed, which a later acquire fence
    /// joins.
    seen: [Clocks; 3],
    /// For each memory, the epoch of the latest release fence that named it.
    last_fence: PerMemory<u32>,
}

/// What the work-items of one group have acquired.
pub(crate) struct Acquired<'a> {
    releases: &'a Releases,
    items: Vec<ItemState>,
    /// The orders in which the work-items' clocks may differ, so that a barrier must join them.
    may_differ: Orders,
    has_fenced: bool,
}

/// One executed atomic operation.
pub struct AtomicStep {
    pub address: u64,
    pub site: u16,
    pub scope: Scope,
    pub semantics: Semantics,
    /// The operation is an OpenCL 1.x atomic, which has no memory order.
    pub legacy: bool,
    pub reads: bool,
    pub wrote: bool,
}

fn orders_of(memories: PerMemory<bool>) -> Orders {
    std::array::from_fn(|order| Memory::ALL.get(order).is_some_and(|&memory| memories[memory]))
}

/// Starts a new epoch, so that the release point covers exactly the work-item's accesses so far.
fn release_point(timeline: &mut Timeline, item: u16, orders: Orders) -> ReleasePoint {
    timeline.tick();
    ReleasePoint { item, epoch: timeline.epoch, barriers: timeline.barriers(item), orders }
}

/// Names the device, group or sub-group that a work-item belongs to.
fn instance(timeline: &Timeline, scope: Scope, item: u16) -> (Scope, u32, u16) {
    match scope {
        Scope::Device => (scope, 0, 0),
        Scope::Group => (scope, timeline.group, 0),
        Scope::SubGroup | Scope::Item => (scope, timeline.group, item / timeline.sub_group_size),
    }
}

fn join_clocks(clocks: &mut Clocks, more: &Clocks, orders: Orders) {
    (0..ORDERS).filter(|&order| orders[order]).for_each(|order| clocks[order].join(&more[order]));
}

impl Releases {
    pub fn new(narrow_scopes: bool) -> Releases {
        let all = &[Scope::Device, Scope::Group, Scope::SubGroup];
        let scopes = &all[..if narrow_scopes { 3 } else { 1 }];
        Releases { chains: Mutex::default(), by_group: RwLock::default(), scopes }
    }

    /// Locks the chains. Hold the guard from before an atomic operation until its release is
    /// recorded.
    pub fn lock(&self) -> MutexGuard<'_, Chains> {
        self.chains.lock()
    }
}

impl<'a> Acquired<'a> {
    pub fn new(releases: &'a Releases) -> Acquired<'a> {
        Acquired { releases, items: Vec::new(), may_differ: Orders::default(), has_fenced: false }
    }

    pub fn reset(&mut self, items: usize) {
        self.items.clear();
        self.items.resize(items, ItemState::default());
        (self.may_differ, self.has_fenced) = Default::default();
    }

    /// Joins the clocks of the work-items that a barrier orders.
    pub fn share(&mut self, barrier: Barrier, items: Range<usize>, sub_group_size: usize) {
        for order in 0..ORDERS {
            let scope = Memory::ALL.get(order).map_or(barrier.execution, |&it| barrier.orders(it));
            let size = match scope {
                _ if !self.may_differ[order] => continue,
                Scope::Device | Scope::Group => items.len(),
                Scope::SubGroup => sub_group_size,
                Scope::Item => continue,
            };
            for together in self.items[items.clone()].chunks_mut(size) {
                let mut joined = VectorClock::default();
                together.iter().for_each(|item| joined.join(&item.clocks[order]));
                together.iter_mut().for_each(|item| item.clocks[order] = joined.clone());
            }
            self.may_differ[order] = scope == Scope::SubGroup;
        }
    }

    fn acquire_clocks(&mut self, item: u16, clocks: &Clocks, orders: Orders) {
        join_clocks(&mut self.items[usize::from(item)].clocks, clocks, orders);
        (0..ORDERS).for_each(|order| self.may_differ[order] |= orders[order]);
    }

    pub fn acquire_fence(&mut self, item: u16, scope: Scope, memories: PerMemory<bool>) {
        for seen in &self.items[usize::from(item)].seen.clone()[scope as usize..] {
            self.acquire_clocks(item, seen, orders_of(memories));
        }
    }

    pub fn release_fence(
        &mut self,
        timeline: &mut Timeline,
        item: u16,
        scope: Scope,
        memories: PerMemory<bool>,
    ) {
        let (point, own) = (
            release_point(timeline, item, orders_of(memories)),
            &mut self.items[usize::from(item)],
        );
        self.has_fenced = true;
        for memory in Memory::ALL.into_iter().filter(|&it| memories[it]) {
            own.last_fence[memory] = point.epoch[memory];
        }
        own.fences.retain(|(earlier, was, _)| (*earlier, was.orders) != (scope, point.orders));
        own.fences.push((scope, point, own.clocks.clone()));
    }

    pub fn acquire(&mut self, timeline: &Timeline, chains: &Chains, item: u16, step: &AtomicStep) {
        let Some(location) = chains.at.get(&step.address).filter(|_| step.reads) else { return };
        for &scope in self.releases.scopes.iter().filter(|&&scope| scope >= step.scope) {
            let Some(chain) = location.chains.get(&instance(timeline, scope, item)) else {
                continue;
            };
            if step.legacy {
                self.acquire_clocks(item, &chain.clocks, ONLY_LEGACY);
                continue;
            }
            let ordered = step.semantics.ordered_by_atomic();
            let now = PerMemory::from_fn(|memory| ordered[memory] && step.semantics.acquires());
            self.acquire_clocks(item, &chain.clocks, orders_of(now));
            let seen = &mut self.items[usize::from(item)].seen[scope as usize];
            join_clocks(seen, &chain.clocks, orders_of(PerMemory::from_fn(|memory| !now[memory])));
        }
    }

    pub fn release(
        &self,
        timeline: &mut Timeline,
        chains: &mut Chains,
        item: u16,
        step: &AtomicStep,
    ) {
        if !step.wrote {
            return;
        }
        let me = Some(WorkItem { group: timeline.group, item });
        // An atomic store, unlike a read-modify-write, ends other work-items' release sequences.
        if !step.reads && chains.at.get(&step.address).is_some_and(|at| at.last_releaser != me) {
            chains.at.remove(&step.address);
        }
        let published = self.published_by(timeline, item, step);
        if published.is_empty() {
            return;
        }
        let location = chains.at.entry(step.address).or_default();
        location.last_releaser = me;
        let mut by_group = self.releases.by_group.write();
        for (fence_scope, point, clocks) in published {
            for &scope in
                self.releases.scopes.iter().filter(|&&it| it >= fence_scope.max(step.scope))
            {
                let chain =
                    location.chains.entry(instance(timeline, scope, item)).or_insert_with(|| {
                        chains.made += 1;
                        Chain { id: chains.made, length: 0, clocks: Clocks::default() }
                    });
                let release = Release {
                    point,
                    made: timeline.epoch,
                    site: step.site,
                    chain: chain.id,
                    index: chain.length,
                };
                by_group.entry(timeline.group).or_default().push(release);
                chain.length += 1;
                join_clocks(&mut chain.clocks, &clocks, point.orders);
                for order in (0..ORDERS).filter(|&order| point.orders[order]) {
                    chain.clocks[order].advance(chain.id, chain.length);
                }
            }
        }
    }

    /// The releases that an atomic write makes: its own, and those of earlier fences.
    fn published_by(
        &self,
        timeline: &mut Timeline,
        item: u16,
        step: &AtomicStep,
    ) -> Vec<(Scope, ReleasePoint, Clocks)> {
        let own = &self.items[usize::from(item)];
        if step.legacy {
            let (epoch, barriers) = (own.last_fence, timeline.barriers(item));
            let point = ReleasePoint { item, epoch, barriers, orders: ONLY_LEGACY };
            return Vec::from_iter(
                self.has_fenced.then(|| (Scope::Device, point, own.clocks.clone())),
            );
        }
        let mut published = own.fences.clone();
        if step.semantics.releases() {
            let point =
                release_point(timeline, item, orders_of(step.semantics.ordered_by_atomic()));
            published.push((step.scope, point, own.clocks.clone()));
        }
        published
    }

    /// How the access `earlier`, which `by` made, is ordered with the current access of `item`. None
    /// if no release orders the two.
    pub fn order(
        &self,
        timeline: &Timeline,
        (by, earlier): (WorkItem, Record),
        item: u16,
        memory: Memory,
    ) -> Option<Order> {
        // An asynchronous copy has no clock. It uses the first work-item's, which after a barrier
        // equals every other's.
        let own = self.items.get(usize::from(item)).unwrap_or(&self.items[0]);
        let by_group = self.releases.by_group.read();
        let all = by_group.get(&by.group)?;
        // The release of a `mem_fence` does not cover the very atomic that publishes it, which devices do finish
        // first. That matters where the last group resets the counter.
        let (epoch, is_atomic) = (earlier.epoch(), earlier.kind() == AccessKind::AtomicWrite);
        let is_too_early = |it: &Release| it.made[memory] < epoch + u32::from(!is_atomic);
        all[all.partition_point(is_too_early)..].iter().find_map(|release| {
            let ReleasePoint { item: releaser, barriers, orders, .. } = release.point;
            let covered = releaser == by.item && epoch < release.point.epoch[memory]
                || epoch < barriers.group[memory]
                || epoch < barriers.sub_group[memory] && timeline.same_sub_group(releaser, by.item);
            let knows = |order: usize| {
                orders[order] && own.clocks[order].count(release.chain) > release.index
            };
            if covered && knows(memory as usize) {
                Some(Order::Synchronised)
            } else {
                let publishes = is_atomic
                    && (releaser, release.site, release.made[memory])
                        == (by.item, earlier.site(), epoch);
                ((covered || publishes || epoch < barriers.any[memory]) && knows(LEGACY))
                    .then_some(Order::Fenced)
            }
        })
    }
}
