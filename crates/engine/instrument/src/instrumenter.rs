//! The state of one kernel's instrumentation. The other modules add the methods that emit code.

use std::collections::BTreeSet;

use clscope_analysis::{Kernel, Point, Slice};
use clscope_ir::{Block, Builder, Function, FunctionId, Machine, Op, Type, Value};
use clscope_passes::{Slot, Slots};
use clscope_plan::Plan;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::lowered::Lowered;
use crate::resume::Width;
use crate::shadow_needs::ShadowNeeds;
use crate::tables::Tables;

pub(crate) struct Instrumenter<'a> {
    pub kernel: &'a Kernel,
    pub plan: &'a Plan,
    pub width: Width,
    /// The sites whose repeats this pack code counts, as keys without a detail.
    pub counted: &'a BTreeSet<u64>,
    pub needs: &'a ShadowNeeds,
    /// The routine that is being instrumented, or None for the kernel's own code.
    pub routine: Option<FunctionId>,
    pub b: Builder,
    pub context: Value,
    /// The work-item's local linear id.
    pub item: Value,
    pub frame: Value,
    pub values: SecondaryMap<Value, Option<Lowered>>,
    pub parts: FxHashMap<Value, Vec<Lowered>>,
    pub blocks: SecondaryMap<Block, Option<Block>>,
    pub slots: Slots,
    /// The iteration counter of each loop that the kernel's analysis asks to count.
    pub counters: Vec<Slot>,
    /// For each branch that only chooses values, its condition's taint while its arms run, or 0.
    pub choice_taints: FxHashMap<Block, Slot>,
    pub tables: Tables,
    /// Upper bounds of the work-item's ids.
    pub largest: FxHashMap<Value, u64>,
    /// How many sites that count repeats have been emitted so far.
    pub repeats: u32,
    /// The instruction or exit that is being instrumented.
    pub point: Point,
    /// Everything that the kernel computes from values that it reads. It is built on first use.
    pub from_reads: Option<Slice>,
}

impl<'a> Instrumenter<'a> {
    pub(crate) fn new(
        kernel: &'a Kernel,
        plan: &'a Plan,
        width: Width,
        counted: &'a BTreeSet<u64>,
        needs: &'a ShadowNeeds,
        routine: Option<FunctionId>,
    ) -> Instrumenter<'a> {
        let function = &kernel.function;
        let mut b = Builder::new(Function::new(&function.name));
        // A routine finds these two in the call stack instead.
        let mut parameter = || {
            if routine.is_none() {
                b.function.add_param(b.block, Type::I64)
            } else {
                b.constant(Type::I64, 0)
            }
        };
        let (item, frame) = (parameter(), parameter());
        let context = b.emit(Op::Machine(Machine::Context), &[], Type::I64);
        let mut slots = Slots::default();
        let counted_loops = kernel.sync.counted_loops.iter().filter(|_| routine.is_none());
        let counters = counted_loops.map(|_| slots.add(b.constant(Type::I32, 0))).collect();
        let first = routine.map_or(function.entry(), |id| function.routines[id]);
        let mut blocks = SecondaryMap::new();
        blocks[first] = Some(b.block);
        let tables = Tables { exchange: 2 * kernel.objects.private_bytes, ..Tables::default() };
        let (values, parts) = Default::default();
        let largest =
            FxHashMap::from_iter(routine.is_none().then(|| (item, plan.most_items() - 1)));
        Instrumenter {
            kernel,
            plan,
            width,
            counted,
            needs,
            routine,
            b,
            context,
            item,
            frame,
            values,
            parts,
            blocks,
            slots,
            counters,
            choice_taints: FxHashMap::default(),
            tables,
            largest,
            repeats: 0,
            point: Point { block: first, value: None },
            from_reads: None,
        }
    }

    pub(crate) fn defined(&mut self, value: Value) -> Lowered {
        Lowered { value, object: None, windows: SmallVec::new(), shadow: self.no_shadow() }
    }
}
