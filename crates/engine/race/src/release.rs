//! Release and acquire.
//!
//! The releases on one atomic, within one scope, form a *chain*. An acquire learns how long the
//! chain is, and all that its releasers had learnt. An access is ordered before another if its
//! group later made a release that covers it, and the other work-item has learnt of that release.

use std::ops::Range;

use clscope_base::WorkItem;
use parking_lot::{Mutex, MutexGuard, RwLock};
use rustc_hash::FxHashMap;

use crate::model::{Barrier, Memory, PerMemory, Scope, Semantics};
use crate::timeline::{Floors, Order, Timeline};
use crate::vector_clock::VectorClock;

/// One happens-before order is followed for each [`Memory`], and this one for the OpenCL 1.x idiom
/// of `mem_fence` with an atomic.
const LEGACY: usize = Memory::ALL.len();
const ORDERS: usize = LEGACY + 1;
const ONLY_LEGACY: Orders = [false, false, false, true];
/// What has been acquired in each order.
type Views = [VectorClock; ORDERS];
/// A set of orders.
type Orders = [bool; ORDERS];

/// What a launch's work-items have released.
pub struct Releases {
    chains: Mutex<Chains>,
    by_group: RwLock<FxHashMap<u32, Vec<Release>>>,
    /// Without narrower scopes, one chain for each atomic is enough.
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
    /// By scope and instance of it.
    chains: FxHashMap<(Scope, u32, u16), Chain>,
}

struct Chain {
    id: u32,
    length: u32,
    views: Views,
}

/// The point in a work-item's run up to which a release publishes.
#[derive(Clone, Copy)]
struct Mark {
    item: u16,
    epoch: PerMemory<u32>,
    floors: Floors,
    orders: Orders,
}

struct Release {
    mark: Mark,
    /// When the atomic ran, which a fence's mark may be long before. It only grows.
    made: PerMemory<u32>,
    chain: u32,
    index: u32,
}

#[derive(Clone, Default)]
struct Item {
    views: Views,
    /// Release fences, which later atomic writes publish.
    fences: Vec<(Scope, Mark, Views)>,
    /// What relaxed reads saw in each scope, which a later acquire fence takes in.
    seen: [Views; 3],
    last_fence: Option<PerMemory<u32>>,
}

/// What the work-items of one group have acquired.
pub(crate) struct Acquired<'a> {
    releases: &'a Releases,
    items: Vec<Item>,
    /// In these orders, some work-item may know more than the others.
    uneven: Orders,
    has_fenced: bool,
}

pub struct AtomicStep {
    pub address: u64,
    pub scope: Scope,
    pub semantics: Semantics,
    pub legacy: bool,
    pub reads: bool,
    pub wrote: bool,
}

fn orders_of(memories: PerMemory<bool>) -> Orders {
    std::array::from_fn(|order| Memory::ALL.get(order).is_some_and(|&memory| memories[memory]))
}

/// Starts a new epoch, so that the mark covers all that the work-item has done and no more.
fn mark(timeline: &mut Timeline, item: u16, orders: Orders) -> Mark {
    timeline.tick();
    Mark { item, epoch: timeline.epoch, floors: timeline.floors(item), orders }
}

/// Names the device, group or sub-group that a work-item belongs to.
fn instance(timeline: &Timeline, scope: Scope, item: u16) -> (Scope, u32, u16) {
    match scope {
        Scope::Device => (scope, 0, 0),
        Scope::Group => (scope, timeline.group, 0),
        Scope::SubGroup | Scope::Item => (scope, timeline.group, item / timeline.sub_group_size),
    }
}

fn absorb(views: &mut Views, more: &Views, orders: Orders) {
    (0..ORDERS).filter(|&order| orders[order]).for_each(|order| views[order].absorb(&more[order]));
}

impl Releases {
    pub fn new(narrow_scopes: bool) -> Releases {
        let all = &[Scope::Device, Scope::Group, Scope::SubGroup];
        let scopes = &all[..if narrow_scopes { 3 } else { 1 }];
        Releases { chains: Mutex::default(), by_group: RwLock::default(), scopes }
    }

    /// Hold this from before an atomic operation until its release is made.
    pub fn lock(&self) -> MutexGuard<'_, Chains> {
        self.chains.lock()
    }
}

