//! The plan of one launch. Equal plans share code.

use clscope_analysis::{Kernel, Role};
use clscope_base::{Binding, Launch, NdRange, ObjectId, Settings};
use clscope_ir::Loc;
use clscope_race::{Memory, Pruning, compact};

use crate::objects::ObjectPlan;
use crate::races::{ClusterPlan, Planner};

/// Beyond these, packs would take too long to compile, or too much memory for their frames.
const MOST_PACKED_VALUES: usize = 50_000;
const MOST_PACKED_PRIVATE_BYTES: u64 = 16 << 10;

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
    suppressed: Vec<ObjectId>,
    pub fast_paths: bool,
    /// For a kernel that works in groups, whose indices then have known bounds.
    pub group_size: Option<[u64; 3]>,
    /// A group is one row of work-items.
    pub has_flat_groups: bool,
    pub profiles: bool,
    /// Nothing counts or watches the steps of single work-items, so they may run in packs.
    pub may_pack: bool,
}

impl Plan {
    pub fn new(
        kernel: &Kernel,
        launch: &Launch,
        bindings: &[Binding],
        settings: &Settings,
        suppressed: Vec<ObjectId>,
    ) -> Plan {
        let objects = kernel.objects.all.keys();
        let mut plan = Plan {
            objects: objects.map(|id| ObjectPlan::new(kernel, id, bindings, settings)).collect(),
            clusters: Vec::new(),
            found_granule: None,
            compact_sites: Default::default(),
            synchronises: false,
            suppressed,
            fast_paths: !settings.unoptimised,
            group_size: (kernel.sync.suspends && launch.range.is_uniform())
                .then_some(launch.range.local),
            has_flat_groups: launch.range.local[1..] == [1, 1],
            profiles: settings.profile,
            may_pack: kernel.role == Role::Checked
                && kernel.sync.spin_loops.is_empty()
                && kernel.function.values.len() <= MOST_PACKED_VALUES
                && kernel.objects.private_bytes <= MOST_PACKED_PRIVATE_BYTES
                && !settings.profile
                && !settings.unoptimised,
        };
        Planner { kernel, launch, bindings, settings }.plan_races(&mut plan);
        plan
    }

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
