//! The definedness shadows that allocations are given in the middle of a launch.
//!
//! A wholly defined allocation has none until a copy brings undefined bits into it. Every thread
//! then needs that shadow, for each object that is bound to the allocation.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use clscope_base::{Allocation, Block, Region};
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct AddedShadows {
    all: Mutex<Vec<(Arc<Allocation>, Arc<Block>)>>,
    count: AtomicUsize,
}

impl AddedShadows {
    pub fn add(&self, allocation: &Arc<Allocation>, shadow: Arc<Block>) {
        let mut all = self.all.lock();
        all.push((allocation.clone(), shadow));
        self.count.store(all.len(), Release);
    }

    pub fn count(&self) -> usize {
        self.count.load(Acquire)
    }

    /// The address of a region's added shadow, or 0 if it has none.
    pub fn address(&self, region: &Region) -> u64 {
        let all = self.all.lock();
        let found = all.iter().find(|(allocation, _)| Arc::ptr_eq(allocation, &region.allocation));
        found.map_or(0, |(_, shadow)| shadow.address() + region.offset)
    }
}
