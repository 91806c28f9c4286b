//! Vectorizes one work-item's code into code for a *pack*: neighbouring work-items in SIMD lanes.
//!
//! A pack has only the fast paths, and only for memory that its work-items can't race on. If a
//! check fails or its work-items would branch differently, the pack is *abandoned*: the run-time
//! undoes its stores and runs the work-items one by one. So a pack never changes a result or a
//! finding.
//!
//! Once a bug has been reported, the code that counts its repeats is a fast path too. Counting a
//! race in a pack can change a result, just as other threads can, so a single thread never does so.
//!
//! This crate knows nothing of what each check is for.

mod guards;
mod hoist;
mod lower;
mod shapes;
mod slow_paths;

use clscope_ir::Function;
use clscope_passes::{Arms, branches_to_selects, code_motion, simplify};

/// Which branches become selects. A divergent branch abandons a pack, so even long arms qualify.
const ARMS: Arms = Arms { max_insts: 24, selects_floats: true };
/// The deepest nest of conditions that becomes selects.
const MAX_NESTED: usize = 3;

/// Vectorizes a function that loops over packs. Returns None if every pack would be abandoned.
pub fn vectorize(function: Function, may_race: bool) -> Option<Function> {
    let function = slow_paths::keep_fast_paths(simplify(function))?.validated("keep_fast_paths");
    let mut function = simplify(function);
    for _ in 0..MAX_NESTED {
        function = simplify(branches_to_selects(function, ARMS));
    }
    let function = lower::lower(function, may_race).validated("lower");
    Some(hoist::hoist_guards(code_motion(simplify(function))).validated("hoist_guards"))
}
