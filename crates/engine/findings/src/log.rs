//! Counts a launch's bugs. One bug is one finding, however many work-items hit it.

use std::collections::BTreeMap;

use clscope_analysis::Point;
use clscope_base::{ObjectId, WorkItem};
use clscope_ir::{Loc, Value};
use clscope_report::{Finding, Kind, Severity, Site};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::bug::{Bug, Cause, Grouping, Occurrence};
use crate::names::{Names, ObjectInfo};

/// The most sites that a finding shows when it stands for every use of an object.
const MOST_USES_SHOWN: usize = 4;
/// The most sites that a finding shows when it stands for all the races of one cause.
const MOST_RACING_SITES: usize = 12;

/// The first occurrence of a bug at one program point on one thread, with the number of
/// occurrences.
struct LogEntry {
    bug: Box<dyn Bug>,
    object: ObjectId,
    loc: Loc,
    callers: Vec<Loc>,
    point: Point,
    who: WorkItem,
    count: u64,
}

#[derive(Default)]
pub struct Log {
    log_entries: Mutex<Vec<LogEntry>>,
    /// The reads that already have a finding, such as a race, with their objects. That finding
    /// explains any undefined value that the read returned.
    explained: Mutex<FxHashSet<(ObjectId, Value)>>,
    /// Objects that have undefined bytes which no such finding accounts for.
    unexplained: Mutex<FxHashSet<ObjectId>>,
}

/// One thread's counts of repeated bugs, kept apart from the log so that a repeat takes no lock.
#[derive(Default)]
pub struct RepeatCounts {
    repeats: FxHashMap<Key, Repeats>,
}

type Key = (Kind, Severity, ObjectId, Point, Grouping);

#[derive(Clone, Copy)]
pub struct Repeats {
    /// The index of the bug's entry in the log.
    pub log_entry: usize,
    pub count: u64,
    logged: u64,
}

impl RepeatCounts {
    pub fn add(
        &mut self,
        log: &Log,
        bug: impl Bug,
        object: ObjectId,
        (loc, point): (Loc, Point),
        who: WorkItem,
        callers: impl FnOnce() -> Vec<Loc>,
    ) -> Repeats {
        let key = (bug.kind(), bug.severity(), object, point, bug.grouping());
        *self.repeats.entry(key).and_modify(|repeats| repeats.count += 1).or_insert_with(|| {
            let mut log_entries = log.log_entries.lock();
            log_entries.push(LogEntry {
                bug: Box::new(bug),
                object,
                loc,
                callers: callers(),
                point,
                who,
                count: 1,
            });
            Repeats { log_entry: log_entries.len() - 1, count: 1, logged: 1 }
        })
    }

    pub fn flush(&mut self, log: &Log) {
        for repeats in self.repeats.values_mut() {
            log.count(repeats.log_entry, repeats.count - repeats.logged);
            repeats.logged = repeats.count;
        }
    }
}

impl Log {
    pub fn count(&self, log_entry: usize, more: u64) {
        if more != 0 {
            self.log_entries.lock()[log_entry].count += more;
        }
    }

    pub fn log_entries(&self) -> usize {
        self.log_entries.lock().len()
    }

    /// Hides the `uninitialized` findings that follow from an instruction's read of an object.
    pub fn explain_undefined(&self, object: ObjectId, inst: Value) {
        self.explained.lock().insert((object, inst));
    }

    /// Keeps all uses of an object's undefined bits in the findings, whatever has been explained.
    pub fn leave_unexplained(&self, object: ObjectId) {
        self.unexplained.lock().insert(object);
    }

