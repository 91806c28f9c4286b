//! Decides, from what a launch binds, which shadows the code needs. Equal plans share code.

use std::sync::Arc;

use clscope_builtins::image::{ImageLayout, PlainFormat};
use clscope_ir::{Loc, Space};
use clscope_passes::Root;

use super::affine::Prover;
use super::sharing::Usage;
use super::{Kernel, ObjectId, Role};
use crate::memory::Block;
use crate::race::{Memory, Pruning, Tickets, tickets};
use crate::{Launch, NdRange, Region, Settings};

/// In a hierarchical kernel, DPC++ has every work-item build this one local variable alike.
const SYCL_FUNCTION_OBJECT: &str = "__SYCLKernel";

/// To check fewer work-items than this takes less time than the thorough proof.
const WORTH_PROVING: u64 = 2048;
/// Below this many granules, full cells take little room, and are quicker.
const MOST_FULL_CELLS: u64 = 4 << 20;
const CACHED_BYTES: u64 = 2 << 20;

/// What one launch gives for one of the kernel's objects.
#[derive(Clone, Default)]
pub(crate) struct Binding {
    /// Global or constant memory, unless the pointer is null or stray.
    pub region: Option<Region>,
    /// How far into the object the pointer starts; for a stray pointer, its address.
    pub start: u64,
    pub bytes: u64,
    pub image: Option<ImageLayout>,
    /// The allocation's shadow, unless all of it is defined.
    pub definedness: Option<Arc<Block>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct ObjectPlan {
    /// Some of it may be undefined when the launch starts.
    pub undefined: bool,
    /// It has a race cell for each this many bytes.
    pub granule: Option<u8>,
    /// Tickets stand in for most of those cells.
    pub has_tickets: bool,
    /// The pointer doesn't start at the object's start.
    pub interior: bool,
    /// Its base has at least this alignment.
    pub align: u32,
    /// Its flags forbid reads, or writes.
    pub write_only: bool,
    pub read_only: bool,
    /// A write against its flags is dropped, since the memory is the program's own.
    pub drops_writes: bool,
    /// It is gathered from, and too large for the nearer caches.
    pub prefetches: bool,
    /// For an image that has fast paths.
    pub image: Option<PlainFormat>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct ClusterPlan {
    /// Its accesses are checked for races.
    pub is_tracked: bool,
    /// The kernel may read its memory, under any name.
    pub is_read: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Plan {
    objects: Vec<ObjectPlan>,
    pub clusters: Vec<ClusterPlan>,
    /// The granule of objects that are found through pointers as the kernel runs.
    pub found_granule: Option<u8>,
    /// The places that read, and that write, objects with tickets.
    pub ticket_sites: [Vec<Loc>; 2],
    /// Releases and acquires are followed.
    pub synchronises: bool,
    pub fast_paths: bool,
    /// For a kernel that works in groups, whose indices then have known bounds.
    pub group_size: Option<[u64; 3]>,
    /// A group is one row of work-items.
    pub has_flat_groups: bool,
    pub profiles: bool,
    /// Nothing counts or watches the steps of single work-items, so they may run in packs.
    pub may_pack: bool,
}

impl ObjectPlan {
    /// For each granule.
    pub fn cell_bytes(self) -> u64 {
        if self.has_tickets { 4 } else { 8 }
    }
}

impl Binding {
    /// Where the pointer starts, in its allocation.
    pub fn position(&self) -> u64 {
        self.region.as_ref().map_or(0, |region| region.offset).wrapping_add(self.start)
    }

    fn is_live(&self, test: impl Fn(&Region) -> bool) -> bool {
        self.region.as_ref().is_some_and(|region| !region.freed && test(region))
    }

    pub fn shares_memory_with(&self, other: &Binding) -> bool {
        let both = self.region.as_ref().zip(other.region.as_ref());
        both.is_some_and(|(a, b)| Arc::ptr_eq(&a.allocation, &b.allocation))
    }
}

impl Plan {
    pub fn new(
        kernel: &Kernel,
        launch: &Launch,
        bindings: &[Binding],
        settings: &Settings,
    ) -> Plan {
        let (sharing, declared) = (&kernel.sharing, &kernel.objects.all);
        let binding = |object: ObjectId| &bindings[object.as_u32() as usize];
        let mut prover = Prover::new(kernel, &launch.range, launch.arguments, bindings);
        let track_all =
            |space| settings.unoptimised || launch.wants_footprints && space != Space::Local;
        let mut objects: Vec<ObjectPlan> = declared
            .iter()
            .map(|(id, object)| ObjectPlan {
                undefined: matches!(object.space, Space::Private | Space::Local)
                    || binding(id).definedness.is_some(),
                granule: None,
                has_tickets: false,
                interior: binding(id).start != 0,
                align: if object.space == Space::Local {
                    Block::ALIGN as u32
                } else {
                    object.align
                },
                write_only: binding(id).is_live(|region| !region.readable),
                read_only: binding(id).is_live(|region| !region.writable),
                drops_writes: binding(id).is_live(|region| {
                    !region.writable
                        && (object.space != Space::Global || region.allocation.is_borrowed())
                }),
                prefetches: false,
                image: binding(id)
                    .image
                    .filter(|_| !settings.unoptimised)
                    .and_then(|it| it.plain_format()),
            })
            .collect();
        for gather in kernel.gathers.values().filter(|_| !settings.unoptimised) {
            objects[gather.target.as_u32() as usize].prefetches =
                settings.eager || binding(gather.target).bytes > CACHED_BYTES;
        }
        let mut track = |cluster: &super::sharing::Cluster| {
            let (space, bound) = (declared[cluster.object].space, binding(cluster.object));
            let plan = &mut objects[cluster.object.as_u32() as usize];
            if let Root::Global(id) = declared[cluster.object].root
                && kernel.module.globals[id].name == SYCL_FUNCTION_OBJECT
            {
                return ClusterPlan { is_tracked: false, is_read: true };
            }
            let mut usage = cluster.usage.clone();
            if space != Space::Local {
                let Some(region) = bound.region.as_ref().filter(|region| !region.freed) else {
                    return ClusterPlan::default();
                };
                plan.align = usage.align.min(1 << region.address().trailing_zeros().min(7));
                usage = shared_usage(kernel, launch, bindings, bound);
            }
            let may_race = usage.may_race(space) && launch.range.items() > 1;
            let is_large = settings.eager || launch.range.items() >= WORTH_PROVING;
            let mut is_proved = || {
                usage.provable.as_ref().is_some_and(|touches| {
                    prover.keeps_apart(touches, space)
                        || is_large && prover.keeps_apart_thoroughly(touches, space)
                })
            };
            let tracked = !usage.is_empty() && (track_all(space) || may_race && !is_proved());
            if tracked {
                plan.granule = Some(plan.granule.unwrap_or(8).min(usage.granule as u8));
            }
            ClusterPlan { is_tracked: tracked, is_read: usage.observes() }
        };
        let clusters: Vec<ClusterPlan> = sharing.clusters.iter().map(&mut track).collect();
        let unknown = &sharing.unknown;
        let tracks_found =
            !unknown.is_empty() && (track_all(Space::Global) || unknown.may_race(Space::Global));
        let mut plan = Plan {
            objects,
            ticket_sites: Default::default(),
            synchronises: kernel.waiting.releases
                && (tracks_found || clusters.iter().any(|it| it.is_tracked)),
            clusters,
            found_granule: tracks_found.then_some(unknown.granule as u8),
            fast_paths: !settings.unoptimised,
            group_size: (kernel.waiting.suspends && launch.range.is_uniform())
                .then_some(launch.range.local),
            has_flat_groups: launch.range.local[1..] == [1, 1],
            profiles: settings.profile,
            may_pack: kernel.role == Role::Checked
                && kernel.waiting.spins.is_empty()
                && !settings.profile
                && !settings.unoptimised,
        };
        if plan.pruning(kernel, Memory::Global) != Pruning::None {
            let most_cells = if settings.eager { 0 } else { MOST_FULL_CELLS };
            plan.give_tickets(kernel, &launch.range, bindings, most_cells);
        }
        plan
    }

    /// To the large allocations of fine granules, if 32 bits can number all their accesses.
    fn give_tickets(&mut self, kernel: &Kernel, range: &NdRange, bindings: &[Binding], most: u64) {
        let wants_tickets = |id: ObjectId| {
            let region = bindings[id.as_u32() as usize].region.as_ref();
            region.zip(self.object(id).granule).is_some_and(|(region, granule)| {
                granule <= 2 && region.allocation.bytes() > most * u64::from(granule)
            })
        };
        let clusters = kernel.sharing.clusters.iter();
        let clusters: Vec<_> = clusters.filter(|it| wants_tickets(it.object)).collect();
        let mut sites: [Vec<Loc>; 2] = Default::default();
        for &(inst, writes) in clusters.iter().flat_map(|cluster| &cluster.plain) {
            sites[usize::from(writes)].push(kernel.function[inst].loc);
        }
        for list in &mut sites {
            list.sort_unstable();
            list.dedup();
        }
        let items = range.groups() * range.group_items();
        if Tickets::suffice(0, items, tickets::site_bits(&sites)) {
            self.ticket_sites = sites;
            for cluster in clusters.into_iter().filter(|_| self.ticket_sites != [[], []]) {
                self.objects[cluster.object.as_u32() as usize].has_tickets = true;
            }
        }
    }

    pub fn site_bits(&self) -> u32 {
        tickets::site_bits(&self.ticket_sites)
    }

    /// In one group.
    pub fn most_items(&self) -> u64 {
        self.group_size.map_or(NdRange::MAX_GROUP_SIZE, |size| size.iter().product())
    }

    pub fn object(&self, id: ObjectId) -> ObjectPlan {
        self.objects[id.as_u32() as usize]
    }

    pub fn pruning(&self, kernel: &Kernel, memory: Memory) -> Pruning {
        if self.synchronises || kernel.waiting.sub_group_barriers || !self.fast_paths {
            Pruning::None
        } else if kernel.waiting.sequential[memory] {
            Pruning::Sequential
        } else {
            Pruning::Interleaved
        }
    }
}

/// All that the kernel may do to the allocation behind a binding, under any name.
fn shared_usage(kernel: &Kernel, launch: &Launch, bindings: &[Binding], bound: &Binding) -> Usage {
    let mut usage = Usage::default();
    for cluster in &kernel.sharing.clusters {
        let other = &bindings[cluster.object.as_u32() as usize];
        if other.shares_memory_with(bound) {
            usage.absorb(&cluster.usage);
            let image =
                other.image.iter().flat_map(|it| [it.texel_bytes(), it.row_pitch, it.slice_pitch]);
            let sizes = image.chain(other.region.iter().map(|region| region.offset));
            usage.granule = 1 << sizes.fold(usage.granule, |all, size| all | size).trailing_zeros();
        }
    }
    let unknown = &kernel.sharing.unknown;
    let is_shared = |region: &Region| launch.addresses.find(region.address()).is_some();
    if !unknown.is_empty() && bound.region.as_ref().is_some_and(is_shared) {
        usage.absorb(unknown);
    }
    usage
}
