//! Inlines what a kernel calls, where that pays, and optimises the result.

use std::sync::Arc;

use clscope_ir::debug::Locations;
use clscope_ir::{Access, ExitKind, Function, FunctionId, Kernel, Module, Op, OpKind, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::arguments::read_arguments;
use crate::call_graph::CallGraph;
use crate::inline::inline;
use crate::promote::promote;
use crate::routines::{Routines, propagate_constants, reachable, with_variables_per_call};
use crate::unroll::unroll;
use crate::{Cfg, Editor, Pointers, Root, lanes, simplify};

/// The size limit of a flattened kernel. Inlining can multiply the size at each level of calls.
const MAX_VALUES: usize = 2_000_000;

/// Inlining a function pays until its copies would add up to this many values.
const MAX_COPIED_VALUES: usize = 30_000;
/// A function takes in callees up to this many values, and really calls the largest of any more.
const MAX_INLINED_VALUES: usize = 50_000;
/// The same for a kernel that would have over `HUGE_VALUES` with every call inlined as written.
/// Compiling such a kernel takes far longer than its calls do.
const MAX_INLINED_IN_HUGE: usize = 4_000;
const HUGE_VALUES: usize = 500_000;
/// A call of a function with fewer values than this costs more than a copy of it.
const MIN_ROUTINE_VALUES: usize = 64;
/// The most parameters, and the most results, that a real call can pass.
pub const MAX_CALL_VALUES: usize = 256;

pub struct Flat {
    /// The kernel's function. It calls nothing but the routines.
    pub function: Function,
    pub routines: Routines,
    /// Some routine can call itself, directly or not.
    pub recurses: bool,
    /// The module's locations, and a new one for each inlined copy of a location.
    pub locations: Locations,
}

/// What to do with the debug information about source variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceVariables {
    /// Remove `Declare` and `Bind`, so that variables can be promoted to SSA values.
    Drop,
    /// Keep `Declare` and `Bind`; declared variables then stay in memory.
    Keep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    /// Leave no call. A kernel that recurses, or would grow too large, is refused.
    Everything,
    /// Keep recursive functions, and large ones with many callers, as routines. A function in which
    /// work-items may wait for each other is always inlined.
    WhereItPays,
}

#[derive(Debug, thiserror::Error)]
pub enum FlattenError {
    #[error("recursion, in `{0}`")]
    Recursion(String),
    #[error("a barrier or group function in `{0}`, which is recursive")]
    RecursiveBarrier(String),
    #[error(
        "more than {MAX_CALL_VALUES} scalar parameters or results in `{0}`, which is recursive"
    )]
    RecursiveSignature(String),
    #[error("more than {MAX_VALUES} operations once its calls are inlined")]
    TooLarge,
    #[error("{0}")]
    Unsupported(Arc<str>),
}

pub fn flatten(
    module: &Module,
    kernel: &Kernel,
    variables: SourceVariables,
    inlining: Inlining,
) -> Result<Flat, FlattenError> {
    let graph = CallGraph::new(module, kernel.function);
    let head = graph.order.iter().find(|id| graph.cycle_heads.contains(id));
    if let Some(&id) = head.filter(|_| {
        inlining == Inlining::Everything || graph.cycle_heads.contains(&kernel.function)
    }) {
        return Err(FlattenError::Recursion(module.functions[id].name.clone()));
    }
    let copied =
        |id: &FunctionId| module.functions[*id].values.len().saturating_mul(graph.copies[id]);
    let is_huge = graph.order.iter().map(copied).fold(0, usize::saturating_add) > HUGE_VALUES;
    let (done, keeps_pointers) = Default::default();
    let locations = module.debug.locations.extension();
    let mut flattener = Flattener {
        module,
        graph: &graph,
        variables,
        inlining,
        max_inlined: if is_huge { MAX_INLINED_IN_HUGE } else { MAX_INLINED_VALUES },
        locations,
        done,
        keeps_pointers,
    };
    graph.order.iter().try_for_each(|&id| flattener.add(id))?;
    let flat = flattener.finish(kernel);
    for (_, inst) in flat.routines.values().chain([&flat.function]).flat_map(Function::insts) {
        if let Op::Unsupported(name) = &inst.op {
            return Err(FlattenError::Unsupported(name.clone()));
        }
    }
    Ok(flat)
}

struct Flattener<'a> {
    module: &'a Module,
    graph: &'a CallGraph,
    variables: SourceVariables,
    inlining: Inlining,
    max_inlined: usize,
    locations: Locations,
    /// The functions that have had their own calls inlined, and have been optimised.
    done: FxHashMap<FunctionId, Function>,
    /// For each routine, whether a pointer that it is given may outlive the call.
    keeps_pointers: FxHashMap<FunctionId, bool>,
}