    /// Merges the entries into findings, as each bug's [`Grouping`] says. The entry of the
    /// lowest-numbered group supplies a finding's wording.
    pub fn findings(
        &self,
        names: Names,
        launch: u64,
        info: impl Fn(ObjectId) -> ObjectInfo,
    ) -> Vec<Finding> {
        let (log_entries, explained) = (self.log_entries.lock(), self.explained.lock());
        let (unexplained, mut slices) = (self.unexplained.lock(), FxHashMap::default());
        let mut is_explained = |it: &LogEntry| {
            let slice = || {
                let own = info(it.object);
                let is_own = |&object: &ObjectId| object == it.object || info(object).aliases(&own);
                let sources = explained.iter().filter(|it| is_own(&it.0)).map(|it| it.1);
                (!unexplained.iter().any(is_own)).then(|| names.kernel.slice(sources))
            };
            it.bug.kind() == Kind::Uninitialized && !explained.is_empty() && {
                let slice = slices.entry(it.object).or_insert_with(slice).as_ref();
                slice.is_some_and(|slice| slice.reaches(&names.kernel.function, it.point))
            }
        };
        let mut ordered: Vec<&LogEntry> =
            log_entries.iter().filter(|it| !is_explained(it)).collect();
        ordered.sort_by_key(|it| match it.bug.grouping() {
            Grouping::Pair { is_equal_store, cause, .. } => {
                let is_shared = matches!(cause, Cause::Barrier(_) | Cause::Lockstep);
                (
                    is_shared,
                    is_equal_store,
                    is_shared && it.bug.severity() == Severity::Warning,
                    Some(cause),
                    it.who.group,
                )
            }
            Grouping::Line | Grouping::Object | Grouping::Launch => {
                (false, false, false, None, it.who.group)
            }
        });
        let mut racing = FxHashSet::default();
        let (mut findings, mut known) = (Vec::<Finding>::new(), BTreeMap::new());
        for &LogEntry { ref bug, object, loc, ref callers, who, count, .. } in ordered {
            let (own, grouping) = (info(object), bug.grouping());
            let shows_uses = grouping == Grouping::Object && names.name(&own).is_some();
            let locs = match grouping {
                Grouping::Pair { other, .. } => vec![loc, other],
                Grouping::Object if shows_uses => Vec::new(),
                Grouping::Line | Grouping::Object => vec![loc],
                Grouping::Launch => Vec::new(),
            };
            let mut lines: Vec<_> = locs.into_iter().map(|loc| names.line(loc)).collect();
            lines.sort();
            let mut key = (bug.kind(), bug.severity(), names.identity(&own), lines.clone());
            let mut shows_pairs = false;
            if let Grouping::Pair { is_equal_store, cause, .. } = grouping
                && !known.contains_key(&key)
            {
                let mut places = lines.into_iter().map(|line| (object, line));
                if is_equal_store && places.any(|place| racing.contains(&place)) {
                    continue;
                } else if !is_equal_store
                    && cause != Cause::Lockstep
                    && bug.severity() == Severity::Error
                {
                    racing.extend(places);
                }
                match cause {
                    Cause::TwoGroups | Cause::NoBarrier => {}
                    Cause::Barrier(barrier) => {
                        (key.3, shows_pairs) = (vec![names.line(barrier)], true)
                    }
                    Cause::Lockstep => (key.3, shows_pairs) = (Vec::new(), true),
                }
                // One change mends both the errors and the warnings of one barrier.
                let error = (key.0, Severity::Error, key.2.clone(), key.3.clone());
                if shows_pairs && known.contains_key(&error) {
                    key = error;
                }
            }
            let occurrence = Occurrence { names, object: &own, others: &info, loc, callers, who };
            let index = *known.entry(key).or_insert_with(|| {
                findings.push(occurrence.finding(&**bug, launch));
                findings.len() - 1
            });
            findings[index].count += count;
            if shows_uses {
                let site = Names { callers, ..names }.site(loc, who, "also used by");
                add_site(&mut findings[index], site, MOST_USES_SHOWN);
            } else if shows_pairs {
                for site in occurrence.finding(&**bug, launch).sites.into_iter().take(2) {
                    add_site(&mut findings[index], site, MOST_RACING_SITES);
                }
            }
        }
        findings
    }
}

/// Shows one more line that uses the finding's object.
fn add_site(finding: &mut Finding, site: Site, most: usize) {
    let is_shown = |shown: &Site| {
        shown.work_item.is_some() && (&shown.file, shown.line) == (&site.file, site.line)
    };
    if finding.sites.len() < most && !finding.sites.iter().any(is_shown) {
        finding.sites.push(site);
    }
}
