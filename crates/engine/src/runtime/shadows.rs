//! The race cells of global memory: which allocation has which, and what they show afterwards.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Run;
use crate::findings::Subject;
use crate::launch::WorkItem;
use crate::race::{CellPool, Cells, Eras, Overflow};
use crate::{Allocation, Error, Footprint, Region};

/// What a device keeps from launch to launch.
#[derive(Default)]
pub(crate) struct Shadows {
    pub(super) pool: CellPool,
    pub(super) next_era: u32,
}

pub(super) struct Watcher {
    pool: Mutex<CellPool>,
    /// By the allocation's identity.
    watched: Mutex<BTreeMap<usize, Watched>>,
    pub overflow: Overflow,
}

struct Watched {
    allocation: Arc<Allocation>,
    subject: Subject,
    cells: Arc<Cells>,
    shift: u32,
    /// From the first byte of its regions to the last.
    bound: Range<u64>,
}

impl Shadows {
    /// Fresh cells hold era 0, so that is never used.
    pub(super) fn first_era(&mut self) -> u32 {
        if self.next_era > Eras::LATEST_FIRST {
            *self = Shadows::default();
        }
        self.next_era.max(1)
    }
}

impl Watcher {
    pub fn new(pool: CellPool) -> Watcher {
        Watcher { pool: Mutex::new(pool), watched: Mutex::default(), overflow: Overflow::default() }
    }

    /// Regions of one allocation share their cells, and so the shift of whichever came first.
    pub fn cells_for(
        &self,
        subject: &Subject,
        region: &Region,
        shift: u32,
    ) -> Result<(Arc<Cells>, u32), Error> {
        let (mut watched, allocation) = (self.watched.lock(), &region.allocation);
        let identity = Arc::as_ptr(allocation).addr();
        let bound = region.offset..region.offset + region.bytes;
        if let Some(known) = watched.get_mut(&identity) {
            known.bound = known.bound.start.min(bound.start)..known.bound.end.max(bound.end);
            return Ok((known.cells.clone(), known.shift));
        }
        let cells = self.pool.lock().take(allocation.bytes().div_ceil(1 << shift));
        let cells = Arc::new(cells.ok_or(Error::OutOfMemory)?);
        watched.insert(
            identity,
            Watched {
                allocation: allocation.clone(),
                subject: subject.clone(),
                cells: cells.clone(),
                shift,
                bound,
            },
        );
        Ok((cells, shift))
    }

    pub fn finish(self) -> CellPool {
        let cells =
            self.watched.into_inner().into_values().filter_map(|it| Arc::into_inner(it.cells));
        let mut pool = self.pool.into_inner();
        pool.put(cells);
        pool
    }
}

impl Run<'_> {
    pub(super) fn footprints(&self) -> Vec<Footprint> {
        let trace = |Watched { allocation, subject, cells, shift, bound }: &Watched| {
            let (kernel, range) = (self.kernel.clone(), self.launch.range);
            let mut footprint =
                Footprint::new(allocation.clone(), kernel, range, subject.clone(), 1 << shift);
            for index in bound.start >> shift..bound.end.div_ceil(1 << shift) {
                if let Some(record) =
                    cells.strongest(index, self.eras.first, &self.watcher.overflow)
                {
                    let who =
                        WorkItem { group: self.eras.group(record.era()), item: record.item() };
                    footprint.add(
                        index,
                        record.kind(),
                        self.variant.tables.sites[usize::from(record.site())],
                        who,
                    );
                }
            }
            footprint
        };
        self.watcher
            .watched
            .lock()
            .values()
            .map(trace)
            .filter(|it| !it.touches.is_empty())
            .collect()
    }
}