impl<'a> Acquired<'a> {
    pub fn new(releases: &'a Releases) -> Acquired<'a> {
        Acquired { releases, items: Vec::new(), uneven: Orders::default(), has_fenced: false }
    }

    pub fn reset(&mut self, items: usize) {
        self.items.clear();
        self.items.resize(items, Item::default());
        (self.uneven, self.has_fenced) = Default::default();
    }

    /// A barrier pools what is known among the work-items that it orders.
    pub fn share(&mut self, barrier: Barrier, items: Range<usize>, sub_group_size: usize) {
        for order in 0..ORDERS {
            let scope = Memory::ALL.get(order).map_or(barrier.execution, |&it| barrier.orders(it));
            let size = match scope {
                _ if !self.uneven[order] => continue,
                Scope::Device | Scope::Group => items.len(),
                Scope::SubGroup => sub_group_size,
                Scope::Item => continue,
            };
            for together in self.items[items.clone()].chunks_mut(size) {
                let mut pooled = VectorClock::default();
                together.iter().for_each(|item| pooled.absorb(&item.views[order]));
                together.iter_mut().for_each(|item| item.views[order] = pooled.clone());
            }
            self.uneven[order] = scope == Scope::SubGroup;
        }
    }

    fn learn(&mut self, item: u16, views: &Views, orders: Orders) {
        absorb(&mut self.items[usize::from(item)].views, views, orders);
        (0..ORDERS).for_each(|order| self.uneven[order] |= orders[order]);
    }

    pub fn acquire_fence(&mut self, item: u16, scope: Scope, memories: PerMemory<bool>) {
        for seen in &self.items[usize::from(item)].seen.clone()[scope as usize..] {
            self.learn(item, seen, orders_of(memories));
        }
    }

    pub fn release_fence(
        &mut self,
        timeline: &mut Timeline,
        item: u16,
        scope: Scope,
        memories: PerMemory<bool>,
    ) {
        let (mark, own) =
            (mark(timeline, item, orders_of(memories)), &mut self.items[usize::from(item)]);
        self.has_fenced = true;
        own.last_fence = Some(mark.epoch);
        own.fences.retain(|(earlier, was, _)| (*earlier, was.orders) != (scope, mark.orders));
        own.fences.push((scope, mark, own.views.clone()));
    }

    pub fn acquire(&mut self, timeline: &Timeline, chains: &Chains, item: u16, step: &AtomicStep) {
        let Some(location) = chains.at.get(&step.address).filter(|_| step.reads) else { return };
        for &scope in self.releases.scopes.iter().filter(|&&scope| scope >= step.scope) {
            let Some(chain) = location.chains.get(&instance(timeline, scope, item)) else {
                continue;
            };
            if step.legacy {
                self.learn(item, &chain.views, ONLY_LEGACY);
                continue;
            }
            let ordered = step.semantics.ordered_by_atomic();
            let now = PerMemory::from_fn(|memory| ordered[memory] && step.semantics.acquires());
            self.learn(item, &chain.views, orders_of(now));
            let seen = &mut self.items[usize::from(item)].seen[scope as usize];
            absorb(seen, &chain.views, orders_of(PerMemory::from_fn(|memory| !now[memory])));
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
        // A store that reads nothing ends the release sequences of other work-items.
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
        for (reach, mark, views) in published {
            for &scope in self.releases.scopes.iter().filter(|&&it| it >= reach.max(step.scope)) {
                let chain =
                    location.chains.entry(instance(timeline, scope, item)).or_insert_with(|| {
                        chains.made += 1;
                        Chain { id: chains.made, length: 0, views: Views::default() }
                    });
                let release =
                    Release { mark, made: timeline.epoch, chain: chain.id, index: chain.length };
                by_group.entry(timeline.group).or_default().push(release);
                chain.length += 1;
                absorb(&mut chain.views, &views, mark.orders);
                for order in (0..ORDERS).filter(|&order| mark.orders[order]) {
                    chain.views[order].learn(chain.id, chain.length);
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
    ) -> Vec<(Scope, Mark, Views)> {
        let own = &self.items[usize::from(item)];
        if step.legacy {
            let (epoch, floors) = (own.last_fence.unwrap_or_default(), timeline.floors(item));
            let mark = Mark { item, epoch, floors, orders: ONLY_LEGACY };
            return Vec::from_iter(
                self.has_fenced.then(|| (Scope::Device, mark, own.views.clone())),
            );
        }
        let mut published = own.fences.clone();
        if step.semantics.releases() {
            let mark = mark(timeline, item, orders_of(step.semantics.ordered_by_atomic()));
            published.push((step.scope, mark, own.views.clone()));
        }
        published
    }

    /// How an access that `by` made in `epoch` stands to what `item` does now. None if unordered.
    pub fn order(
        &self,
        timeline: &Timeline,
        (by, epoch): (WorkItem, u32),
        item: u16,
        memory: Memory,
    ) -> Option<Order> {
        // After a barrier, a copy made for the group knows what any of its work-items does.
        let own = self.items.get(usize::from(item)).unwrap_or(&self.items[0]);
        let by_group = self.releases.by_group.read();
        let all = by_group.get(&by.group)?;
        all[all.partition_point(|release| release.made[memory] <= epoch)..].iter().find_map(
            |release| {
                let Mark { item: releaser, floors, orders, .. } = release.mark;
                let covered = releaser == by.item && epoch < release.mark.epoch[memory]
                    || epoch < floors.group[memory]
                    || epoch < floors.sub_group[memory]
                        && timeline.same_sub_group(releaser, by.item);
                let knows = |order: usize| {
                    orders[order] && own.views[order].count(release.chain) > release.index
                };
                if covered && knows(memory as usize) {
                    Some(Order::Synchronised)
                } else {
                    ((covered || epoch < floors.any[memory]) && knows(LEGACY))
                        .then_some(Order::Fenced)
                }
            },
        )
    }
}
