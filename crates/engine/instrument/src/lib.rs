//! Instruments a kernel: lowers it to unchecked machine operations, with every check made explicit.
//!
//! A check is an inline fast path that can only conclude "nothing to report". In any other case it
//! makes a request to the run-time, which then carries out the whole operation.
//!
//! This crate knows nothing of SIMD lanes or of back ends.

mod access;
mod address;
mod atomics;
mod bounds;
mod compact;
mod control;
mod copies;
mod definedness;
mod dispatch;
mod emit;
mod images;
mod instrumenter;
mod lowered;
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
mod tables;
mod tracked;

use std::collections::BTreeSet;
use std::sync::Arc;

use clscope_abi::SCRATCH;
use clscope_analysis::{Kernel, MOST_LANES};
use clscope_base::Error;
use clscope_ir::{Function, Inst, Op};
use clscope_passes::{Arms, branches_to_selects, code_motion, simplify};
use clscope_plan::Plan;
use clscope_profile::Probes;
use clscope_race::Record;

use instrumenter::Instrumenter;
use resume::Width;
pub use tables::Tables;
use tables::race_sites;

/// Which branches become selects. A select of floats compiles to a branch anyway.
const ARMS: Arms = Arms { max_insts: 3, selects_floats: false };

/// Instruments a kernel for work-items that run one by one, with the checks that `plan` asks for.
pub fn instrument(kernel: &Kernel, plan: &Plan) -> Result<(Function, Tables), Error> {
    let too_wide = |inst: &Inst| match inst.op {
        Op::Load(access) | Op::Store(access) => access.lanes as usize > MOST_LANES,
        _ => false,
    };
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
    let function = simplify(slots.resolve(b.function).validated("instrument"));
    let function = resume::run_items(function, kernel, plan, width, &mut tables);
    (function.validated("run_items"), tables)
}