impl Flattener<'_> {
    fn is_routine(&self, id: FunctionId) -> bool {
        self.graph.cycle_heads.contains(&id) || self.keeps_pointers.contains_key(&id)
    }

    /// The function's callees must have been added, except those that close a cycle.
    fn add(&mut self, id: FunctionId) -> Result<(), FlattenError> {
        let (module, order) = (self.module, &self.graph.order);
        let own = begin_variables(&module.functions[id], self.variables);
        self.call_largest_callees(&own);
        let inlined: FxHashSet<FunctionId> =
            own.callees().filter(|&it| !self.is_routine(it)).collect();
        let copied = own.callees().filter(|callee| inlined.contains(callee));
        if copied.map(|callee| self.done[&callee].values.len()).sum::<usize>() > MAX_VALUES {
            return Err(FlattenError::TooLarge);
        }
        let function = Editor::rewrite(own, |editor, value, inst| {
            let Op::Call(callee) = inst.op else { return false };
            inlined.contains(&callee) && {
                inline(editor, &mut self.locations, value, &self.done[&callee]);
                true
            }
        });
        let mut function = optimise(function.validated("inline"), self.variables);
        let size = function.values.len();
        if order.last() != Some(&id) {
            function = end_variables(function, |callee| self.may_keep_pointers(callee));
        }
        let is_called = self.should_be_called(id, &function)?;
        self.done.insert(id, function);
        if is_called {
            self.make_routine(id);
        }
        // Calls that have multiplied this far without folding away are taken to go on doing so.
        // Inlining all the way to the bound would take seconds and much memory.
        let as_written =
            || order.iter().map(|&id| module.functions[id].values.len()).sum::<usize>();
        let has_multiplied = size > MAX_VALUES / 100 && size > 4 * as_written();
        match has_multiplied && self.projected_size() > MAX_VALUES {
            true => Err(FlattenError::TooLarge),
            false => Ok(()),
        }
    }

    fn make_routine(&mut self, id: FunctionId) {
        self.keeps_pointers.insert(id, self.keeps_pointers(&self.done[&id]));
    }

    fn should_be_called(&self, id: FunctionId, function: &Function) -> Result<bool, FlattenError> {
        if self.graph.cycle_heads.contains(&id) {
            let name = function.name.clone();
            return match function.insts().any(|(_, inst)| inst.op.is_rendezvous()) {
                true => Err(FlattenError::RecursiveBarrier(name)),
                false if !fits_a_call(function) => Err(FlattenError::RecursiveSignature(name)),
                false => Ok(true),
            };
        }
        Ok(self.graph.call_sites.get(&id) > Some(&1)
            && function.values.len().saturating_mul(self.graph.copies[&id]) > MAX_COPIED_VALUES
            && self.may_be_called(function))
    }

    fn may_be_called(&self, function: &Function) -> bool {
        self.inlining == Inlining::WhereItPays
            && function.values.len() >= MIN_ROUTINE_VALUES
            && fits_a_call(function)
            && !function.insts().any(|(_, inst)| may_wait(&inst.op))
    }

    /// Makes routines of a function's largest callees, until the rest are small enough to inline.
    /// A long function is slow to compile, and much of a large program never runs.
    fn call_largest_callees(&mut self, caller: &Function) {
        let mut sites = FxHashMap::<FunctionId, usize>::default();
        for callee in caller.callees().filter(|&it| !self.is_routine(it)) {
            *sites.entry(callee).or_default() += 1;
        }
        let size = |id| self.done[&id].values.len();
        let mut callees: Vec<_> = sites.into_iter().map(|(id, n)| (n * size(id), n, id)).collect();
        callees.sort_unstable();
        let mut total: usize = callees.iter().map(|&(values, ..)| values).sum();
        while total > self.max_inlined
            && let Some((values, sites, callee)) = callees.pop()
        {
            // A function that only wraps another gains nothing by calling it.
            let is_wrapped = sites == 1 && total - values < self.max_inlined / 10;
            if !is_wrapped && self.may_be_called(&self.done[&callee]) {
                self.make_routine(callee);
            }
            total -= values;
        }
    }

    /// A routine that has not been looked at yet is taken to keep them.
    fn may_keep_pointers(&self, routine: FunctionId) -> bool {
        self.keeps_pointers.get(&routine) != Some(&false)
    }

    fn keeps_pointers(&self, function: &Function) -> bool {
        Pointers::new(function, &Cfg::new(function)).leaks_unknown
            || function.callees().any(|callee| self.may_keep_pointers(callee))
    }

    /// The values that copies of the finished functions would add up to in the kernel.
    fn projected_size(&self) -> usize {
        let (mut sizes, mut size) = (FxHashMap::default(), 0);
        for &id in &self.graph.order {
            let inlined = self.module.functions[id].callees().filter(|&it| !self.is_routine(it));
            let of_callees = || inlined.map(|it| sizes[&it]).fold(0, usize::saturating_add);
            size = self.done.get(&id).map_or_else(of_callees, |function| function.values.len());
            sizes.insert(id, size);
        }
        size
    }

    fn finish(mut self, kernel: &Kernel) -> Flat {
        let optimise = |function| optimise(function, self.variables);
        let function = self.done.remove(&kernel.function).expect("the kernel comes last");
        let parameters: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.kind).collect();
        let mut function = optimise(read_arguments(function, &parameters));
        // Constant arguments have folded some calls away, so only the rest are numbered.
        let (mut routines, mut keys) = (Routines::new(), FxHashMap::default());
        let mut pending: Vec<FunctionId> = function.callees().collect();
        while let Some(id) = pending.pop() {
            if let Some(routine) = self.done.remove(&id) {
                pending.extend(routine.callees());
                keys.insert(id, routines.push(routine));
            }
        }
        for caller in routines.values_mut().chain([&mut function]) {
            for inst in caller.values.values_mut() {
                if let Op::Call(callee) = &mut inst.op {
                    *callee = keys.get(callee).copied().unwrap_or(*callee);
                }
            }
        }
        let callers_first = self.graph.order.iter().rev().filter_map(|id| keys.get(id).copied());
        propagate_constants(&mut function, &mut routines, callers_first, optimise);
        let mut recurses = false;
        for id in routines.keys().filter(|_| !self.graph.cycle_heads.is_empty()) {
            if reachable(&routines, &routines[id]).contains(id) {
                (routines[id], recurses) = (with_variables_per_call(routines[id].clone()), true);
            }
        }
        Flat { function, routines, recurses, locations: self.locations }
    }
}

