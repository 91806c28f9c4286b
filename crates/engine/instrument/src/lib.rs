//! Instruments a kernel: lowers it to unchecked machine operations, with every check made explicit.
//!
//! A check is an inline fast path that can only conclude "nothing to report". In any other case it
//! makes a request to the run-time, which then carries out the whole operation.
//!
//! This crate knows nothing of SIMD lanes or of back ends.

mod access;
mod atomics;
mod bounds;
mod compact;
mod copies;
mod definedness;
mod emit;
mod images;
mod place;
mod pointer;
mod prefetch;
mod probes;
mod profile;
mod race;
mod repeats;
mod results;
mod resume;
mod services;
mod shadow_needs;

use std::collections::BTreeSet;
use std::sync::Arc;

use clscope_abi::{Reason, Request, SCRATCH, Step, Suspension, field};
use clscope_analysis::{Kernel, MOST_LANES, Point, Slice};
use clscope_base::{Error, NdRange};
use clscope_ir::{BinaryOp, Block, Builder, Comparison, Edge, ExitKind, Function, Inst, Loc};
use clscope_ir::{Machine, Op, Query, Type, Value};
use clscope_passes::{Arms, Root, Slot, Slots, branches_to_selects, code_motion, simplify};
use clscope_plan::Plan;
use clscope_profile::Probes;
use clscope_race::Record;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use definedness::Shadow;
use pointer::Window;
use resume::Width;
use shadow_needs::ShadowNeeds;

/// The limit on what a group keeps across barriers. Generated code reaches saved values by 32-bit
/// displacements, and each thread needs this memory for its own group.
const MAX_KEPT_BYTES: u64 = 2 << 30;

/// Which branches become selects. A select of floats compiles to a branch anyway.
const ARMS: Arms = Arms { max_insts: 3, selects_floats: false };

/// What the run-time needs to know about the generated code.
#[derive(Default)]
pub struct Tables {
    pub requests: Vec<Step<Request>>,
    pub suspensions: Vec<Step<Suspension>>,
    pub sites: Vec<Loc>,
    /// The offset in a frame of the area for the operands and results of suspensions.
    pub exchange: u64,
    pub frame_bytes: u64,
    /// The size of the values that a group's work-items save across suspensions.
    pub saved_bytes: u64,
    pub probes: Option<Arc<Probes>>,
}

impl Tables {
    /// Refuses a group whose saved values, plus `private` bytes of variables, exceed the limit.
    pub fn check_kept_bytes(&self, kernel: &Kernel, private: u64) -> Result<(), Error> {
        match self.saved_bytes + private < MAX_KEPT_BYTES {
            true => Ok(()),
            false => Err(kernel.unsupported(format!(
                "more than {} GiB of private memory that one group keeps across barriers",
                MAX_KEPT_BYTES >> 30
            ))),
        }
    }
}

/// The source locations that may access an object with a race shadow. A race record names a
/// location by its index in this list.
fn race_sites(kernel: &Kernel, plan: &Plan) -> Vec<Loc> {
    let has_shadow = |&root: &Root| plan.object(kernel.objects.id(root)).granule.is_some();
    let is_site = |inst: &Inst| {
        let mut all =
            inst.accesses().into_iter().map(|it| &kernel.pointers.targets[inst.args[it.pointer]]);
        all.any(|targets| targets.unknown || targets.roots.iter().any(has_shadow))
    };
    let insts = kernel.function.insts().filter(|(_, inst)| is_site(inst));
    BTreeSet::from_iter(insts.map(|(_, inst)| inst.loc)).into_iter().collect()
}

/// The values in the instrumented function that represent one value of the kernel.
#[derive(Clone)]
struct Lowered {
    /// The value itself, or for a pointer its offset in its object.
    value: Value,
    /// For a pointer, the address of its object's descriptor.
    object: Option<Value>,
    windows: SmallVec<[Window; 1]>,
    shadow: Shadow,
}

struct Instrumenter<'a> {
    kernel: &'a Kernel,
    plan: &'a Plan,
    width: Width,
    /// The sites whose repeats this pack code counts, as keys without a detail.
    counted: &'a BTreeSet<u64>,
    needs: ShadowNeeds,
    b: Builder,
    context: Value,
    /// The work-item's local linear id.
    item: Value,
    frame: Value,
    values: SecondaryMap<Value, Option<Lowered>>,
    parts: FxHashMap<Value, Vec<Lowered>>,
    blocks: SecondaryMap<Block, Option<Block>>,
    slots: Slots,
    /// The iteration counter of each loop that the kernel's analysis asks to count.
    counters: Vec<Slot>,
    tables: Tables,
    /// Upper bounds of the work-item's ids.
    largest: FxHashMap<Value, u64>,
    /// How many sites that count repeats have been emitted so far.
    repeats: u32,
    /// The instruction or exit that is being instrumented.
    point: Point,
    /// Everything that the kernel computes from values that it reads. It is built on first use.
    from_reads: Option<Slice>,
}

