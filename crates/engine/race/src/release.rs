//! Release and acquire.
//!
//! The releases on one atomic, within one scope, form a *chain*. An acquire learns how long the
//! chain is, and all that its releasers had learnt. An access is ordered before another if its
//! group later made a release that covers it, and the other work-item has learnt of that release.

use std::ops::Range;

use clscope_base::WorkItem;
use clscope_ir::sync::semantics;
use parking_lot::{Mutex, MutexGuard, RwLock};
use rustc_hash::FxHashMap;

use crate::clock::Floors;
use crate::knowledge::Knowledge;
use crate::{Clock, Memory, Order, PerMemory, Scope};

/// Three orders are followed: one for each [`Memory`], and this one for the OpenCL 1.x idiom.
const LEGACY: usize = 2;
type Views = [Knowledge; 3];
type Orders = [bool; 3];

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
#[derive(Default)]
pub(crate) struct Acquired {
    items: Vec<Item>,
    /// Some work-item may know more than the others.
    uneven: Orders,
    has_fenced: bool,
}

pub struct AtomicStep {
    pub address: u64,
    pub scope: Scope,
    pub semantics: u32,
    pub legacy: bool,
    pub reads: bool,
    pub wrote: bool,
}

/// Semantics that name no memory, as those of C11 atomics, order both.
fn orders_of(semantics: u32) -> Orders {
    let [global, local] = Memory::BOTH.map(|memory| memory.is_fenced_by(semantics));
    [global || !local, local || !global, false]
}

