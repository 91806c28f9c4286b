//! The plan of one launch. Equal plans share code.

use clscope_analysis::Kernel;
use clscope_base::{NdRange, ObjectId};
use clscope_ir::Loc;
use clscope_race::{Memory, Pruning, compact};

use crate::objects::ObjectPlan;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Plan {
    pub(crate) objects: Vec<ObjectPlan>,
    pub clusters: Vec<ClusterPlan>,
    /// The granule of objects that are found through pointers as the kernel runs.
    pub found_granule: Option<u8>,
    /// The places that read, and that write, objects with compact records.
    pub compact_sites: [Vec<Loc>; 2],
    /// Releases and acquires are followed.
    pub synchronises: bool,
    /// The objects whose undefined values the user may have suppressed, in order.
    pub(crate) suppressed: Vec<ObjectId>,
    pub fast_paths: bool,
    /// For a kernel that works in groups, whose indices then have known bounds.
    pub group_size: Option<[u64; 3]>,
    /// A group is one row of work-items.
    pub has_flat_groups: bool,
    pub profiles: bool,
    /// Nothing counts or watches the steps of single work-items, so they may run in packs.
    pub may_pack: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ClusterPlan {
    /// Its accesses are checked for races.
    pub is_tracked: bool,
    /// The kernel may read its memory, under any name.
    pub is_read: bool,
}

impl Plan {
    /// Whether the user is sure to see the uses of this object's undefined values.
    pub fn shows_undefined(&self, id: ObjectId) -> bool {
        self.suppressed.binary_search(&id).is_err()
    }

    pub fn site_bits(&self) -> u32 {
        compact::site_bits(&self.compact_sites)
    }

    /// In one group.
    pub fn most_items(&self) -> u64 {
        self.group_size.map_or(NdRange::MAX_GROUP_SIZE, |size| size.iter().product())
    }

    pub fn object(&self, id: ObjectId) -> ObjectPlan {
        self.objects[id.as_u32() as usize]
    }

    pub fn pruning(&self, kernel: &Kernel, memory: Memory) -> Pruning {
        if self.synchronises || kernel.sync.sub_group_barriers || !self.fast_paths {
            Pruning::None
        } else if kernel.sync.sequential[memory] {
            Pruning::Sequential
        } else {
            Pruning::Interleaved
        }
    }
}
