//! Decides whether lock step orders a race.
//!
//! It orders any two accesses of one sub-group, with two exceptions: the lanes' parts in one
//! execution of an instruction, and accesses in different arms of one execution of a branch. The
//! race shadows can't tell those from the rest, so each work-item notes its latest [`Visit`] to
//! each access, and those are searched.

use clscope_abi::{Context, Visit, field};
use clscope_analysis::Kernel;
use clscope_base::{ObjectId, WorkItem};
use clscope_findings::bugs::Race;
use clscope_ir::access::Effect;
use clscope_ir::{Block, Loc, Value};
use clscope_plan::{Lockstep, OrderedAccess};
use clscope_race::AccessKind;
use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::place::{Place, Position};
use crate::launch::Run;

#[derive(Default)]
pub(crate) struct LockstepOrder {
    sub_group_size: usize,
    /// For each sub-group, a row of turn numbers: the latest in which all its lanes ran, and then
    /// for each loop the latest that began an iteration. Empty unless the launch needs lock step.
    turns: Vec<u64>,
    row: usize,
    rivals: FxHashMap<Value, Vec<Rival>>,
    /// The source locations of the accesses that are made in lock step.
    places: FxHashSet<Loc>,
    /// The pairs of locations that have a race which lock step does not order.
    unordered: FxHashSet<(ObjectId, [Loc; 2])>,
}

/// An access in another arm of a branch, which may run earlier without being ordered.
struct Rival {
    access: usize,
    /// The indices of the loops that hold both accesses.
    loops: Vec<usize>,
    /// The rival is in a loop of its own, so its latest visit is not its only one.
    repeats: bool,
}

impl LockstepOrder {
    pub(super) fn new(run: &Run) -> LockstepOrder {
        if !run.plan.runs_in_lockstep() {
            return LockstepOrder::default();
        }
        let sub_group_size = run.sub_group_size() as usize;
        let row = 1 + run.variant.tables.lockstep.nest.loops.len();
        let sub_groups = (run.range().group_items() as usize).div_ceil(sub_group_size);
        let turns = vec![0; sub_groups * row];
        LockstepOrder { sub_group_size, turns, row, ..LockstepOrder::default() }
    }

    /// Numbers a new turn of the sub-group that starts with this work-item. `anchored` is the loop
    /// whose next iteration the turn begins.
    #[inline]
    pub fn begin_turn(
        &mut self,
        context: &mut Context,
        first: usize,
        is_whole: bool,
        anchored: Option<u32>,
    ) {
        if !self.turns.is_empty() {
            context.turn += 1;
            let row = (first >> self.sub_group_size.trailing_zeros()) * self.row;
            let columns = is_whole.then_some(0).into_iter().chain(anchored.map(|it| it + 1));
            columns.for_each(|column| self.turns[row + column as usize] = context.turn);
        }
    }
}

