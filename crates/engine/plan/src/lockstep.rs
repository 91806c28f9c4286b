//! Where the lanes of a sub-group must wait for each other, so that they compute what lock step
//! computes.
//!
//! Lanes can see each other's order only through shared memory and sub-group functions. So a lane
//! runs on its own until its next access that may conflict with another lane's, and waits there.

use clscope_analysis::{Kernel, Point};
use clscope_ir::access::{Effect, Extent};
use clscope_ir::sync::AtomicOp;
use clscope_ir::{Block, Op, Value};
use clscope_passes::{Loop, LoopNest, Root};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::plan::Plan;

#[derive(Default)]
pub struct Lockstep {
    pub nest: LoopNest,
    /// The accesses whose order between lanes may matter, in reverse postorder. None is in a
    /// routine.
    pub accesses: Vec<OrderedAccess>,
    /// The index in `accesses` of each instruction's first access.
    first_access: FxHashMap<Value, usize>,
    /// The instructions and block exits before which lanes wait.
    waits_before: FxHashSet<Point>,
    /// The blocks at whose start lanes wait.
    waits_at_start: EntitySet<Block>,
}

#[derive(Clone, Copy)]
pub struct OrderedAccess {
    pub block: Block,
    pub inst: Value,
    /// None for a texel, whose address only the run-time computes.
    pub pointer: Option<Value>,
    pub effect: Effect,
    /// None if the size is not a constant.
    pub bytes: Option<u64>,
}

/// The memory that some accesses read and write, with a bit for each allocation. Allocations may
/// share a bit, which only adds waits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Touched {
    read: u64,
    written: u64,
}

impl Touched {
    fn with(self, other: Touched) -> Touched {
        Touched { read: self.read | other.read, written: self.written | other.written }
    }

    fn conflicts_with(self, other: Touched) -> bool {
        self.written & (other.read | other.written) | self.read & other.written != 0
    }
}

impl Lockstep {
    pub fn new(kernel: &Kernel, plan: &Plan) -> Lockstep {
        if !plan.suspends {
            return Lockstep::default();
        }
        let mut lockstep = Lockstep { nest: LoopNest::new(&kernel.cfg), ..Lockstep::default() };
        let function = &kernel.function;
        let blocks = kernel.cfg.order.iter().filter(|&&it| function.routine_of(it).is_none());
        let blocks: Vec<Block> = blocks.copied().collect();
        if plan.runs_in_lockstep() {
            let touched = lockstep.find_accesses(kernel, plan);
            lockstep.separate_conflicts(kernel, &blocks, &touched);
        }
        if plan.profiles {
            lockstep.waits_at_start.extend(blocks.iter().copied());
        }
        lockstep.anchor_loops(kernel, &blocks);
        lockstep
    }

    pub fn waits_before(&self, point: Point) -> bool {
        self.waits_before.contains(&point)
    }

    pub fn waits_at_start(&self, block: Block) -> bool {
        self.waits_at_start.contains(block)
    }

    /// An instruction's accesses, with their indices.
    pub fn accesses_of(&self, inst: Value) -> impl Iterator<Item = (usize, &OrderedAccess)> {
        let first = self.first_access.get(&inst).copied().unwrap_or(self.accesses.len());
        (first..).zip(&self.accesses[first..]).take_while(move |(_, it)| it.inst == inst)
    }

