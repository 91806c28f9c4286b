//! The access history of one granule, and the check of a new access against it.
//!
//! A record may be dropped only if every access that would race with it also races with a record
//! that is kept.

use clscope_base::WorkItem;
use smallvec::SmallVec;

use crate::clock::Clock;
use crate::model::{Memory, Scope};
use crate::record::{AccessKind, Record};
use crate::timeline::Order;

/// How many records of each kind a history must keep so that no race is missed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pruning {
    /// One for each of two groups. Between barriers, each work-item finishes before the next
    /// starts.
    Sequential,
    /// As `Interleaved`, but between barriers each sub-group finishes before the next starts. So two
    /// lanes of one sub-group stand for all that follow.
    Lockstep,
    /// Two, from work-items that are as far apart as possible: in different groups, or else
    /// sub-groups. Any later access by a work-item is then unordered with at least one of the two.
    Interleaved,
    /// Every record, since releases can order a later access after any subset of the earlier ones.
    None,
}

/// An earlier access that races with a new one.
#[derive(Clone, Copy)]
pub struct Conflict {
    pub earlier: Record,
    pub by: WorkItem,
    pub order: Order,
    /// Both accesses store the same value. They race only because one of the work-items also read
    /// the granule or stored another value.
    pub is_equal_store: bool,
    /// The new access stores the value that the granule held, which races with no equal store.
    pub keeps_value: bool,
    /// One sub-group made both accesses, so lock step may order them.
    pub is_within_sub_group: bool,
}

/// The most records that are kept only to judge later stores of an equal value. Every store scans
/// them all.
const MOST_FOR_EQUAL_STORES: usize = 32;
/// The most overwritten, racing stores that are kept for one source location.
const MOST_REPRESENTATIVES: usize = 3;

pub(crate) type Records = SmallVec<[Record; 2]>;

/// A granule's records. They are in three lists, so that a read need not scan reads, nor an atomic
/// scan atomics.
#[derive(Default)]
pub(crate) struct History {
    /// Records that can conflict with any access: plain writes, and atomics with less than device
    /// scope.
    pub exclusive: Records,
    pub atomics: Records,
    pub reads: Records,
}

/// An access that is about to be checked against a granule's history and added to it.
#[derive(Clone, Copy)]
pub struct NewAccess<'a> {
    pub clock: &'a Clock<'a>,
    pub memory: Memory,
    pub pruning: Pruning,
    pub record: Record,
    /// The access stores the value that the granule already holds.
    pub keeps_value: bool,
    /// Unordered stores of the same value count as a race.
    pub strict: bool,
    /// The access is a store, and each of its group's loads that it can race with is a
    /// [`Order::UsedLoad`].
    pub follows_used_loads: bool,
}

impl Conflict {
    /// Whether the race is one of the idioms that today's GPUs tolerate: ordering by `mem_fence`
    /// with an OpenCL 1.x atomic, overwriting a value that was used before a barrier, or a plain read
    /// of a location that atomics change.
    pub fn is_benign(&self, kind: AccessKind) -> bool {
        let kinds = [self.earlier.kind(), kind];
        matches!(self.order, Order::Fenced | Order::UsedLoad)
            || kinds.contains(&AccessKind::Read) && kinds.contains(&AccessKind::AtomicWrite)
    }

    /// Of several conflicts, the one to report has the least key.
    pub fn mildness(&self, kind: AccessKind) -> impl Ord + use<> {
        (self.is_benign(kind), self.is_within_sub_group, self.keeps_value)
    }
}

impl NewAccess<'_> {
    /// The narrowest scope that holds the work-items of both records.
    pub(crate) fn scope_of(&self, a: Record, b: Record) -> Scope {
        self.clock.timeline.scope_of(self.who(a), self.who(b))
    }

    fn who(&self, record: Record) -> WorkItem {
        self.clock.timeline.who(record, self.memory)
    }

    fn order(&self, earlier: Record) -> Order {
        self.clock.order(earlier, self.who(earlier), self.record, self.memory)
    }

    fn conflicts_with(&self, earlier: Record) -> bool {
        let (old, new) = (earlier.kind(), self.record.kind());
        if old.is_atomic() && new.is_atomic() {
            let common = self.clock.timeline.common_scope(self.record.item(), self.who(earlier));
            let is_inclusive = earlier.scope().is_inclusive(self.record.scope(), common);
            return !is_inclusive && (old.writes() || new.writes());
        }
        let equal_stores =
            old == AccessKind::Write && new == old && self.keeps_value && !self.strict;
        (old.writes() || new.writes()) && !equal_stores
    }
}

