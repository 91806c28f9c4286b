//! Finds the user's code in a SYCL kernel, beneath the library's wrappers.

use clscope_ir::debug::Location;
use clscope_ir::{FunctionId, Module, Op};
use rustc_hash::FxHashMap;

use crate::names;

/// Sets each kernel's source location to that of its function object, and adds the line number to
/// the name of an unnamed kernel.
pub fn place_kernels(module: &mut Module) {
    let mut searched = FxHashMap::default();
    for index in 0..module.kernels.len() {
        let start = module.kernels[index].function;
        let Some(body) = function_object(module, start, 0, &mut searched) else { continue };
        let kernel = &mut module.kernels[index];
        kernel.declared = module.debug.locations.intern(body);
        if kernel.display_name.ends_with(names::UNNAMED) {
            kernel.display_name += &format!("@{}", body.line);
        }
    }
}

/// The start of the first `operator()` in user code that a function calls or has inlined.
fn function_object(
    module: &Module,
    function: FunctionId,
    depth: u32,
    searched: &mut FxHashMap<FunctionId, Option<Location>>,
) -> Option<Location> {
    if let Some(&known) = searched.get(&function) {
        return known;
    }
    let debug = &module.debug;
    let start_of_operator = |at: &Location| {
        let (name, start) = (debug.function_name(at.scope?), debug.function_start(at.scope?));
        (name.starts_with("operator()") && debug.is_user_code(&start)).then_some(start)
    };
    let found = module.functions[function].insts().find_map(|(_, inst)| {
        let stack = debug.locations.stack(inst.loc).take(64);
        stack.filter_map(start_of_operator).last().or_else(|| match inst.op {
            Op::Call(callee) if depth < 32 => function_object(module, callee, depth + 1, searched),
            _ => None,
        })
    });
    searched.insert(function, found);
    found
}