impl Checker<'_> {
    /// Whether lock step orders a race. If it is unordered with another access than the one that
    /// the shadow gave, the race is changed to name that one. `is_equal` says that the access is a
    /// store that does not race with a store of the same value, and that it changed nothing.
    pub(super) fn is_ordered_by_lockstep(
        &mut self,
        here: Position,
        place: Place,
        race: &mut Race,
        is_equal: bool,
    ) -> bool {
        let key = |race: &Race| {
            (place.object, [here.loc.min(race.other_loc), here.loc.max(race.other_loc)])
        };
        // A report counts every race of two such places as unordered, so there is no need to search.
        let is_known = self.lockstep.unordered.contains(&key(race));
        if self.lockstep.turns.is_empty() || is_known && !self.run.job.settings.lockstep {
            return false;
        }
        let is_ordered =
            self.is_in_sub_group(here, race) && !self.finds_rival(here, place, race, is_equal);
        if !is_ordered && !race.is_benign && !race.is_equal_store {
            self.lockstep.unordered.insert(key(race));
        }
        is_ordered
    }

    /// Whether two lanes of one sub-group made the accesses, both in lock step.
    fn is_in_sub_group(&mut self, here: Position, race: &Race) -> bool {
        let (order, function) = (&mut self.lockstep, &self.run.kernel.function);
        if order.places.is_empty() {
            let accesses = &self.run.variant.tables.lockstep.accesses;
            order.places.extend(accesses.iter().map(|it| function[it.inst].loc));
        }
        race.other.group == self.memory.group
            && usize::from(here.item ^ race.other.item) < order.sub_group_size
            && ![here.item, race.other.item].contains(&WorkItem::COPIER)
            && [here.loc, race.other_loc].iter().all(|loc| order.places.contains(loc))
    }

    fn finds_rival(
        &mut self,
        here: Position,
        place: Place,
        race: &mut Race,
        is_equal: bool,
    ) -> bool {
        let (run, Some(inst)) = (self.run, here.point.value) else { return true };
        let (kernel, lockstep) = (run.kernel, &*run.variant.tables.lockstep);
        let LockstepOrder { sub_group_size, turns, row, rivals, .. } = &mut self.lockstep;
        let rivals =
            rivals.entry(inst).or_insert_with(|| rivals_of(kernel, lockstep, here.point.block));
        let (item, attempt) = (usize::from(here.item), race.attempt);
        let (first, turns) =
            (item - item % *sub_group_size, &turns[item / *sub_group_size * *row..]);

        // Each candidate, with the first turn in which it is unordered with this access.
        let own = lockstep.accesses_of(inst).map(|(index, _)| (index, self.context.turn, false));
        let others = rivals.iter().map(|rival| {
            let iterations = rival.loops.iter().map(|&index| turns[1 + index]);
            (rival.access, iterations.fold(turns[0], u64::max), rival.repeats)
        });
        for (index, since, repeats) in own.chain(others) {
            let OrderedAccess { inst, pointer, effect, bytes, .. } = lockstep.accesses[index];
            let (kind, loc) = (kind_of(effect), kernel.function[inst].loc);
            let is_atomic = kind.is_atomic() && attempt.kind.is_atomic();
            if !kind.writes() && !attempt.kind.writes()
                || kind == AccessKind::Write && is_equal
                || is_atomic && !race.other_kind.is_atomic()
            {
                continue;
            }
            let row =
                self.context.saved - self.context.frames + Visit::row(index, run.plan.most_items());
            let is_rival = |&lane: &usize| {
                let visit = row + (lane * size_of::<Visit>()) as u64;
                let [turn, address] = [field!(Visit.turn), field!(Visit.address)]
                    .map(|field| self.memory.frames.read(visit + field as u64, 8));
                let is_witness = || (lane as u16, loc) == (race.other.item, race.other_loc);
                let overlaps = || match pointer.and(bytes) {
                    Some(bytes) if !(repeats && is_witness()) => {
                        address < place.address + attempt.bytes
                            && place.address < address.saturating_add(bytes)
                    }
                    _ => is_witness(),
                };
                turn >= since && lane != item && overlaps()
            };
            let mut lanes = first..self.memory.items.min(first + *sub_group_size);
            if let Some(lane) = lanes.find(is_rival) {
                if (lane as u16, loc) != (race.other.item, race.other_loc) && !race.is_benign {
                    (race.other.item, race.other_loc, race.other_kind) = (lane as u16, loc, kind);
                    race.is_equal_store = false;
                }
                return true;
            }
        }
        false
    }
}

fn kind_of(effect: Effect) -> AccessKind {
    match effect {
        Effect::Read => AccessKind::Read,
        Effect::Write => AccessKind::Write,
        Effect::Atomic(_) if effect.writes() => AccessKind::AtomicWrite,
        Effect::Atomic(_) => AccessKind::AtomicRead,
    }
}

/// The accesses that come before a block in reverse postorder, but that can't lead to it within one
/// iteration of the loops around it.
fn rivals_of(kernel: &Kernel, lockstep: &Lockstep, block: Block) -> Vec<Rival> {
    let (cfg, loops) = (&kernel.cfg, &lockstep.nest.loops);
    let around: Vec<usize> =
        (0..loops.len()).filter(|&it| loops[it].blocks.contains(&block)).collect();
    let (mut leading, mut pending) = (EntitySet::new(), vec![block]);
    while let Some(at) = pending.pop() {
        if leading.insert(at) {
            let is_header = around.iter().any(|&it| loops[it].header == at);
            let sources = cfg.predecessors[at].iter();
            pending.extend(sources.filter(|&&from| !(is_header && cfg.goes_back(from, at))));
        }
    }
    let is_rival = |it: &(usize, &OrderedAccess)| {
        !leading.contains(it.1.block) && cfg.goes_back(block, it.1.block)
    };
    let rival = |(access, it): (usize, &OrderedAccess)| {
        let mut common = around.clone();
        common.retain(|&index| loops[index].blocks.contains(&it.block));
        Rival {
            access,
            repeats: lockstep.nest.around(it.block).count() > common.len(),
            loops: common,
        }
    };
    lockstep.accesses.iter().enumerate().filter(is_rival).map(rival).collect()
}