    /// Lists the accesses, and returns what each instruction touches. Lanes can't wait in a
    /// routine, so a call counts as one access to all that any routine touches.
    fn find_accesses(&mut self, kernel: &Kernel, plan: &Plan) -> FxHashMap<Value, Touched> {
        let (function, mut in_routines) = (&kernel.function, Touched::default());
        let mut touched = FxHashMap::<Value, Touched>::default();
        let insts = |&block: &Block| function[block].insts.iter().map(move |&it| (block, it));
        for (block, inst) in kernel.cfg.order.iter().flat_map(insts) {
            let args = &function[inst].args;
            let is_own = !function[inst].op.is_rendezvous();
            for access in function[inst].accesses().into_iter().filter(|_| is_own) {
                let (pointer, effect) = (args[access.pointer], access.effect);
                let bits = allocations(kernel, plan, inst, pointer);
                let own = Touched { read: bits, written: if effect.writes() { bits } else { 0 } };
                if function.routine_of(block).is_some() {
                    in_routines = in_routines.with(own);
                } else if bits != 0 {
                    let bytes = match access.extent {
                        Extent::Scalars(it) => Some(it.bytes()),
                        Extent::Bytes { length, .. } => function.constant(args[length]),
                        Extent::Elements { .. } | Extent::Texels => None,
                    };
                    let pointer = Some(pointer).filter(|_| access.extent != Extent::Texels);
                    self.first_access.entry(inst).or_insert(self.accesses.len());
                    self.accesses.push(OrderedAccess { block, inst, pointer, effect, bytes });
                    touched.entry(inst).and_modify(|all| *all = all.with(own)).or_insert(own);
                }
            }
        }
        let calls = function.insts().filter(|(_, inst)| matches!(inst.op, Op::Call(_)));
        touched.extend(calls.map(|(call, _)| (call, in_routines)));
        touched
    }

    /// Adds a wait before each access that may conflict with one that another lane makes earlier.
    fn separate_conflicts(
        &mut self,
        kernel: &Kernel,
        blocks: &[Block],
        touched: &FxHashMap<Value, Touched>,
    ) {
        let function = &kernel.function;
        let earlier = touched_earlier(kernel, blocks, touched);
        let retries = self.nest.loops.iter().filter(|it| self.is_retry_loop(kernel, it));
        let retries: Vec<&Loop> = retries.collect();
        let in_retry: FxHashSet<_> = retries.iter().flat_map(|it| &it.blocks).collect();
        let in_loop = |found: &Loop| {
            let insts = found.blocks.iter().flat_map(|&block| &function[block].insts);
            insts.filter_map(|it| touched.get(it)).fold(Touched::default(), |a, &b| a.with(b))
        };
        let retried: FxHashMap<_, _> = retries.iter().map(|it| (it.header, in_loop(it))).collect();
        for &block in blocks.iter().filter(|block| !in_retry.contains(block)) {
            let insts = function[block].insts.iter();
            let insts = insts.filter_map(|inst| Some((Some(*inst), *touched.get(inst)?)));
            let exit = function.successors(block).filter_map(|it| Some((None, *retried.get(&it)?)));
            let mut pending = earlier[block];
            for (value, own) in insts.chain(exit) {
                if pending.conflicts_with(own) {
                    self.waits_before.insert(Point { block, value });
                    pending = Touched::default();
                }
                pending = pending.with(own);
            }
        }
    }

    /// Whether a loop only reads and retries a compare-and-swap. Such a loop stands for one atomic
    /// operation, so each lane runs it whole, and the lanes don't make each other fail.
    fn is_retry_loop(&self, kernel: &Kernel, found: &Loop) -> bool {
        let function = &kernel.function;
        let insts = || found.blocks.iter().flat_map(|&block| &function[block].insts);
        let effects = || insts().flat_map(|&it| self.accesses_of(it)).map(|(_, it)| it.effect);
        let swaps = |effect| effect == Effect::Atomic(AtomicOp::CompareExchange);
        let is_simple = |op: &Op| !op.is_rendezvous() && !matches!(op, Op::Call(_));
        let is_innermost = |&block: &Block| {
            self.nest.around(block).next_back().is_some_and(|it| it.header == found.header)
        };
        effects().any(swaps)
            && effects().all(|effect| swaps(effect) || !effect.writes())
            && insts().all(|&inst| is_simple(&function[inst].op))
            && found.blocks.iter().all(is_innermost)
    }

