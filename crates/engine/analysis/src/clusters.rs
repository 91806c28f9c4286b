//! Partitions the accesses to each shared object into *clusters*, such that accesses in different
//! clusters of one object cannot race.
//!
//! An object in global memory has one cluster. In local memory, accesses that can run in the same
//! barrier interval are in the same cluster. So a tile that is written before a barrier and only
//! read after it has two clusters, and the second needs no race checks.

use clscope_base::ObjectId;
use clscope_ir::access::{Effect, Extent, MemoryAccess};
use clscope_ir::{Block, Function, Inst, Space, Value};
use clscope_passes::{Cfg, Pointers, find_loops};
use clscope_race::{Memory, PerMemory, Scope};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::barriers::{ends_interval, intervals};
use crate::normalise::copy_unit;
use crate::objects::Objects;

/// The most accesses that a race-freedom proof takes on. The proof runs at every launch, so a
/// larger one would cost more than it saves.
const MOST_PROVABLE: usize = 256;
/// The same for the quickest of the proofs, which also copes with addresses that depend on memory.
const MOST_LISTED: usize = 2048;

/// A summary of a set of accesses. `reads` and `writes` are plain accesses, and `updates` are
/// atomic writes.
#[derive(Clone)]
pub struct Usage {
    reads: bool,
    writes: bool,
    updates: bool,
    pub has_atomics: bool,
    /// The value that some atomic returns is used.
    uses_atomic_result: bool,
    /// How many of the accesses one work-item may make, up to 2.
    count: u8,
    /// An atomic's scope may leave out some work-item that can reach this memory.
    is_narrow: PerMemory<bool>,
    /// The size and the alignment of every access are multiples of this many bytes.
    pub granule: u64,
    pub align: u32,
    /// The accesses, for the race-freedom prover. None unless each has one object and a constant size.
    pub listed: Option<Vec<StaticAccess>>,
    /// Some address depends on more than the launch, the work-item's ids and loop variables.
    is_indirect: bool,
}

/// An access of constant size, as it appears in the code.
#[derive(Clone, Copy)]
pub struct StaticAccess {
    pub pointer: Value,
    pub bytes: u64,
    pub writes: bool,
    pub block: Block,
}

pub struct Cluster {
    pub object: ObjectId,
    pub usage: Usage,
    /// The instructions that make the cluster's non-atomic accesses, each with whether it writes.
    pub plain: Vec<(Value, bool)>,
}

pub struct SharedAccesses {
    pub clusters: Vec<Cluster>,
    /// The accesses through pointers whose target is not known before the launch.
    pub unknown: Usage,
    /// For each parameter of a loop header, the header and the parameter's index.
    pub loop_variables: FxHashMap<Value, (Block, usize)>,
    /// The index of the cluster, for each instruction and each object that it may access.
    cluster_of: FxHashMap<(Value, ObjectId), usize>,
}

impl Default for Usage {
    fn default() -> Usage {
        let (reads, writes, updates, has_atomics) = Default::default();
        let (uses_atomic_result, count, is_narrow, is_indirect) = Default::default();
        let listed = Some(Vec::new());
        Usage {
            reads,
            writes,
            updates,
            has_atomics,
            uses_atomic_result,
            count,
            is_narrow,
            granule: 8,
            align: 1,
            listed,
            is_indirect,
        }
    }
}

impl Usage {
    pub fn may_race(&self, memory: Memory) -> bool {
        self.writes || self.updates && (self.reads || self.is_narrow[memory])
    }

    /// Whether one work-item may make several of the accesses. If not, running the work-items one
    /// after another is the same as running them in lock step.
    pub fn is_repeated(&self) -> bool {
        self.count > 1
    }

    /// Whether atomics show the order in which work-items run, even if nothing races.
    pub fn shows_order(&self) -> bool {
        self.updates && self.uses_atomic_result
    }

    /// Whether there are both plain reads and atomic writes.
    pub fn is_mixed(&self) -> bool {
        self.reads && self.updates
    }

    pub fn observes(&self) -> bool {
        self.reads || self.updates
    }

    /// Whether there is a write that is not atomic.
    pub fn stores(&self) -> bool {
        self.writes
    }

    pub fn modifies(&self) -> bool {
        self.writes || self.updates
    }

    pub fn is_empty(&self) -> bool {
        self.listed.as_ref().is_some_and(Vec::is_empty)
    }

    /// The accesses, if their addresses may all be affine expressions.
    pub fn provable(&self) -> Option<&[StaticAccess]> {
        self.listed.as_deref().filter(|all| !self.is_indirect && all.len() <= MOST_PROVABLE)
    }

    /// Whether any race must be one between a plain read and an atomic.
    pub fn has_only_mixed_races(&self, memory: Memory) -> bool {
        !self.writes && !self.is_narrow[memory]
    }

