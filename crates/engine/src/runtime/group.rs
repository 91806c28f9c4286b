//! All that one work-group needs to run. A thread uses it for one group after another.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use clscope_ir::{Loc, Space};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Run;
use super::bind::Object;
use super::copies::PendingCopy;
use super::packs::Packs;
use super::replay::Observer;
use crate::Error;
use crate::abi::{
    Context, Descriptor, INVARIANTS, LANES, LOOKUP_CACHES, NOT_BEGUN, PATIENCE, REPEAT_SLOTS,
    SCRATCH,
};
use crate::findings::Tally;
use crate::kernel::ObjectId;
use crate::launch::{WorkItem, coordinates};
use crate::memory::{Block, Isolated};
use crate::profile::Profiler;
use crate::race::compact::CompactRanges;
use crate::race::{Cells, Clock, Memory, Overflow, PerMemory, Record};

/// The code is called with the address of the context, which is then also that of the group.
/// It shares no cache line with what other threads read.
#[repr(C, align(128))]
pub(super) struct Group<'a> {
    pub context: Context,
    pub run: &'a Run<'a>,
    pub descriptors: Vec<Descriptor>,
    /// Boxed, because the code keeps their addresses.
    pub found: FxHashMap<ObjectId, (Box<Descriptor>, Arc<Object>)>,
    pub found_at: BTreeMap<u64, ObjectId>,
    /// Pointers outside their objects that have been put in memory.
    pub strays: FxHashMap<u64, ObjectId>,
    pub local: Block,
    pub local_cells: Option<Cells>,
    pub local_overflow: Overflow,
    /// The cells of global memory whose histories it has found in the overflow.
    pub crowded: FxHashSet<(ObjectId, u64)>,
    /// After them lie the values kept over suspensions.
    pub frames: Block,
    pub states: Isolated<u32>,
    local_ids: Vec<[u16; 4]>,
    pub clock: Clock<'a>,
    /// By address, the origin of undefined private and local bytes that came from elsewhere.
    pub origins: FxHashMap<u64, u32>,
    /// Shadows that descriptors were given on the way.
    pub borrowed_shadows: Vec<Arc<Block>>,
    pub copies: Vec<PendingCopy>,
    pub events: u64,
    /// Work-items that have gone on with a value that we made up.
    pub poisoned: FxHashSet<u16>,
    /// Its barriers no longer mean what the source says, so races and the like prove nothing.
    pub diverged: bool,
    pub tally: Tally,
    /// For each of the context's repeats, the sighting that it counts for.
    pub repeated: [usize; REPEAT_SLOTS],
    pub profiler: Option<Profiler<'a>>,
    /// Groups that it has finished, and that the queue has not yet been told of.
    pub finished: u64,
    /// Runs of groups that are known to have finished.
    pub past: [Range<u32>; 2],
    pub packs: Option<Packs<'a>>,
    /// It has none yet, or has met more bugs since.
    pub wants_packs: bool,
    /// The code counts the repeats of a race on global memory.
    pub is_racing: bool,
    pub observer: Option<&'a Observer>,
}

/// Who is doing what where.
#[derive(Clone, Copy)]
pub(super) struct Here {
    pub item: u16,
    pub loc: Loc,
    pub site: u16,
}

