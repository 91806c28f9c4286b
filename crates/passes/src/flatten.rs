//! Inlines everything that a kernel calls into one function, and optimises that function.

use std::sync::Arc;

use clscope_ir::debug::Locations;
use clscope_ir::{ExitKind, Function, FunctionId, Kernel, Module, Op, OpKind, Value};
use rustc_hash::FxHashMap;

use crate::arguments::read_arguments;
use crate::inline::inline;
use crate::promote::promote;
use crate::unroll::unroll;
use crate::{Cfg, Editor, Pointers, Root, lanes, simplify};

/// The size limit of a flattened kernel. Inlining can multiply the size at each level of calls.
const MAX_VALUES: usize = 2_000_000;

pub struct Flat {
    /// The kernel's function, which contains no `Call`.
    pub function: Function,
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

#[derive(Debug, thiserror::Error)]
pub enum FlattenError {
    #[error("recursion, in `{0}`")]
    Recursion(String),
    #[error("more than {MAX_VALUES} operations once its calls are inlined")]
    TooLarge,
    #[error("{0}")]
    Unsupported(Arc<str>),
}

pub fn flatten(
    module: &Module,
    kernel: &Kernel,
    variables: SourceVariables,
) -> Result<Flat, FlattenError> {
    let mut locations = module.debug.locations.extension();
    let mut done = FxHashMap::<FunctionId, Function>::default();
    let order = callees_first(module, kernel.function)?;
    let as_written: usize = order.iter().map(|&id| module.functions[id].values.len()).sum();
    for &id in &order {
        let own = begin_variables(&module.functions[id], variables);
        if own.callees().map(|callee| done[&callee].values.len()).sum::<usize>() > MAX_VALUES {
            return Err(FlattenError::TooLarge);
        }
        let inlined = Editor::rewrite(own, |editor, value, inst| {
            let Op::Call(callee) = inst.op else { return false };
            inline(editor, &mut locations, value, &done[&callee]);
            true
        });
        let function = optimise(inlined.validated("inline"), variables);
        // Calls that have multiplied this far without folding away are taken to go on doing so.
        // Inlining all the way to the bound would take seconds and much memory.
        let has_multiplied = function.values.len() > (4 * as_written).max(MAX_VALUES / 100);
        done.insert(id, if id == kernel.function { function } else { end_variables(function) });
        if has_multiplied && projected_size(module, &order, &done) > MAX_VALUES {
            return Err(FlattenError::TooLarge);
        }
    }
    let function = done.remove(&kernel.function).expect("the kernel comes last");
    let parameters: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.kind).collect();
    let function = optimise(read_arguments(function, &parameters), variables);
    for (_, inst) in function.insts() {
        if let Op::Unsupported(name) = &inst.op {
            return Err(FlattenError::Unsupported(name.clone()));
        }
    }
    Ok(Flat { function, locations })
}

/// The values that copies of the finished functions would add up to in the last function of `order`.
fn projected_size(
    module: &Module,
    order: &[FunctionId],
    done: &FxHashMap<FunctionId, Function>,
) -> usize {
    let (mut sizes, mut size) = (FxHashMap::default(), 0);
    for &id in order {
        size = match done.get(&id) {
            Some(function) => function.values.len(),
            None => {
                module.functions[id].callees().map(|it| sizes[&it]).fold(0, usize::saturating_add)
            }
        };
        sizes.insert(id, size);
    }
    size
}

fn callees_first(module: &Module, root: FunctionId) -> Result<Vec<FunctionId>, FlattenError> {
    let callees = |id: FunctionId| module.functions[id].callees();
    let mut finished = FxHashMap::from_iter([(root, false)]);
    let (mut order, mut stack) = (Vec::new(), vec![(root, callees(root))]);
    while let Some((id, rest)) = stack.last_mut() {
        match rest.next().map(|callee| (callee, finished.get(&callee))) {
            Some((_, Some(true))) => {}
            Some((callee, Some(false))) => {
                return Err(FlattenError::Recursion(module.functions[callee].name.clone()));
            }
            Some((callee, None)) => {
                finished.insert(callee, false);
                stack.push((callee, callees(callee)));
            }
            None => {
                finished.insert(*id, true);
                order.push(*id);
                stack.pop();
            }
        }
    }
    Ok(order)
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
fn end_variables(function: Function) -> Function {
    if function.variables.is_empty() {
        return function;
    }
    let escaped = Pointers::new(&function, &Cfg::new(&function)).escaped;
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