    pub fn absorb(&mut self, other: &Usage) {
        self.reads |= other.reads;
        self.writes |= other.writes;
        self.updates |= other.updates;
        self.has_atomics |= other.has_atomics;
        self.uses_atomic_result |= other.uses_atomic_result;
        self.count = (self.count + other.count).min(2);
        self.is_narrow = PerMemory::from_fn(|it| self.is_narrow[it] || other.is_narrow[it]);
        self.granule = self.granule.min(other.granule);
        self.align = self.align.max(other.align);
        self.is_indirect |= other.is_indirect;
        match (&mut self.listed, &other.listed) {
            (Some(own), Some(more)) if own.len() < MOST_LISTED => own.extend(more),
            _ => self.listed = None,
        }
    }
}

/// Summarises one access of an instruction.
fn usage_of(function: &Function, block: Block, inst: &Inst, access: &MemoryAccess) -> Usage {
    let known = |index: usize| function.constant(inst.args[index]);
    let (granule, align, bytes) = match access.extent {
        Extent::Scalars(it) => (it.ty.bytes().min(it.align.into()), it.align, Some(it.bytes())),
        Extent::Bytes { length, align } => (copy_unit(align, known(length)), align, known(length)),
        Extent::Elements { element, .. } => (copy_unit(8, Some(element.into())), 1, None),
        Extent::Texels => (8, 1, None),
    };
    let (pointer, writes) = (inst.args[access.pointer], access.effect.writes());
    let listed = bytes.map(|bytes| vec![StaticAccess { pointer, bytes, writes, block }]);
    let usage = Usage { granule, align, listed, ..Usage::default() };
    match access.effect {
        Effect::Read => Usage { reads: true, ..usage },
        Effect::Write => Usage { writes: true, ..usage },
        Effect::Atomic(_) => {
            let scope = known(1).map_or(Scope::Item, Scope::from_spirv);
            let is_narrow = PerMemory::from_fn(|memory| scope.within(memory) != Scope::Device);
            Usage { updates: writes, has_atomics: true, is_narrow, ..usage }
        }
    }
}

impl SharedAccesses {
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        pointers: &Pointers,
        objects: &Objects,
    ) -> SharedAccesses {
        let headers = cfg.order.iter().filter(|&&block| cfg.starts_cycle(block));
        let variables_of = |&header: &Block| {
            let params = function[header].params.iter().enumerate();
            params.map(move |(position, &param)| (param, (header, position)))
        };
        let loop_variables: FxHashMap<_, _> = headers.flat_map(variables_of).collect();
        let fixed = memory_independent_values(function, cfg, loop_variables.keys());
        let (looping, used) = (blocks_in_loops(cfg), used_values(function, cfg));
        let mut unknown = Usage::default();
        let mut by_object = SecondaryMap::<ObjectId, Vec<(Block, Value, Usage)>>::new();
        let mut spans_intervals = FxHashSet::default();
        for &block in &cfg.order {
            for &value in &function[block].insts {
                for access in function[value].accesses() {
                    let mut usage = usage_of(function, block, &function[value], &access);
                    let pointer = function[value].args[access.pointer];
                    let targets = &pointers.targets[pointer];
                    // A routine may be called in any barrier interval and under any condition.
                    let is_in_routine = function.routine_of(block).is_some();
                    if targets.only().is_none() || is_in_routine {
                        usage.listed = None;
                    }
                    usage.is_indirect = !fixed[pointer];
                    usage.count = 1 + u8::from(is_in_routine || looping.contains(&block));
                    usage.uses_atomic_result =
                        matches!(access.effect, Effect::Atomic(_)) && used.contains(value);
                    if targets.unknown {
                        unknown.absorb(&usage);
                    }
                    for object in targets.roots.iter().map(|&root| objects.id(root)) {
                        by_object[object].push((block, value, usage.clone()));
                        if function[value].op.is_rendezvous() || is_in_routine {
                            spans_intervals.insert(object);
                        }
                    }
                }
            }
        }
        let mut sharing = SharedAccesses {
            clusters: Vec::new(),
            unknown,
            loop_variables,
            cluster_of: FxHashMap::default(),
        };
        let intervals =
            intervals(function, cfg, |block| ends_interval(function, block, Memory::Local));
        for (object, declared) in objects.all.iter().filter(|(_, it)| it.space != Space::Private) {
            let escapes = pointers.escaped.contains(&declared.root) && !sharing.unknown.is_empty();
            let divides =
                declared.space == Space::Local && !escapes && !spans_intervals.contains(&object);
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

    /// Adds the clusters of one object. Even an object with no accesses gets a cluster.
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

fn blocks_in_loops(cfg: &Cfg) -> FxHashSet<Block> {
    find_loops(cfg).into_iter().flat_map(|found| found.blocks).collect()
}

fn used_values(function: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let blocks = || cfg.order.iter().map(|&block| &function[block]);
    let args = blocks().flat_map(|data| &data.insts).flat_map(|&inst| &function[inst].args);
    let mut used = EntitySet::new();
    used.extend(args.copied().chain(blocks().flat_map(|data| data.exit.operands())));
    used
}

/// Marks the values that depend only on the launch, the work-item's ids and `variables`.
fn memory_independent_values<'a>(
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