/// Instruments a kernel for work-items that run one by one, with the checks that `plan` asks for.
pub fn instrument(kernel: &Kernel, plan: &Plan) -> Result<(Function, Tables), Error> {
    let too_wide = |inst: &Inst| matches!(inst.op, Op::Load(it) | Op::Store(it) if it.lanes as usize > MOST_LANES);
    if kernel.function.insts().any(|(_, inst)| too_wide(inst)) {
        return Err(kernel.unsupported(format!("a vector of more than {MOST_LANES} lanes")));
    }
    if race_sites(kernel, plan).len() > Record::SITES {
        let what = format!("shared memory at more than {} places", Record::SITES);
        return Err(kernel.unsupported(what));
    }
    let (function, tables) = with_checks(kernel, plan, Width::Scalar, &BTreeSet::new());
    tables.check_kept_bytes(kernel, 0)?;
    if tables.requests.iter().any(|step| step.operands.len() > SCRATCH) {
        return Err(kernel.unsupported("a `printf` with too many values"));
    }
    let function = code_motion(simplify(branches_to_selects(simplify(function), ARMS)));
    Ok((function, tables))
}

/// Instruments a kernel for packs. [`instrument`] must have accepted the plan, and the tables that
/// it returned apply to this code too.
pub fn instrument_packs(kernel: &Kernel, plan: &Plan, counted: &BTreeSet<u64>) -> Function {
    with_checks(kernel, plan, Width::Pack, counted).0
}

/// Packs and single work-items take over from each other at barriers, so they must save the same
/// values at the same offsets. So neither `width` nor `counted` may change the control flow.
fn with_checks(
    kernel: &Kernel,
    plan: &Plan,
    width: Width,
    counted: &BTreeSet<u64>,
) -> (Function, Tables) {
    let mut instrumenter = Instrumenter::new(kernel, plan, width, counted);
    instrumenter.tables.probes = plan.profiles.then(|| Arc::new(Probes::new(kernel)));
    kernel.cfg.order.iter().for_each(|&block| instrumenter.block(block));
    let Instrumenter { b, slots, mut tables, .. } = instrumenter;
    let function = simplify(slots.resolve(b.function));
    (resume::run_items(function, kernel, plan, width, &mut tables), tables)
}

