//! Sorts accesses to shared memory into clusters, such that no two clusters can race.
//!
//! An object in global memory is one cluster. One in local memory has a cluster for each set of
//! barrier intervals between barriers that its accesses tie together: a tile that is written before a
//! barrier and only read after it has two, and the second needs no race shadow.

use clscope_base::ObjectId;
use clscope_ir::sync::{AtomicOp, scope};
use clscope_ir::{Block, Function, ImageOp, Inst, Op, Space, Value};
use clscope_passes::{Cfg, Pointers};
use clscope_race::Memory;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::barriers::ends_interval;
use crate::{Objects, unit};

/// Proving more than this at each launch would cost more than it saves.
const MOST_PROVABLE: usize = 256;

/// What a set of accesses does.
#[derive(Clone)]
pub struct Usage {
    reads: bool,
    writes: bool,
    updates: bool,
    /// An atomic's scope may be narrower than the device, or than the group.
    below_device: bool,
    below_group: bool,
    /// Every access is a whole number of this many bytes, and aligned to it.
    pub granule: u64,
    pub align: u32,
    /// The accesses, if each depends only on the launch, the work-item and loops' variables.
    pub provable: Option<Vec<Touch>>,
}

#[derive(Clone, Copy)]
pub struct Touch {
    pub pointer: Value,
    pub bytes: u64,
    pub writes: bool,
    pub block: Block,
}

pub struct Cluster {
    pub object: ObjectId,
    pub usage: Usage,
    /// The instructions that make its plain accesses, each with whether it writes.
    pub plain: Vec<(Value, bool)>,
}

pub struct Sharing {
    pub clusters: Vec<Cluster>,
    /// Accesses through pointers of unknown origin.
    pub unknown: Usage,
    /// Each parameter of a loop's header, with that block and its position there.
    pub loop_variables: FxHashMap<Value, (Block, usize)>,
    /// For an instruction and an object that it may access.
    cluster_of: FxHashMap<(Value, ObjectId), usize>,
}

impl Default for Usage {
    fn default() -> Usage {
        let (reads, writes, updates, below_device, below_group) = Default::default();
        let provable = Some(Vec::new());
        Usage { reads, writes, updates, below_device, below_group, granule: 8, align: 1, provable }
    }
}

impl Usage {
    pub fn may_race(&self, space: Space) -> bool {
        let narrow = if space == Space::Local { self.below_group } else { self.below_device };
        self.writes || self.updates && (self.reads || narrow)
    }

    pub fn observes(&self) -> bool {
        self.reads || self.updates
    }

    pub fn modifies(&self) -> bool {
        self.writes || self.updates
    }

    pub fn is_empty(&self) -> bool {
        self.provable.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn absorb(&mut self, other: &Usage) {
        self.reads |= other.reads;
        self.writes |= other.writes;
        self.updates |= other.updates;
        self.below_device |= other.below_device;
        self.below_group |= other.below_group;
        self.granule = self.granule.min(other.granule);
        self.align = self.align.max(other.align);
        match (&mut self.provable, &other.provable) {
            (Some(own), Some(more)) if own.len() < MOST_PROVABLE => own.extend(more),
            _ => self.provable = None,
        }
    }
}

/// The pointers that an instruction accesses, and how.
fn accesses(function: &Function, block: Block, inst: &Inst) -> Vec<(Value, Usage)> {
    let known = |index: usize| function.constant(inst.args[index]);
    let plain = |index: usize, writes: bool, granule: u64, align: u32, bytes: Option<u64>| {
        let touch = |bytes| vec![Touch { pointer: inst.args[index], bytes, writes, block }];
        let provable = bytes.map(touch);
        let usage = Usage { reads: !writes, writes, granule, align, provable, ..Usage::default() };
        (inst.args[index], usage)
    };
    match inst.op {
        Op::Load(access) | Op::Store(access) => {
            let granule = access.ty.bytes().min(access.align.into());
            vec![plain(
                0,
                matches!(inst.op, Op::Store(_)),
                granule,
                access.align,
                Some(access.bytes()),
            )]
        }
        Op::Fill { align } => vec![plain(0, true, unit(align, known(2)), align, known(2))],
        Op::Copy { align } => {
            [0, 1].map(|side| plain(side, side == 0, unit(align, known(2)), align, known(2))).into()
        }
        Op::AsyncCopy { element } => {
            let granule = unit(8, Some(element.into()));
            [0, 1].map(|side| plain(side, side == 0, granule, 1, None)).into()
        }
        Op::Atomic(atomic) => {
            let bytes = atomic.ty.bytes();
            let updates = atomic.op != AtomicOp::Load;
            let (pointer, usage) = plain(0, updates, bytes, bytes as u32, Some(bytes));
            let below = |wanted: u32| known(1).is_none_or(|scope| scope > wanted.into());
            let (below_device, below_group) = (below(scope::DEVICE), below(scope::GROUP));
            let (reads, writes) = (false, false);
            vec![(pointer, Usage { reads, writes, updates, below_device, below_group, ..usage })]
        }
        Op::Image(ImageOp::Query(_)) => Vec::new(),
        Op::Image(op) => vec![plain(0, matches!(op, ImageOp::Write(_)), 8, 1, None)],
        _ => Vec::new(),
    }
}

impl Sharing {
    pub fn new(function: &Function, cfg: &Cfg, pointers: &Pointers, objects: &Objects) -> Sharing {
        let headers = cfg.order.iter().filter(|&&block| cfg.starts_cycle(block));
        let variables_of = |&header: &Block| {
            let params = function[header].params.iter().enumerate();
            params.map(move |(position, &param)| (param, (header, position)))
        };
        let loop_variables: FxHashMap<_, _> = headers.flat_map(variables_of).collect();
        let fixed = fixed_values(function, cfg, loop_variables.keys());
        let mut unknown = Usage::default();
        let mut by_object = SecondaryMap::<ObjectId, Vec<(Block, Value, Usage)>>::new();
        let mut asynchronous = FxHashSet::default();
        for &block in &cfg.order {
            for &value in &function[block].insts {
                for (pointer, mut usage) in accesses(function, block, &function[value]) {
                    let targets = &pointers.targets[pointer];
                    if targets.only().is_none() || !fixed[pointer] {
                        usage.provable = None;
                    }
                    if targets.unknown {
                        unknown.absorb(&usage);
                    }
                    for object in targets.roots.iter().map(|&root| objects.id(root)) {
                        by_object[object].push((block, value, usage.clone()));
                        if matches!(function[value].op, Op::AsyncCopy { .. }) {
                            asynchronous.insert(object);
                        }
                    }
                }
            }
        }
        let mut sharing = Sharing {
            clusters: Vec::new(),
            unknown,
            loop_variables,
            cluster_of: FxHashMap::default(),
        };
        let intervals = intervals(function, cfg);
        for (object, declared) in objects.all.iter().filter(|(_, it)| it.space != Space::Private) {
            let escapes = pointers.escaped.contains(&declared.root) && !sharing.unknown.is_empty();
            let divides =
                declared.space == Space::Local && !escapes && !asynchronous.contains(&object);
            let first = sharing.clusters.len();
            sharing.add_clusters(object, &by_object[object], divides.then_some(&intervals));
            if escapes {
                sharing.clusters[first].usage.absorb(&sharing.unknown);
            }
        }
        sharing
    }

