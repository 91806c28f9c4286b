//! Which barriers belong to the SYCL library.

use clscope_ir::debug::Locations;
use clscope_ir::{Language, Loc, Module};

/// SYCL's reductions and algorithms hand global memory across barriers that name only local
/// memory. They are trusted; a barrier that the user's own code asks for is not.
pub fn is_sycls_own(module: &Module, locations: &Locations, loc: Loc) -> bool {
    let debug = &module.debug;
    let mut stack = locations.stack(loc).peekable();
    let mut called = None;
    while let Some(frame) = stack.next_if(|frame| !debug.is_users(frame)) {
        called = frame.scope.map(|scope| debug.function_name(scope));
    }
    let asked_for = stack.peek().is_some() && called.is_none_or(|name| name.contains("barrier"));
    module.language == Language::Sycl && !asked_for
}