impl<'a> Group<'a> {
    pub fn new(run: &'a Run<'a>) -> Result<Box<Group<'a>>, Error> {
        let (range, tables) = (&run.launch.range, &run.variant.tables);
        let at_once = if run.plan.may_pack { LANES as u64 } else { 1 };
        let frames = if run.kernel.waiting.suspends { range.group_items() } else { at_once };
        let saved = (frames * tables.frame_bytes).next_multiple_of(Block::ALIGN);
        let frames = Block::sparse(saved + tables.saved_bytes).ok_or(Error::OutOfMemory)?;
        let local = Block::new(run.layout.local_bytes).ok_or(Error::OutOfMemory)?;
        let local_cells = match run.layout.local_cells {
            0 => None,
            count => Some(Cells::new(count).ok_or(Error::OutOfMemory)?),
        };
        let describe = |object: &Object| {
            let mut descriptor = object.descriptor;
            if object.subject.space == Space::Local {
                descriptor.base += local.address();
                descriptor.bits += local.address();
                let cells = local_cells.as_ref().zip(object.watched);
                descriptor.cells = cells.map_or(0, |(cells, (first, _))| cells.address(first));
            }
            descriptor
        };
        let mut descriptors: Vec<Descriptor> = run.objects.iter().map(describe).collect();
        let objects = descriptors.as_mut_ptr() as u64;
        let context = Context {
            first_item: 0,
            end_item: 0,
            resume: 0,
            objects,
            arguments: run.layout.arguments.address(),
            local: local.address(),
            frames: frames.address(),
            saved: frames.address() + saved,
            states: 0,
            local_ids: 0,
            interrupt: run.device.monitor.interrupt.as_ptr() as u64,
            triggers: 0,
            dimensions: range.dimensions.into(),
            sub_group_size: run.sub_group_size().into(),
            group_id: [0; 3],
            group_start: [0; 3],
            local_size: [0; 3],
            enqueued_local_size: range.local,
            global_size: range.global,
            global_offset: range.offset,
            group_count: range.group_counts(),
            epoch: PerMemory::default(),
            stale: PerMemory::default(),
            compact: CompactRanges::default(),
            patience: PATIENCE,
            has_origins: 0,
            lookups: [objects; LOOKUP_CACHES],
            offered_repeat: 0,
            repeats: [[0; 2]; REPEAT_SLOTS],
            is_poisoned: 0,
            lanes: 0,
            next_pack: 0,
            undo_log: 0,
            undo_top: 0,
            undo_limit: 0,
            invariants: [0; INVARIANTS],
            scratch: [0; SCRATCH],
        };
        let watched = PerMemory::from_fn(|memory| run.is_watched(memory));
        Ok(Box::new(Group {
            clock: Clock::new(
                &run.epochs,
                run.releases.as_ref(),
                run.sub_group_size() as u16,
                watched,
            ),
            found: FxHashMap::default(),
            found_at: BTreeMap::new(),
            strays: FxHashMap::default(),
            local_overflow: Overflow::new(1),
            states: Isolated::new(NOT_BEGUN, 0),
            local_ids: Vec::new(),
            crowded: FxHashSet::default(),
            origins: FxHashMap::default(),
            borrowed_shadows: Vec::new(),
            copies: Vec::new(),
            events: 0,
            poisoned: FxHashSet::default(),
            diverged: false,
            tally: Tally::default(),
            repeated: [0; REPEAT_SLOTS],
            profiler: run.profile.as_ref().map(Profiler::new),
            finished: 0,
            past: Default::default(),
            packs: None,
            wants_packs: true,
            is_racing: false,
            observer: None,
            context,
            run,
            descriptors,
            local,
            local_cells,
            frames,
        }))
    }

    pub fn start(&mut self, group: u32) {
        let (range, context) = (&self.run.launch.range, &mut self.context);
        context.group_id = coordinates(group.into(), context.group_count);
        let start = |axis: usize| {
            range.offset[axis].wrapping_add(context.group_id[axis] * range.local[axis])
        };
        context.group_start = std::array::from_fn(start);
        let size = range.group_size(context.group_id);
        if size != context.local_size {
            context.local_size = size;
            let [x, y, z] = size.map(|size| size as u16);
            self.local_ids.clear();
            for (z, y) in (0..z).flat_map(|z| (0..y).map(move |y| (z, y))) {
                self.local_ids.extend((0..x).map(|x| [x, y, z, 0]));
            }
            self.states = Isolated::new(NOT_BEGUN, self.local_ids.len());
            (context.local_ids, context.states) =
                (self.local_ids.as_ptr() as u64, self.states.as_mut_ptr() as u64);
        }
        if self.run.kernel.waiting.suspends {
            self.states.fill(NOT_BEGUN);
        }
        for object in self.run.objects.iter().filter(|object| object.subject.space == Space::Local)
        {
            self.local.fill(object.descriptor.bits, object.descriptor.bytes, 0);
        }
        (context.has_origins, context.is_poisoned, self.events, self.diverged) = (0, 0, 0, false);
        self.origins.clear();
        self.strays.clear();
        self.poisoned.clear();
        self.copies.clear();
        if self.clock.renew_local_epochs() {
            self.local_cells.iter().for_each(Cells::clear);
        }
        self.local_overflow.clear();
        self.clock.start(group, self.states.len());
        self.publish_clock();
    }

    /// Tells the code the epochs.
    pub fn publish_clock(&mut self) {
        for memory in Memory::BOTH {
            self.context.epoch[memory] = u64::from(self.clock.epoch[memory]) << Record::EPOCH;
            self.context.stale[memory] =
                u64::from(self.clock.stale_before(memory)) << Record::EPOCH;
        }
        if let Some(compact_format) = &self.run.watcher.compact_format {
            let ranges = compact_format.ranges(
                self.clock.epoch[Memory::Global],
                &self.run.epochs,
                &self.past,
            );
            let excuses_stores = (!self.run.device.settings.uniform_writes).into();
            self.context.compact = CompactRanges { excuses_stores, ..ranges };
        }
        if self.clock.exhausted {
            self.run.fail(
                self.run
                    .kernel
                    .unsupported("more than 2 billion barriers or releases in one launch"),
            );
        }
    }

    pub fn who(&self, item: u16) -> WorkItem {
        WorkItem { group: self.clock.group, item }
    }

    /// The offset of a work-item's frame.
    pub fn frame(&self, item: u16) -> u64 {
        if self.run.kernel.waiting.suspends {
            u64::from(item) * self.run.variant.tables.frame_bytes
        } else {
            0
        }
    }

    pub fn object(&self, id: ObjectId) -> (&Descriptor, &Object) {
        let index = id.as_u32() as usize;
        match self.descriptors.get(index) {
            Some(descriptor) => (descriptor, &self.run.objects[index]),
            None => (&self.found[&id].0, &self.found[&id].1),
        }
    }

    /// One of a descriptor's addresses, for this work-item.
    pub fn absolute(&self, descriptor: &Descriptor, address: u64, item: u16) -> u64 {
        address + ((self.frames.address() + self.frame(item)) & descriptor.in_frame)
    }
}
