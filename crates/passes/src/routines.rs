//! The functions that a kernel really calls, because inlining them would not pay or not end.

use clscope_ir::{BinaryOp, Function, FunctionId, Inst, Machine, Op, Type, Value};
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};

use crate::Editor;
use crate::inline::append;

/// How deeply real calls may nest.
pub const MAX_CALL_DEPTH: u64 = 1024;

/// A `Call` in the kernel or in a routine names a routine by its key here.
pub type Routines = PrimaryMap<FunctionId, Function>;

/// Puts the routines' blocks after the kernel's own, so that one analysis sees them all.
pub fn link(mut kernel: Function, routines: impl Iterator<Item = Function>) -> Function {
    for routine in routines {
        let first = append(&mut kernel, &routine, |loc| loc);
        kernel.routines.push(first);
    }
    kernel
}

/// The routines that can be reached from a function, directly or not.
pub(crate) fn reachable(routines: &Routines, from: &Function) -> EntitySet<FunctionId> {
    let (mut seen, mut pending) = (EntitySet::new(), vec![from]);
    while let Some(function) = pending.pop() {
        pending.extend(function.callees().filter(|&id| seen.insert(id)).map(|id| &routines[id]));
    }
    seen
}

/// Replaces each parameter that every call gives the same constant, kernel argument or global.
/// Renderers hand dozens of buffers down every call, and a pointer's checks are cheaper when its
/// object is known. Callers must come before their callees in `order`.
pub(crate) fn propagate_constants(
    kernel: &mut Function,
    routines: &mut Routines,
    order: impl Iterator<Item = FunctionId>,
    optimise: impl Fn(Function) -> Function,
) {
    let mut callers = SecondaryMap::<FunctionId, Vec<Option<FunctionId>>>::new();
    for (caller, function) in
        routines.iter().map(|(id, it)| (Some(id), it)).chain([(None, &*kernel)])
    {
        for callee in function.callees() {
            if callers[callee].last() != Some(&caller) {
                callers[callee].push(caller);
            }
        }
    }
    for id in order {
        let functions =
            callers[id].iter().map(|&caller| caller.map_or(&*kernel, |it| &routines[it]));
        let constants = constant_arguments(id, &routines[id], functions);
        if constants.iter().all(Option::is_none) {
            continue;
        }
        for &caller in &callers[id] {
            let function = caller.map_or(&mut *kernel, |caller| &mut routines[caller]);
            for inst in function.values.values_mut().filter(|inst| inst.op == Op::Call(id)) {
                let mut constants = constants.iter();
                inst.args.retain(|_| constants.next().is_some_and(Option::is_none));
            }
        }
        let routine = std::mem::replace(&mut routines[id], Function::new(""));
        routines[id] = optimise(with_constants(routine, constants));
    }
}

/// For each parameter of a routine, the operation that makes it in every call, if there is one.
fn constant_arguments<'a>(
    id: FunctionId,
    routine: &Function,
    callers: impl Iterator<Item = &'a Function>,
) -> Vec<Option<Op>> {
    let params = &routine[routine.entry()].params;
    // The outer option is None until a call has been seen.
    let mut seen: Vec<Option<Option<&Op>>> = vec![None; params.len()];
    for caller in callers {
        for (_, call) in caller.insts().filter(|(_, inst)| inst.op == Op::Call(id)) {
            for ((seen, &param), &arg) in seen.iter_mut().zip(params).zip(&call.args) {
                let is_passed_on = std::ptr::eq(caller, routine) && arg == param;
                let constant = Some(&caller[arg].op).filter(|op| is_the_same_everywhere(op));
                if !is_passed_on {
                    *seen =
                        Some(constant.filter(|_| seen.is_none_or(|earlier| earlier == constant)));
                }
            }
        }
    }
    seen.into_iter().map(|op| op.flatten().cloned()).collect()
}

fn is_the_same_everywhere(op: &Op) -> bool {
    matches!(op, Op::Const(_) | Op::Argument(_) | Op::ArgumentField { .. } | Op::Global(_))
}

fn with_constants(routine: Function, constants: Vec<Option<Op>>) -> Function {
    let entry = routine.entry();
    let mut editor = Editor::new(routine);
    let (insts, exit) = editor.open(entry);
    for (param, constant) in
        std::mem::take(&mut editor.function[entry].params).into_iter().zip(constants)
    {
        let ty = editor.ty(param);
        let made = match constant {
            None => {
                editor.function[entry].params.push(param);
                continue;
            }
            Some(Op::Const(bits)) => editor.constant(ty, bits),
            Some(op) => editor.emit(op, &[], ty),
        };
        editor.replace(param, made);
    }
    insts.into_iter().for_each(|value| editor.keep(value));
    editor.close(exit);
    editor.finish().validated("with_constants")
}

/// Gives each active call of a recursive routine its own copy of the variables that stay in memory.
/// Each variable becomes an array with an element for each depth of call.
pub(crate) fn with_variables_per_call(routine: Function) -> Function {
    let sizes = routine.variables.clone();
    let stride = |id| sizes[id].bytes.next_multiple_of(sizes[id].align.into());
    let own = |editor: &mut Editor, id| {
        let [all, depth] =
            [(Op::Variable(id), Type::Ptr), (Op::Machine(Machine::CallDepth), Type::I64)]
                .map(|(op, ty)| editor.emit(op, &[], ty));
        let offset = editor.binary_with(BinaryOp::Mul, depth, stride(id));
        let start = editor.emit(Op::Offset, &[all, offset], Type::Ptr);
        editor.emit(Op::Confine { bytes: sizes[id].bytes, element: 0 }, &[start], Type::Ptr)
    };
    let mut routine = Editor::rewrite(routine, |editor, value: Value, inst: &Inst| {
        if let Op::Variable(id) = inst.op {
            let start = own(editor, id);
            editor.replace(value, start);
        } else if let Op::Begin(id) = inst.op {
            let (start, bytes) = (own(editor, id), editor.constant(Type::I64, sizes[id].bytes));
            let undefined = editor.function.create(Op::Undef(Some(id)), &[], Type::I8, inst.loc);
            editor.effect(Op::Fill { align: sizes[id].align }, &[start, undefined, bytes]);
        }
        matches!(inst.op, Op::Variable(_) | Op::Begin(_) | Op::End(_))
    });
    for (id, variable) in &mut routine.variables {
        (variable.bytes, variable.copies) = (stride(id) * MAX_CALL_DEPTH, MAX_CALL_DEPTH);
    }
    routine.validated("with_variables_per_call")
}