impl History {
    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.reads.iter().chain(&self.atomics).chain(&self.exclusive).copied()
    }

    pub fn len(&self) -> usize {
        self.reads.len() + self.atomics.len() + self.exclusive.len()
    }

    pub fn list_for(&mut self, record: Record) -> &mut Records {
        match record.kind() {
            AccessKind::Read => &mut self.reads,
            kind if kind.is_atomic() && record.scope() == Scope::Device => &mut self.atomics,
            _ => &mut self.exclusive,
        }
    }

    /// An earlier access that races with the new one. An error is preferred to a benign race, and
    /// then a race with another sub-group.
    pub fn conflict(&self, access: &NewAccess) -> Option<Conflict> {
        let kind = access.record.kind();
        let skips_atomics = kind.is_atomic() && access.record.scope() == Scope::Device;
        let atomics = if skips_atomics { &[][..] } else { &self.atomics };
        let reads = if kind.writes() { &self.reads[..] } else { &[] };
        let racing = |earlier: Record| {
            access.conflicts_with(earlier).then_some(())?;
            let is_used = || {
                earlier.kind() == AccessKind::Read
                    && access.scope_of(earlier, access.record) != Scope::Device
            };
            let order = match access.order(earlier) {
                Order::Unordered if access.follows_used_loads && is_used() => Order::UsedLoad,
                order => order,
            };
            let keeps_value = access.keeps_value && !access.strict;
            matches!(order, Order::Unordered | Order::Fenced | Order::UsedLoad).then(|| Conflict {
                by: access.who(earlier),
                is_equal_store: earlier.kind() == AccessKind::Rewrite && keeps_value,
                is_within_sub_group: access.scope_of(earlier, access.record) == Scope::SubGroup,
                earlier,
                order,
                keeps_value,
            })
        };
        let mut worst: Option<Conflict> = None;
        for (list, is_mixed) in [(&self.exclusive[..], true), (atomics, false), (reads, false)] {
            for conflict in list.iter().filter_map(|&earlier| racing(earlier)) {
                worst = worst.into_iter().chain([conflict]).min_by_key(|it| it.mildness(kind));
                match conflict.is_benign(kind) {
                    _ if conflict.is_within_sub_group => {}
                    false => return worst,
                    // The remaining records of this list have the same kind, so their races are
                    // benign too.
                    true if !is_mixed && conflict.order == Order::Unordered => break,
                    true => {}
                }
            }
        }
        worst
    }

    pub fn add(&mut self, access: &NewAccess) {
        let mut record = access.record;
        let is_own_write = |old: Record| {
            matches!(old.kind(), AccessKind::Write | AccessKind::Rewrite)
                && (old.epoch(), old.item()) == (record.epoch(), record.item())
        };
        match record.kind() {
            AccessKind::Read => {
                if let Some(own) = self.exclusive.iter_mut().find(|old| is_own_write(**old)) {
                    *own = own.with_kind(AccessKind::Rewrite);
                    return;
                }
            }
            AccessKind::Write | AccessKind::Rewrite => record = self.supersede(access),
            _ => {}
        }
        if record.kind().writes() && !access.keeps_value {
            self.outdate_stores(access);
        }
        let is_store = record.kind().writes() && !record.kind().is_atomic();
        let keeps_all = access.pruning == Pruning::None
            && (!is_store || self.exclusive.len() < MOST_FOR_EQUAL_STORES);
        let list = self.list_for(record);
        if keeps_all {
            append(list, record, access)
        } else {
            prune_into(list, record, access)
        }
        if access.pruning != Pruning::None && self.len() > 2 {
            self.fold(|old| access.order(old) == Order::Barrier);
        }
    }

    /// Marks earlier stores as overwritten, so that they no longer excuse a store of an equal
    /// value. Only a few racing stores are kept for each source location, since a race in every
    /// work-item would otherwise make the history grow without bound.
    fn outdate_stores(&mut self, access: &NewAccess) {
        let mut index = 0;
        while let Some(&old) = self.exclusive.get(index) {
            if old.kind() == AccessKind::Write {
                let outdated = old.with_kind(AccessKind::Rewrite);
                let is_alike =
                    |it: &&Record| is_same_class(**it, outdated) && it.site() == old.site();
                let is_represented =
                    self.exclusive.iter().filter(is_alike).count() >= MOST_REPRESENTATIVES;
                if is_represented && access.order(old) == Order::Unordered {
                    self.exclusive.remove(index);
                    continue;
                }
                self.exclusive[index] = outdated;
            }
            index += 1;
        }
    }

    /// Drops the records that are ordered before a plain write, which subsumes them. Returns the
    /// record to keep for the write.
    fn supersede(&mut self, access: &NewAccess) -> Record {
        let is_exact = access.pruning == Pruning::None;
        // A release between two accesses of one work-item may publish only the first, so an exact
        // history keeps both.
        let is_own = |old: Record| {
            access.order(old) == Order::Own && (!is_exact || old.epoch() == access.record.epoch())
        };
        let is_equal = |old: Record| old.kind() == AccessKind::Write && access.keeps_value;
        let follows_own = self.records().any(|old| !is_equal(old) && is_own(old));
        let record =
            if follows_own { access.record.with_kind(AccessKind::Rewrite) } else { access.record };
        // A later store of an equal value does not race with this write, but may race with the
        // accesses before it. So their records must stay.
        let keeps_past = record.kind() == AccessKind::Write && self.len() < MOST_FOR_EQUAL_STORES;
        for list in [&mut self.exclusive, &mut self.atomics, &mut self.reads] {
            list.retain(|old| match access.order(*old) {
                Order::Unordered | Order::Fenced => true,
                _ => keeps_past && !is_own(*old),
            });
        }
        record
    }

    /// Replaces the records that pass `is_past` with one write, if there is a write among them.
    /// Accesses before a group's last barrier, or its end, can race only with other groups, and any
    /// such race is also a race with that write.
    pub fn fold(&mut self, is_past: impl Fn(Record) -> bool) {
        let past_write =
            self.exclusive.iter().find(|old| !old.kind().is_atomic() && is_past(**old));
        if let Some(&write) = past_write
            && self.records().any(|old| old != write && is_past(old))
        {
            for list in [&mut self.exclusive, &mut self.atomics, &mut self.reads] {
                list.retain(|old| !is_past(*old));
            }
            self.exclusive.push(write.with_kind(AccessKind::Rewrite));
        }
    }

    /// Whether every work-item of the accessing group could now read the granule without a race.
    pub fn allows_any_read(&self, access: &NewAccess) -> bool {
        let mut others = self.exclusive.iter().chain(&self.atomics);
        access.pruning != Pruning::None && others.all(|&old| access.order(old) == Order::Barrier)
    }
}