    /// Adds a wait at the header of each loop in which lanes wait, but not in every iteration.
    fn anchor_loops(&mut self, kernel: &Kernel, blocks: &[Block]) {
        let function = &kernel.function;
        let last_op = |block: Block| function[block].insts.last().map(|&it| &function[it].op);
        let is_partial = |op: &Op| matches!(op, Op::Collective(it) if !it.uniform);
        let mut waiting: FxHashSet<Block> = self.waits_before.iter().map(|it| it.block).collect();
        waiting.extend(blocks.iter().filter(|&&block| last_op(block).is_some_and(is_partial)));
        let meeting = blocks.iter().filter(|&&it| last_op(it).is_some_and(Op::is_rendezvous));
        let anchored = waiting.iter().chain(meeting);
        let anchored = anchored.filter_map(|&block| self.nest.anchored_by(&kernel.cfg, block));
        let anchored: FxHashSet<Block> = anchored.map(|found| found.header).collect();
        let headers = waiting.iter().flat_map(|&it| self.nest.around(it)).map(|it| it.header);
        self.waits_at_start.extend(headers.filter(|header| !anchored.contains(header)));
    }
}

/// The bits of the allocations that an access may reach and that need lock step.
fn allocations(kernel: &Kernel, plan: &Plan, inst: Value, pointer: Value) -> u64 {
    let targets = &kernel.pointers.targets[pointer];
    let bit = |&root: &Root| {
        let id = kernel.objects.id(root);
        let cluster = plan.clusters[kernel.accesses.cluster_of(inst, id)?];
        let allocation = plan.object(id).first_alias.unwrap_or(id);
        cluster.in_lockstep.then(|| 1 << (allocation.index() % 64))
    };
    let unknown = if targets.unknown { u64::MAX } else { 0 };
    targets.roots.iter().filter_map(bit).fold(unknown, |all, bit| all | bit)
}

/// For each block, what any lane may have touched between the sub-group's last meeting and that
/// block's turn. That includes the arms of a branch that run before the block's own.
fn touched_earlier(
    kernel: &Kernel,
    blocks: &[Block],
    touched: &FxHashMap<Value, Touched>,
) -> SecondaryMap<Block, Touched> {
    let (function, mut earlier) = (&kernel.function, SecondaryMap::<Block, Touched>::new());
    let all_meet = |op: &Op| op.is_rendezvous() && !matches!(op, Op::Collective(it) if !it.uniform);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, &block) in blocks.iter().enumerate() {
            let insts = &function[block].insts;
            if insts.last().is_some_and(|&last| all_meet(&function[last].op)) {
                continue;
            }
            let own = insts.iter().filter_map(|inst| touched.get(inst));
            let after = own.fold(earlier[block], |all, &own| all.with(own));
            for next in function.successors(block).chain(blocks.get(index + 1).copied()) {
                let joined = earlier[next].with(after);
                let grows = std::mem::replace(&mut earlier[next], joined) != joined;
                changed |= grows && kernel.cfg.goes_back(block, next);
            }
        }
    }
    earlier
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::planned;

    /// How many waits there are before accesses, and how many at the headers of loops.
    fn waits(body: &str) -> (usize, usize) {
        let (kernel, plan) = planned(body, false);
        let lockstep = Lockstep::new(&kernel, &plan);
        (lockstep.waits_before.len(), lockstep.waits_at_start.iter().count())
    }

    #[test]
    fn lanes_wait_only_between_accesses_that_may_conflict() {
        assert_eq!(waits("a[i] += b[i];"), (0, 0));
        assert_eq!(waits("a[b[i]] = 1;"), (0, 0));
        assert_eq!(waits("a[b[i]] += a[0] + a[1];"), (1, 0));
        assert_eq!(waits("t[b[i]] = 1; barrier(CLK_LOCAL_MEM_FENCE); a[i] = t[0];"), (0, 0));
    }

    #[test]
    fn a_loop_whose_waits_can_be_skipped_gets_one_at_its_header() {
        assert_eq!(waits("for (int j = 0; j < b[i]; j++) a[b[j]] = j;"), (1, 0));
        assert_eq!(waits("for (int j = 0; j < b[i]; j++) if (b[j]) a[b[j]] = j;"), (1, 1));
    }

    #[test]
    fn no_lane_waits_inside_a_loop_that_retries_a_swap() {
        let body = "int old; do old = a[0]; while (atomic_cmpxchg(a, old, 2 * old) != old);";
        assert_eq!(waits(body), (0, 0));
    }
}
