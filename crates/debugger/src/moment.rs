//! Points in the time of a launch.

use clscope_engine::debug::WorkItem;
use clscope_report::debug::Bookmark;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub stretch: u32,
    pub tick: u64,
}

/// A probe that a work-item has come to.
#[derive(Clone, Copy)]
pub struct Point {
    pub moment: Moment,
    pub probe: u32,
    pub who: WorkItem,
}

impl Moment {
    pub fn bookmark(self, WorkItem { group, item }: WorkItem, is_store: bool) -> Bookmark {
        Bookmark { group, item, stretch: self.stretch, tick: self.tick, is_store }
    }
}