pub(crate) fn is_same_class(a: Record, b: Record) -> bool {
    (a.kind(), a.scope()) == (b.kind(), b.scope())
}

/// Adds a record to a list, keeping at most two records of its kind and scope.
fn prune_into(list: &mut Records, record: Record, access: &NewAccess) {
    let is_subsumed = |old: Record| match access.order(old) {
        Order::Own | Order::Barrier => is_same_class(old, record),
        _ => false,
    };
    list.retain(|old| !is_subsumed(*old));
    let mut alike = (0..list.len()).filter(|&index| is_same_class(list[index], record));
    let group = |index: usize| access.who(list[index]).group;
    match (alike.next(), alike.next()) {
        (Some(only), None)
            if access.pruning == Pruning::Sequential
                && record.kind() != AccessKind::Write
                && group(only) == access.clock.timeline.group => {}
        (_, None) => list.push(record),
        (Some(a), Some(b))
            if access.scope_of(list[a], record) < access.scope_of(list[a], list[b]) =>
        {
            list[b] = record
        }
        _ => {}
    }
}

/// Adds a record to an unpruned list. Each time the list doubles, only each work-item's latest
/// record of each kind and scope is kept.
fn append(list: &mut Records, record: Record, access: &NewAccess) {
    let key = |old: Record| (access.who(old), old.kind() as u8, old.scope());
    if list.last().is_some_and(|&last| key(last) == key(record)) {
        list.pop();
    }
    if list.len() == list.capacity() && list.len() >= 16 {
        list.sort_by_cached_key(|&old| (key(old), !old.epoch()));
        list.dedup_by_key(|old| key(*old));
        list.reserve(list.len());
    }
    list.push(record);
}
