//! Where histories are kept: a record for each granule, a second one in pages that are seldom
//! touched, and any more in a table on the side.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use clscope_base::Block;

use crate::history::History;
use crate::{AccessKind, Conflict, Overflow, Record, Visit};

pub struct Cells {
    first: Block,
    second: Block,
}

impl Cells {
    pub fn new(count: u64) -> Option<Cells> {
        let bytes = count.checked_mul(8)?;
        Some(Cells { first: Block::new(bytes)?, second: Block::sparse(bytes)? })
    }

    pub fn count(&self) -> u64 {
        self.first.bytes() / 8
    }

    pub fn clear(&self) {
        self.first.fill(0, self.first.bytes(), 0);
    }

    pub fn address(&self, index: u64) -> u64 {
        self.first.address() + index * 8
    }

    /// Checks an access against a granule's history and adds it. `act` runs while no other thread
    /// can do so, and says whether the access is a store that leaves the value as it was.
    pub fn visit(
        &self,
        index: u64,
        overflow: &Overflow,
        visit: Visit,
        act: impl FnOnce() -> bool,
    ) -> Option<Conflict> {
        visit_cell([self.first.word(index), self.second.word(index)], overflow, visit, act)
    }

    /// Only a hint, while other threads run.
    pub(crate) fn has_overflowed(&self, index: u64) -> bool {
        let has_more =
            |block: &Block| block.word(index).load(Ordering::Relaxed) & Record::MORE != 0;
        has_more(&self.first) && has_more(&self.second)
    }

    /// Shortens a history that the visiting group, which has finished, has added to.
    pub(crate) fn retire(&self, index: u64, overflow: &Overflow, visit: &Visit) {
        let (cell, second) = (self.first.word(index), self.second.word(index));
        let mut history = unpack(lock(cell, true), second, overflow);
        history.fold(|old| {
            visit.clock.timeline.who(old, visit.memory).group == visit.clock.timeline.group
        });
        cell.store(pack(history, visit, second, overflow), Ordering::Release);
    }

    pub fn are_older(&self, mut indices: Range<u64>, epoch: u32) -> bool {
        indices.all(|index| Record(self.first.word(index).load(Ordering::Relaxed)).epoch() < epoch)
    }

    /// No other thread may be using this cell.
    pub fn set(&self, index: u64, [first, second]: [u64; 2]) {
        self.first.word(index).store(first, Ordering::Relaxed);
        if first & Record::MORE != 0 {
            self.second.word(index).store(second, Ordering::Relaxed);
        }
    }

    /// Forgets a granule's only record, if it passes the test. No other thread may use the cells.
    pub fn forget(&self, index: u64, test: impl Fn(Record) -> bool) {
        let cell = self.first.word(index);
        let first = cell.load(Ordering::Relaxed);
        if first & Record::MORE == 0 && test(Record(first)) {
            cell.store(0, Ordering::Relaxed);
        }
    }

    /// The strongest access to a granule since `epoch`, once the launch is over.
    #[inline]
    pub fn strongest(&self, index: u64, epoch: u32, overflow: &Overflow) -> Option<Record> {
        let first = self.first.word(index).load(Ordering::Relaxed);
        if Record(first).epoch() < epoch {
            None
        } else if first & Record::MORE == 0 {
            Some(Record(first))
        } else {
            self.strongest_of_several(index, first, overflow)
        }
    }

    #[inline(never)]
    fn strongest_of_several(&self, index: u64, first: u64, overflow: &Overflow) -> Option<Record> {
        let history = unpack(first, self.second.word(index), overflow);
        history.records().max_by_key(|record| (record.kind().writes(), !record.kind().is_atomic()))
    }
}

pub(crate) fn visit_cell(
    [cell, second]: [&AtomicU64; 2],
    overflow: &Overflow,
    mut visit: Visit,
    act: impl FnOnce() -> bool,
) -> Option<Conflict> {
    let first = lock(cell, visit.memory.spans_groups());
    visit.keeps_value = act();
    if Record(first).epoch() < visit.clock.timeline.stale_before(visit.memory) {
        cell.store(visit.record.0, Ordering::Release);
        return None;
    }
    let mut history = unpack(first, second, overflow);
    let conflict = history.conflict(&visit);
    history.add(&visit);
    cell.store(pack(history, &visit, second, overflow), Ordering::Release);
    conflict
}

fn lock(cell: &AtomicU64, is_shared: bool) -> u64 {
    if !is_shared {
        return cell.load(Ordering::Relaxed);
    }
    loop {
        match cell.swap(Record::LOCKED, Ordering::Acquire) {
            Record::LOCKED => std::thread::yield_now(),
            first => return first,
        }
    }
}

fn unpack(first: u64, second: &AtomicU64, overflow: &Overflow) -> History {
    let second = (first & Record::MORE != 0).then(|| Record(second.load(Ordering::Relaxed)));
    if let Some(place) = second.filter(|second| second.0 & Record::MORE != 0) {
        return overflow.take(place);
    }
    let mut history = History::default();
    for record in [Record(first).plain()].into_iter().chain(second) {
        history.list_for(record).push(record);
    }
    history
}

/// Returns the first record. Generated code skips a read if that is a read of the same epoch, so it
/// may look like one only if no other read could race with the rest.
fn pack(history: History, visit: &Visit, second: &AtomicU64, overflow: &Overflow) -> u64 {
    let mut records = history.records();
    let (Some(mut first), other) = (records.next(), records.next()) else { return 0 };
    drop(records);
    let Some(mut other) = other else { return first.0 };
    let hides_reads = first.kind() == AccessKind::Read && !history.welcomes_reads(visit);
    if history.len() > 2 {
        first = if hides_reads { first.with_kind(AccessKind::Rewrite) } else { first };
        other = overflow.put(history, visit.clock.timeline.group);
    } else if let Some(summary) = history.summary(visit) {
        first = first.with_summary(summary);
    } else if hides_reads {
        std::mem::swap(&mut first, &mut other);
    }
    second.store(other.0, Ordering::Relaxed);
    first.0 | Record::MORE
}
