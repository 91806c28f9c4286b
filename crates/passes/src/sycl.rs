//! Which barriers belong to the SYCL library.

use clscope_ir::debug::Locations;
use clscope_ir::{Language, Loc, Module};

/// Whether the barrier at `loc` is internal to the SYCL library. Its reductions and algorithms pass
/// data in global memory across barriers that fence only local memory, so those barriers are
/// trusted to fence both. A barrier that the user's code asks for is not.
pub fn is_sycl_library_barrier(module: &Module, locations: &Locations, loc: Loc) -> bool {
    let debug = &module.debug;
    let mut stack = locations.stack(loc).peekable();
    let mut called = None;
    while let Some(frame) = stack.next_if(|frame| !debug.is_user_code(frame)) {
        called = frame.scope.map(|scope| debug.function_name(scope));
    }
    let asked_for = stack.peek().is_some() && called.is_none_or(|name| name.contains("barrier"));
    module.language == Language::Sycl && !asked_for
}
