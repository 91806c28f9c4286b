//! The whole pipeline, on what the real compiler and reader produce.

use clscope_ir::{Builder, ExitKind, Function, FunctionId, Module, Op, OpKind};
use clscope_testing::compile;

use super::assert_snapshot;
use crate::{Flat, FlattenError, Inlining, SourceVariables, flatten};

fn flatten_first(module: &Module, variables: SourceVariables) -> Result<Flat, FlattenError> {
    flatten(module, &module.kernels[0], variables, Inlining::Everything)
}

#[test]
fn kernels() {
    let module = compile(include_str!("flatten.cl"), "");
    let flat = |kernel| {
        flatten(&module, kernel, SourceVariables::Drop, Inlining::WhereItPays).unwrap().function
    };
    let outputs: Vec<_> = module.kernels.iter().map(|kernel| flat(kernel).to_string()).collect();
    assert_snapshot("flatten", &outputs.join("\n"));
}

#[test]
fn each_inlined_copy_has_its_own_call_stack() {
    let source = "void put(global int *p) { *p = 1; }
                  void twice(global int *p) { put(p);
                                              put(p + 1); }
                  kernel void k(global int *p) { twice(p); }";
    let flat = flatten_first(&compile(source, ""), SourceVariables::Drop).unwrap();
    let stores = flat.function.insts().filter(|(_, inst)| matches!(inst.op, Op::Store(_)));
    let lines = |loc| flat.locations.stack(loc).map(|at| at.line).collect::<Vec<_>>();
    let stacks: Vec<_> = stores.map(|(_, store)| lines(store.loc)).collect();
    assert_eq!(stacks, [[1, 2, 4], [1, 3, 4]]);
}

#[test]
fn variables_stay_in_memory_only_for_a_debugger() {
    let module = compile("kernel void k(global int *p) { int x = *p; *p = x + 1; }", "");
    let count = |variables| {
        let function = flatten_first(&module, variables).unwrap().function;
        let notes = function.insts().filter(|(_, inst)| inst.op.kind() == OpKind::DebugInfo);
        (function.variables.len(), notes.count())
    };
    assert_eq!([SourceVariables::Drop, SourceVariables::Keep].map(count), [(0, 0), (2, 2)]);
}

/// A module whose kernel is the last of these functions, each of which runs the given operations.
fn module_of(bodies: &[Vec<Op>]) -> Module {
    let mut module = compile("kernel void k() {}", "");
    module.functions.clear();
    for (number, body) in bodies.iter().enumerate() {
        let mut b = Builder::new(Function::new(format!("f{number}")));
        body.iter().for_each(|op| b.effect(op.clone(), &[]));
        b.exit(ExitKind::Return, &[], Vec::new());
        module.kernels[0].function = module.functions.push(b.function);
    }
    module
}

#[test]
fn what_cannot_be_flattened_is_refused_by_name() {
    let call = |number| Op::Call(FunctionId::from_u32(number));
    let refusal = |bodies: &[Vec<Op>]| {
        flatten_first(&module_of(bodies), SourceVariables::Drop).err().map(|it| it.to_string())
    };
    let unsupported = || vec![Op::Unsupported("OpUnknown".into())];
    assert_eq!(refusal(&[vec![call(1)], vec![call(0)]]).unwrap(), "recursion, in `f1`");
    assert_eq!(refusal(&[unsupported(), vec![call(0)]]).unwrap(), "OpUnknown");
    assert_eq!(refusal(&[unsupported(), vec![]]), None);
    let large = vec![Op::External("effect".into()); 2000];
    assert!(refusal(&[large, vec![call(0); 2000]]).unwrap().starts_with("more than 2000000"));
}
