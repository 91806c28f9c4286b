//! Turns the code for one work-item into code for a *pack* of neighbours that run side by side.
//!
//! A pack has only the fast paths, and only for memory that its work-items can't race on. Where a
//! check is in doubt or the work-items would part ways, it is *abandoned*: the run-time undoes its
//! stores and runs them one by one. So a pack never changes a result or a finding.
//!
//! Once a bug has been reported, its short cut for repeats counts as a fast path too. Only that of a
//! race can change a result, as other threads do, so it is left out where there is just one.

mod guards;
mod hoist;
mod lower;
mod shapes;
mod slow_paths;

use clscope_ir::Function;
use clscope_passes::{Arms, branches_to_selects, code_motion, simplify};

/// Work-items that part ways end a pack, so much is worth computing both ways.
const ARMS: Arms = Arms { max_insts: 24, selects_floats: true };
/// Of the nested conditions that become selects.
const MAX_NESTED: usize = 3;

/// The function must loop over packs. None if every pack would be abandoned.
pub fn vectorize(function: Function, may_race: bool) -> Option<Function> {
    let mut function = simplify(slow_paths::keep_fast_paths(simplify(function))?);
    for _ in 0..MAX_NESTED {
        function = simplify(branches_to_selects(function, ARMS));
    }
    Some(hoist::hoist_guards(code_motion(simplify(lower::lower(function, may_race)))))
}