fn absorb(views: &mut Views, more: &Views, orders: Orders) {
    (0..3).filter(|&order| orders[order]).for_each(|order| views[order].absorb(&more[order]));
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

impl Acquired {
    pub fn reset(&mut self, items: usize) {
        self.items.clear();
        self.items.resize(items, Item::default());
        (self.uneven, self.has_fenced) = Default::default();
    }

    /// A barrier, of a sub-group or of the whole group, pools what its work-items know.
    pub fn share(&mut self, sub_group: Option<Range<usize>>, semantics: u32) {
        let fenced = |order: usize| order == LEGACY || Memory::BOTH[order].is_fenced_by(semantics);
        for order in (0..3).filter(|&order| fenced(order)) {
            if self.uneven[order] {
                let range = sub_group.clone().unwrap_or(0..self.items.len());
                let mut pooled = Knowledge::default();
                self.items[range.clone()].iter().for_each(|item| pooled.absorb(&item.views[order]));
                self.items[range].iter_mut().for_each(|item| item.views[order] = pooled.clone());
                self.uneven[order] = sub_group.is_some();
            }
        }
    }

    fn learn(&mut self, item: u16, views: &Views, orders: Orders) {
        absorb(&mut self.items[usize::from(item)].views, views, orders);
        (0..3).for_each(|order| self.uneven[order] |= orders[order]);
    }
}

impl Clock<'_> {
    fn mark(&mut self, item: u16, orders: Orders) -> Mark {
        self.tick();
        Mark { item, epoch: self.epoch, floors: self.floors(item), orders }
    }

    fn instance(&self, scope: Scope, item: u16) -> (Scope, u32, u16) {
        match scope {
            Scope::Device => (scope, 0, 0),
            Scope::Group => (scope, self.group, 0),
            _ => (scope, self.group, item / self.sub_group_size),
        }
    }

    pub fn fence(&mut self, item: u16, scope: Scope, semantics: u32) {
        if self.releases.is_none() {
            return;
        }
        let [global, local] = Memory::BOTH.map(|memory| memory.is_fenced_by(semantics));
        let (orders, index) = ([global, local, false], usize::from(item));
        if semantics & semantics::ACQUIRES != 0 {
            for seen in &self.acquired.items[index].seen.clone()[scope as usize..] {
                self.acquired.learn(item, seen, orders);
            }
        }
        if semantics & semantics::RELEASES != 0 {
            let mark = self.mark(item, orders);
            self.acquired.has_fenced = true;
            let own = &mut self.acquired.items[index];
            own.last_fence = Some(mark.epoch);
            own.fences.retain(|(earlier, was, _)| (*earlier, was.orders) != (scope, orders));
            own.fences.push((scope, mark, own.views.clone()));
        }
    }

    pub fn acquire(&mut self, chains: &Chains, item: u16, step: &AtomicStep) {
        let (Some(releases), Some(location)) = (self.releases, chains.at.get(&step.address)) else {
            return;
        };
        for &scope in releases.scopes.iter().filter(|&&scope| step.reads && scope >= step.scope) {
            let Some(chain) = location.chains.get(&self.instance(scope, item)) else { continue };
            if step.legacy {
                self.acquired.learn(item, &chain.views, [false, false, true]);
                continue;
            }
            let acquires = step.semantics & semantics::ACQUIRES != 0;
            let [global, local, _] = orders_of(step.semantics).map(|order| order && acquires);
            self.acquired.learn(item, &chain.views, [global, local, false]);
            let seen = &mut self.acquired.items[usize::from(item)].seen[scope as usize];
            absorb(seen, &chain.views, [!global, !local, false]);
        }
    }

    pub fn release(&mut self, chains: &mut Chains, item: u16, step: &AtomicStep) {
        let Some(releases) = self.releases.filter(|_| step.wrote) else { return };
        let me = Some(WorkItem { group: self.group, item });
        // A store that reads nothing ends the release sequences of other work-items.
        if !step.reads && chains.at.get(&step.address).is_some_and(|at| at.last_releaser != me) {
            chains.at.remove(&step.address);
        }
        let published = self.published_by(item, step);
        if published.is_empty() {
            return;
        }
        let location = chains.at.entry(step.address).or_default();
        location.last_releaser = me;
        let mut by_group = releases.by_group.write();
        for (reach, mark, views) in published {
            for &scope in releases.scopes.iter().filter(|&&scope| scope >= reach.max(step.scope)) {
                let chain =
                    location.chains.entry(self.instance(scope, item)).or_insert_with(|| {
                        chains.made += 1;
                        Chain { id: chains.made, length: 0, views: Views::default() }
                    });
                let release =
                    Release { mark, made: self.epoch, chain: chain.id, index: chain.length };
                by_group.entry(self.group).or_default().push(release);
                chain.length += 1;
                absorb(&mut chain.views, &views, mark.orders);
                for order in (0..3).filter(|&order| mark.orders[order]) {
                    chain.views[order].learn(chain.id, chain.length);
                }
            }
        }
    }

    fn published_by(&mut self, item: u16, step: &AtomicStep) -> Vec<(Scope, Mark, Views)> {
        let own = &self.acquired.items[usize::from(item)];
        let (views, last_fence) = (own.views.clone(), own.last_fence);
        if step.legacy {
            let (epoch, floors) = (last_fence.unwrap_or_default(), self.floors(item));
            let mark = Mark { item, epoch, floors, orders: [false, false, true] };
            return self
                .acquired
                .has_fenced
                .then_some((Scope::Device, mark, views))
                .into_iter()
                .collect();
        }
        let mut published = own.fences.clone();
        if step.semantics & semantics::RELEASES != 0 {
            published.push((step.scope, self.mark(item, orders_of(step.semantics)), views));
        }
        published
    }

    pub(crate) fn order_by_releases(
        &self,
        epoch: u32,
        by: WorkItem,
        item: u16,
        memory: Memory,
    ) -> Order {
        let Some(releases) = self.releases else { return Order::Unordered };
        // After a barrier, a copy made for the group knows what any of its work-items does.
        let own = self.acquired.items.get(usize::from(item)).unwrap_or(&self.acquired.items[0]);
        let by_group = releases.by_group.read();
        let all = by_group.get(&by.group).map_or(&[][..], |all| all);
        for release in &all[all.partition_point(|release| release.made[memory] <= epoch)..] {
            let Mark { item: releaser, floors, orders, .. } = release.mark;
            let covered = releaser == by.item && epoch < release.mark.epoch[memory]
                || epoch < floors.group[memory]
                || epoch < floors.sub_group[memory] && self.same_sub_group(releaser, by.item);
            let knows = |order: usize| {
                orders[order] && own.views[order].count(release.chain) > release.index
            };
            if covered && knows(memory as usize) {
                return Order::Synchronised;
            }
            if (covered || epoch < floors.any[memory]) && knows(LEGACY) {
                return Order::Fenced;
            }
        }
        Order::Unordered
    }
}
