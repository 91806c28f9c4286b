//! Storage for the histories that have more records than the two that fit in a cell.

use parking_lot::Mutex;

use crate::history::History;
use crate::record::Record;

/// This many consecutive groups share a table, since different threads usually run groups that are
/// at least this far apart.
const NEIGHBOURING_GROUPS: u32 = 64;
/// A prime, since the distances between the threads' groups are often powers of two.
const MOST_TABLES: u64 = 61;

/// The histories are sharded over several tables, so that threads seldom contend for a lock.
pub struct Overflow {
    tables: Box<[Mutex<Table>]>,
}

#[derive(Default)]
#[repr(align(128))]
struct Table {
    histories: Vec<History>,
    free: Vec<u32>,
}

impl Overflow {
    /// Makes the tables for memory that `groups` groups share.
    pub fn new(groups: u64) -> Overflow {
        let tables = groups.div_ceil(NEIGHBOURING_GROUPS.into()).clamp(1, MOST_TABLES);
        Overflow { tables: (0..tables).map(|_| Mutex::default()).collect() }
    }

    /// Stores a history and returns the cell's new second record, whose site field names the table
    /// and whose epoch field is the index in that table.
    pub(crate) fn put(&self, history: History, group: u32) -> Record {
        let table = (group / NEIGHBOURING_GROUPS) as usize % self.tables.len();
        let Table { histories, free } = &mut *self.tables[table].lock();
        let index = free.pop().unwrap_or_else(|| {
            histories.push(History::default());
            histories.len() as u32 - 1
        });
        histories[index as usize] = history;
        Record(u64::from(index) << Record::EPOCH | Record::MORE | table as u64)
    }

    pub(crate) fn take(&self, place: Record) -> History {
        let Table { histories, free } = &mut *self.tables[usize::from(place.site())].lock();
        free.push(place.epoch());
        std::mem::take(&mut histories[place.epoch() as usize])
    }

    /// Drops every history. Every cell that refers to one must be stale.
    pub fn clear(&mut self) {
        for Table { histories, free } in self.tables.iter_mut().map(Mutex::get_mut) {
            histories.clear();
            free.clear();
        }
    }
}