fn fits_a_call(function: &Function) -> bool {
    let returns = function.blocks.values().filter(|it| it.exit.kind == ExitKind::Return);
    let mut passed =
        returns.map(|it| &it.exit.args[..]).chain([&function[function.entry()].params[..]]);
    passed.all(|values| values.len() <= MAX_CALL_VALUES)
}

/// Whether a work-item may have to stop at this operation, or at a loop around it, for another.
fn may_wait(op: &Op) -> bool {
    op.is_rendezvous() || matches!(op, Op::Atomic(_) | Op::Load(Access { volatile: true, .. }))
}

/// Prepares a function for inlining, and starts each variable's lifetime at its entry. Vector
/// accesses are narrowed here, because after promotion a lane that the source reads but never uses
/// would look unread.
fn begin_variables(original: &Function, variables: SourceVariables) -> Function {
    let mut function = original.clone();
    if variables == SourceVariables::Drop {
        let wanted = |&value: &Value| original[value].op.kind() != OpKind::DebugInfo;
        function.blocks.values_mut().for_each(|block| block.insts.retain(wanted));
    }
    let mut editor = Editor::new(lanes::narrow(simplify(function)));
    let entry = editor.function.entry();
    let (insts, exit) = editor.open(entry);
    editor.function.variables.keys().for_each(|id| editor.effect(Op::Begin(id), &[]));
    insts.into_iter().for_each(|value| editor.keep(value));
    editor.close(exit);
    editor.finish().validated("begin_variables")
}

/// Marks the end of each variable whose address may outlive the function.
fn end_variables(function: Function, keeps_pointers: impl Fn(FunctionId) -> bool) -> Function {
    if function.variables.is_empty() {
        return function;
    }
    let Pointers { mut escaped, targets, .. } = Pointers::new(&function, &Cfg::new(&function));
    for (_, inst) in function.insts() {
        if matches!(inst.op, Op::Call(callee) if keeps_pointers(callee)) {
            escaped.extend(inst.args.iter().flat_map(|&arg| &targets[arg].roots));
        }
    }
    let variables = function.variables.keys().filter(|&id| escaped.contains(&Root::Variable(id)));
    let ends: Vec<Op> = variables.map(Op::End).collect();
    let mut editor = Editor::new(function);
    for block in editor.function.blocks.keys() {
        if editor.function[block].exit.kind == ExitKind::Return {
            editor.block = block;
            ends.iter().for_each(|end| editor.effect(end.clone(), &[]));
        }
    }
    editor.finish().validated("end_variables")
}

/// Alternates simplification, promotion and unrolling until none makes progress.
fn optimise(mut function: Function, variables: SourceVariables) -> Function {
    let mut changed = true;
    while changed {
        (function, changed) = promote(simplify(function));
        if !changed && variables == SourceVariables::Drop {
            (function, changed) = unroll(function);
        }
    }
    function
}