    pub fn cluster_of(&self, inst: Value, object: ObjectId) -> Option<usize> {
        self.cluster_of.get(&(inst, object)).copied()
    }

    /// Adds at least one.
    fn add_clusters(
        &mut self,
        object: ObjectId,
        accesses: &[(Block, Value, Usage)],
        intervals: Option<&SecondaryMap<Block, Vec<usize>>>,
    ) {
        let mut groups: Vec<(FxHashSet<usize>, Vec<usize>)> = Vec::new();
        for (index, (block, ..)) in accesses.iter().enumerate() {
            let own = intervals.map_or(&[0][..], |intervals| &intervals[*block]);
            let mut tied =
                groups.extract_if(.., |(seen, _)| own.iter().any(|it| seen.contains(it)));
            let mut merged = tied.next().unwrap_or_default();
            for (seen, members) in tied {
                merged.0.extend(seen);
                merged.1.extend(members);
            }
            merged.0.extend(own);
            merged.1.push(index);
            groups.push(merged);
        }
        groups.resize_with(groups.len().max(1), Default::default);
        for (_, members) in groups {
            let (mut usage, mut plain) = (Usage::default(), Vec::new());
            for (_, inst, own) in members.into_iter().map(|index| &accesses[index]) {
                usage.absorb(own);
                plain.extend((own.reads || own.writes).then_some((*inst, own.writes)));
                self.cluster_of.insert((*inst, object), self.clusters.len());
            }
            self.clusters.push(Cluster { object, usage, plain });
        }
    }
}

/// The values that depend only on the launch, the work-item's ids and these variables.
fn fixed_values<'a>(
    function: &Function,
    cfg: &Cfg,
    variables: impl Iterator<Item = &'a Value>,
) -> SecondaryMap<Value, bool> {
    let mut fixed = SecondaryMap::new();
    variables.for_each(|&variable| fixed[variable] = true);
    for &value in cfg.order.iter().flat_map(|&block| &function[block].insts) {
        let inst = &function[value];
        let is_fixed = |&arg: &Value| fixed[arg] || function.constant(arg).is_some();
        fixed[value] = inst.op.is_pure() && inst.args.iter().all(is_fixed);
    }
    fixed
}

/// For each block, the barrier intervals that it may run in. One starts at the entry, and one after each
/// block that ends one.
fn intervals(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, Vec<usize>> {
    let ends_interval = |block: Block| ends_interval(function, block, Memory::Local);
    let barriers = cfg.order.iter().filter(|&&block| ends_interval(block));
    let starts = barriers.flat_map(|&block| function.successors(block)).chain([function.entry()]);
    let mut intervals = SecondaryMap::<Block, Vec<usize>>::new();
    for (interval, start) in starts.enumerate() {
        let mut pending = vec![start];
        while let Some(block) = pending.pop() {
            if intervals[block].last() != Some(&interval) {
                intervals[block].push(interval);
                pending.extend(function.successors(block).filter(|_| !ends_interval(block)));
            }
        }
    }
    intervals
}
