//! Summaries of histories, by which generated code skips the accesses that would add nothing.

use crate::history::{History, NewAccess, Pruning, Records, is_same_class};
use crate::model::Scope;
use crate::record::{AccessKind, Record};

impl History {
    /// The kind and scope bits that summarise a history. Generated code sees them in the cell's first
    /// record, and skips the further accesses that they subsume.
    pub fn summary(&self, access: &NewAccess) -> Option<u64> {
        (access.pruning != Pruning::None).then_some(())?;
        let [stores, atomics, reads] =
            [&self.exclusive, &self.atomics, &self.reads].map(|list| subsumed_scope(list, access));
        let is_only = |list: &Records| list.len() == self.len();
        let is_write = || self.exclusive[0].kind() == AccessKind::Write && !access.strict;
        let widest = if access.memory.spans_groups() { Scope::Device } else { Scope::Group };
        Some(match (stores, atomics, reads) {
            (_, _, Some(Scope::Device)) if is_only(&self.reads) => AccessKind::WideRead.bits(),
            (_, _, Some(Scope::Group)) if self.allows_any_read(access) => {
                AccessKind::SharedRead.bits()
            }
            (_, _, Some(Scope::SubGroup)) if self.allows_any_read(access) => Record::SUB_GROUP_READ,
            (_, Some(scope), _) if scope == widest && is_only(&self.atomics) => {
                AccessKind::WideAtomic.bits()
            }
            (_, Some(atomics), Some(reads)) if self.exclusive.is_empty() => {
                match atomics.max(reads) {
                    Scope::Device => Record::WIDE_MIX,
                    Scope::Group => Record::SHARED_MIX,
                    Scope::SubGroup | Scope::Item => return None,
                }
            }
            (Some(Scope::Device), ..) if is_only(&self.exclusive) && is_write() => {
                Record::WIDE_STORE
            }
            (Some(Scope::Group), ..) if is_only(&self.exclusive) && is_write() => {
                Record::SHARED_STORE
            }
            _ => return None,
        })
    }
}

/// If a list has two records of one class, the work-items whose further accesses of that class they
/// subsume. Any scope but the device holds only for the current epoch.
fn subsumed_scope(list: &Records, access: &NewAccess) -> Option<Scope> {
    let &[a, b] = &list[..] else { return None };
    (is_same_class(a, b) && a.scope() == Scope::Device).then_some(())?;
    match access.scope_of(a, b) {
        Scope::Device => Some(Scope::Device),
        _ if [a.epoch(), b.epoch()] != [access.record.epoch(); 2] => None,
        Scope::SubGroup if access.pruning == Pruning::Interleaved => Some(Scope::SubGroup),
        _ => Some(Scope::Group),
    }
}