impl<'a> Instrumenter<'a> {
    fn new(
        kernel: &'a Kernel,
        plan: &'a Plan,
        width: Width,
        counted: &'a BTreeSet<u64>,
    ) -> Instrumenter<'a> {
        let mut b = Builder::new(Function::new(&kernel.function.name));
        let [item, frame] = [(); 2].map(|()| b.function.add_param(b.block, Type::I64));
        let context = b.emit(Op::Machine(Machine::Context), &[], Type::I64);
        let mut slots = Slots::default();
        let counters =
            kernel.sync.counted_loops.iter().map(|_| slots.add(b.constant(Type::I32, 0))).collect();
        let mut blocks = SecondaryMap::new();
        blocks[kernel.function.entry()] = Some(b.block);
        let tables = Tables {
            exchange: 2 * kernel.objects.private_bytes,
            sites: race_sites(kernel, plan),
            ..Tables::default()
        };
        let (values, parts) = Default::default();
        let needs = ShadowNeeds::new(kernel, plan);
        let largest = FxHashMap::from_iter([(item, plan.most_items() - 1)]);
        Instrumenter {
            kernel,
            plan,
            width,
            counted,
            needs,
            b,
            context,
            item,
            frame,
            values,
            parts,
            blocks,
            slots,
            counters,
            tables,
            largest,
            repeats: 0,
            point: Point { block: kernel.function.entry(), value: None },
            from_reads: None,
        }
    }

    fn get(&mut self, value: Value) -> Lowered {
        match &self.values[value] {
            Some(lowered) => lowered.clone(),
            None => self.pure(value, &self.kernel.function[value]),
        }
    }

    fn defined(&mut self, value: Value) -> Lowered {
        Lowered { value, object: None, windows: SmallVec::new(), shadow: self.no_shadow() }
    }

    /// The instrumented block that corresponds to one of the kernel's. It is created on first use.
    fn copy_of(&mut self, old: Block) -> Block {
        if let Some(new) = self.blocks[old] {
            return new;
        }
        let new = self.b.new_block();
        self.blocks[old] = Some(new);
        for &param in &self.kernel.function[old].params {
            self.values[param] = Some(self.param_for(new, param));
        }
        new
    }

    fn block(&mut self, old: Block) {
        let data = &self.kernel.function[old];
        (self.b.block, self.point) = (self.copy_of(old), Point { block: old, value: None });
        if self.kernel.cfg.starts_cycle(old) {
            self.begin_iteration(old);
        }
        let record = self.begin_record(old);
        for &value in &data.insts {
            (self.b.loc, self.point.value) = (self.kernel.function[value].loc, Some(value));
            self.record(record, value);
            self.inst(old, value);
        }
        (self.b.loc, self.point.value) = (data.exit.loc, None);
        self.exit(old);
    }

    fn inst(&mut self, block: Block, value: Value) {
        let inst = &self.kernel.function[value];
        self.prefetch(value);
        let mut results = Vec::new();
        match inst.op {
            Op::Part(index) => results.push(self.parts[&inst.args[0]][index as usize].clone()),
            Op::Const(_)
            | Op::Undef(_)
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::Convert(_)
            | Op::Select
            | Op::Fma
            | Op::Native(_)
            | Op::Concat
            | Op::Slice(_)
            | Op::Query(_)
            | Op::Argument(_)
            | Op::ArgumentField { .. }
            | Op::Variable(_)
            | Op::Global(_)
            | Op::Offset
            | Op::Confine { .. }
            | Op::SpaceOf => results.push(self.pure(value, inst)),
            Op::Load(access) => results = self.load(value, access),
            Op::Store(access) => self.store(value, access),
            Op::Copy { align } | Op::Fill { align } => self.copy_or_fill(value, align),
            Op::Atomic(atomic) => results.push(self.atomic(value, atomic)),
            Op::Image(op) => results = self.image(value, op),
            Op::Begin(id) => self.begin(Root::Variable(id)),
            Op::End(id) => self.set_death_flag(Root::Variable(id), true),
            Op::Barrier => results = self.rendezvous(block, value, Reason::Barrier),
            Op::Collective(it) => results = self.rendezvous(block, value, Reason::Collective(it)),
            Op::AsyncCopy { element } => {
                results = self.rendezvous(block, value, Reason::AsyncCopy { element })
            }
            Op::AsyncWait => results = self.rendezvous(block, value, Reason::AsyncWait),
            Op::Fence if self.plan.synchronises => self.delegate(value, Request::Fence),
            Op::AssertionFailed => self.delegate(value, Request::AssertionFailed),
            Op::Printf(ref arguments) => {
                self.delegate(value, Request::Printf(arguments.clone()));
                results.push(self.result_of(value, self.scratch(), 0, Type::I32));
            }
            Op::Check(fault) => self.check(fault, inst.args[0]),
            Op::Machine(Machine::Request(probe)) => self.probe(probe),
            Op::Fence | Op::Declare(_) | Op::Bind { .. } => {}
            Op::Param | Op::Call(_) | Op::External(_) | Op::Unsupported(_) | Op::Machine(_) => {
                unreachable!("a flattened kernel has no {:?} among its instructions", inst.op)
            }
        }
        if inst.ty == Type::Void {
            self.parts.insert(value, results);
        } else {
            self.values[value] = results.pop();
        }
    }

    fn pure(&mut self, value: Value, inst: &Inst) -> Lowered {
        let args: SmallVec<[Lowered; 3]> = inst.args.iter().map(|&arg| self.get(arg)).collect();
        let mut lowered = self.pointer_operation(inst, &args).unwrap_or_else(|| {
            let plain = match inst.op {
                Op::Undef(_) => self.b.constant(inst.ty, 0),
                Op::Query(query) => self.query(query),
                Op::ArgumentField { index, offset } => {
                    let place = self.kernel.objects.of(Root::Argument(index)).place.unwrap_or(0);
                    let arguments = self.fixed(self.context, field!(Context.arguments));
                    let field = Op::Machine(Machine::Fixed(place as i32 + offset as i32));
                    let byte = if inst.ty == Type::Bool { Type::I8 } else { inst.ty };
                    let field = self.b.emit(field, &[arguments], byte);
                    self.b.reinterpret(field, inst.ty)
                }
                _ => {
                    let args: SmallVec<[Value; 3]> = args.iter().map(|arg| arg.value).collect();
                    self.b.emit(inst.op.clone(), &args, inst.ty)
                }
            };
            self.defined(plain)
        });
        lowered.shadow = self.shadow_of(value, inst, &args);
        lowered
    }

    fn query(&mut self, query: Query) -> Value {
        let offset = match query {
            Query::LocalLinearId => return self.item,
            Query::LocalId(axis) if self.plan.has_flat_groups => {
                return if axis == 0 { self.item } else { self.word(0) };
            }
            Query::LocalSize(axis) | Query::EnqueuedLocalSize(axis)
                if let Some(size) = self.plan.group_size =>
            {
                return self.word(size[usize::from(axis)]);
            }
            Query::LocalId(axis) => {
                let ids = self.fixed(self.context, field!(Context.local_ids));
                let own = emit::element(&mut self.b, ids, self.item, 8);
                let id = self.b.emit(Op::Machine(Machine::LocalId(axis)), &[own], Type::I64);
                let largest = self.plan.group_size.map(|size| size[usize::from(axis)] - 1);
                self.largest.insert(id, largest.unwrap_or(NdRange::MAX_GROUP_SIZE));
                return id;
            }
            Query::GlobalId(axis) => {
                let start = self.fixed(self.context, field!(Context.group_start[axis]));
                let local = self.query(Query::LocalId(axis));
                return self.b.binary(BinaryOp::Add, start, local);
            }
            Query::Dimensions => field!(Context.dimensions),
            Query::MaxSubGroupSize => field!(Context.sub_group_size),
            Query::GroupId(axis) => field!(Context.group_id[axis]),
            Query::GlobalSize(axis) => field!(Context.global_size[axis]),
            Query::LocalSize(axis) => field!(Context.local_size[axis]),
            Query::EnqueuedLocalSize(axis) => field!(Context.enqueued_local_size[axis]),
            Query::GroupCount(axis) => field!(Context.group_count[axis]),
            Query::GlobalOffset(axis) => field!(Context.global_offset[axis]),
        };
        self.fixed(self.context, offset)
    }

    fn exit(&mut self, old: Block) {
        let (function, exit) = (&self.kernel.function, &self.kernel.function[old].exit);
        if exit.edges.is_empty() {
            if exit.kind == ExitKind::Unreachable {
                self.request(Request::Unreachable, &[]);
            }
            return self.b.exit(ExitKind::Return, &[], Vec::new());
        }
        let tested = exit.args.first().map(|&arg| self.get(arg));
        if let Some(tested) = &tested {
            let defined = self.b.compare_with(Comparison::Eq, tested.shadow.origin, 0);
            self.report_unless(defined, Request::UndefinedBranch, tested.shadow.origin);
        }
        for (found, &counter) in self.kernel.sync.counted_loops.iter().zip(&self.counters) {
            if !found.blocks.contains(&old)
                && function.successors(old).any(|next| next == found.header)
            {
                let zero = self.b.constant(Type::I32, 0);
                self.slots.set(&self.b, counter, zero);
            }
        }
        let mut copy = |edge: &Edge| {
            let mut args = Vec::new();
            for (&param, &arg) in function[edge.block].params.iter().zip(&edge.args) {
                let arg = self.get(arg);
                self.pass(param, &arg, &mut args);
            }
            Edge { block: self.copy_of(edge.block), args }
        };
        let edges = exit.edges.iter().map(&mut copy).collect();
        self.b.exit(exit.kind.clone(), tested.map(|tested| tested.value).as_slice(), edges);
    }

    /// Adds the block parameters that represent one of the kernel's. [`Self::pass`] must push their
    /// arguments in the same order.
    fn param_for(&mut self, block: Block, old: Value) -> Lowered {
        let ty = self.kernel.function[old].ty;
        let value = self.b.function.add_param(block, if ty == Type::Ptr { Type::I64 } else { ty });
        let mut lowered = self.defined(value);
        lowered.shadow = self.shadow_params(block, self.needs.levels[old], ty);
        let mut word = || self.b.function.add_param(block, Type::I64);
        if self.needs.confined[old] {
            lowered.windows.push(Window { start: word(), bytes: word(), element: 0 });
        }
        lowered.object = (ty == Type::Ptr).then(word);
        lowered
    }

    fn pass(&mut self, param: Value, arg: &Lowered, args: &mut Vec<Value>) {
        args.push(arg.value);
        self.pass_shadow(self.needs.levels[param], arg, args);
        if self.needs.confined[param] {
            let window = self.innermost_window(arg);
            args.extend([window.start, window.bytes]);
        }
        args.extend(arg.object);
    }
}
