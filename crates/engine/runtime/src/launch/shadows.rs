//! The race shadows of global memory: assigns them to allocations, and reads footprints from them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use clscope_analysis::Kernel;
use clscope_base::{Allocation, Error, NdRange, Region, WorkItem};
use clscope_findings::{Footprint, ObjectInfo};
use clscope_instrument::Tables;
use clscope_ir::Loc;
use clscope_plan::Plan;
use clscope_race::{CompactFormat, Epochs, Overflow, Shadow, ShadowContext, ShadowPool};
use parking_lot::Mutex;

/// The race shadows and counters that a device keeps from launch to launch.
#[derive(Default)]
pub struct ShadowCache {
    pool: ShadowPool,
    next_epoch: u32,
    next_compact_record: u64,
}

pub(crate) struct GlobalShadows {
    pool: Mutex<ShadowPool>,
    /// The allocations that have a shadow, by the address of their `Allocation`.
    tracked: Mutex<BTreeMap<usize, TrackedAllocation>>,
    overflow: Overflow,
    pub compact_format: Option<CompactFormat>,
}

struct TrackedAllocation {
    allocation: Arc<Allocation>,
    info: ObjectInfo,
    cells: Arc<Shadow>,
    shift: u32,
    /// The smallest range of the allocation that contains all its bound regions.
    bound: Range<u64>,
}

impl ShadowCache {
    /// The next launch's first epoch. That is never 0, which fresh cells hold.
    pub(crate) fn first_epoch(&mut self) -> u32 {
        if self.next_epoch > Epochs::LATEST_FIRST {
            *self = ShadowCache::default();
        }
        self.next_epoch.max(1)
    }

    /// Lends the pool of shadows to a launch, until [`GlobalShadows::finish`] returns it.
    pub(crate) fn lend(
        &mut self,
        plan: &Plan,
        tables: &Tables,
        range: &NdRange,
        epochs: &Epochs,
    ) -> GlobalShadows {
        let site = |loc| tables.sites.iter().position(|it| it == loc).map(|site| site as u16);
        let compact_format = (plan.compact_sites != [[], []]).then(|| {
            let sites = plan.compact_sites.each_ref().map(|locs| locs.iter().map(site).collect());
            CompactFormat::new(
                self.next_compact_record,
                sites,
                [range.groups(), range.group_items()],
                epochs,
            )
        });
        if compact_format.as_ref().is_some_and(|it| it.first() < self.next_compact_record) {
            self.pool.drop_compact_shadows();
        }
        let pool = Mutex::new(std::mem::take(&mut self.pool));
        GlobalShadows {
            pool,
            tracked: Mutex::default(),
            overflow: Overflow::new(range.groups()),
            compact_format,
        }
    }
}

impl GlobalShadows {
    /// A region's shadow, and log2 of its granule. Regions of one allocation share a shadow, and so
    /// use the granule of the first that asked.
    pub fn cells_for(
        &self,
        info: &ObjectInfo,
        region: &Region,
        shift: u32,
        is_compact: bool,
    ) -> Result<(Arc<Shadow>, u32), Error> {
        let (mut tracked, allocation) = (self.tracked.lock(), &region.allocation);
        let identity = Arc::as_ptr(allocation).addr();
        let bound = region.offset..region.offset + region.bytes;
        if let Some(known) = tracked.get_mut(&identity) {
            known.bound = known.bound.start.min(bound.start)..known.bound.end.max(bound.end);
            return Ok((known.cells.clone(), known.shift));
        }
        let cells = self.pool.lock().take(allocation.bytes().div_ceil(1 << shift), is_compact);
        let cells = Arc::new(cells.ok_or(Error::OutOfMemory)?);
        tracked.insert(
            identity,
            TrackedAllocation {
                allocation: allocation.clone(),
                info: info.clone(),
                cells: cells.clone(),
                shift,
                bound,
            },
        );
        Ok((cells, shift))
    }

    pub fn shadow_context<'a>(&'a self, epochs: &'a Epochs) -> ShadowContext<'a> {
        ShadowContext {
            epochs,
            overflow: &self.overflow,
            compact_format: self.compact_format.as_ref(),
        }
    }

    /// The bytes that a finished launch has touched. `sites` maps the records' sites to locations.
    pub fn footprints(
        &self,
        kernel: &Arc<Kernel>,
        range: NdRange,
        epochs: &Epochs,
        sites: &[Loc],
    ) -> Vec<Footprint> {
        let trace =
            |TrackedAllocation { allocation, info, cells, shift, bound }: &TrackedAllocation| {
                let (allocation, info) = (allocation.clone(), info.clone());
                let mut footprint =
                    Footprint::new(allocation, kernel.clone(), range, info, 1 << shift);
                for index in
                    cells.touched.take(bound.start >> shift..bound.end.div_ceil(1 << shift))
                {
                    if let Some(record) = cells.strongest(index, self.shadow_context(epochs)) {
                        let who =
                            WorkItem { group: epochs.group(record.epoch()), item: record.item() };
                        footprint.add(index, record.kind(), sites[usize::from(record.site())], who);
                    }
                }
                footprint
            };
        self.tracked.lock().values().map(trace).filter(|it| !it.touches.is_empty()).collect()
    }

    pub fn finish(self, shadows: &mut ShadowCache, epochs: &Epochs) {
        let tracked = self.tracked.into_inner();
        if let Some(compact_format) = self.compact_format {
            let promoted = tracked.values().map(|it| it.cells.promoted()).max();
            shadows.next_compact_record = compact_format.first_promoted() + promoted.unwrap_or(0);
        }
        (shadows.pool, shadows.next_epoch) = (self.pool.into_inner(), epochs.end());
        shadows.pool.put(tracked.into_values().filter_map(|it| Arc::into_inner(it.cells)));
    }
}
