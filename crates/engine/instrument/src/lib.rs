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
mod calls;
mod choices;
mod compact;
mod control;
mod copies;
mod definedness;
mod dispatch;
mod emit;
mod images;
mod instrumenter;
mod lockstep;
mod lowered;
mod place;
mod pointer;
mod prefetch;
mod probes;
mod profile;
mod race;
mod race_repeats;
mod repeats;
mod results;
mod resume;
mod saves;
mod services;
mod shadow_needs;
mod shared_cells;
mod tables;
mod tracked;
mod undefined_accesses;

use std::collections::BTreeSet;
use std::sync::Arc;

use clscope_abi::{Request, SCRATCH, Step, Visit};
use clscope_analysis::{Kernel, MOST_LANES};
use clscope_base::Error;
use clscope_ir::{Function, FunctionId, Inst, Loc, Op};
use clscope_passes::simplify;
use clscope_plan::{Lockstep, Plan};
use clscope_profile::Probes;
use clscope_race::Record;

use instrumenter::Instrumenter;
use resume::Width;
use shadow_needs::ShadowNeeds;
pub use tables::Tables;
use tables::race_sites;

/// Instruments a kernel for work-items that run one by one, with the checks that `plan` asks for.
pub fn instrument(kernel: &Kernel, plan: &Plan) -> Result<(Function, Tables), Error> {
    let too_wide = |inst: &Inst| match inst.op {
        Op::Load(access) | Op::Store(access) => access.lanes as usize > MOST_LANES,
        _ => false,
    };
    if kernel.function.insts().any(|(_, inst)| too_wide(inst)) {
        return Err(kernel.unsupported(format!("a vector of more than {MOST_LANES} lanes")));
    }
    let sites = race_sites(kernel, plan);
    if sites.len() > Record::SITES {
        let what = format!("shared memory at more than {} places", Record::SITES);
        return Err(kernel.unsupported(what));
    }
    let needs = ShadowNeeds::new(kernel, plan);
    let (function, mut tables) =
        with_checks(kernel, plan, &needs, sites, (Width::Scalar, &BTreeSet::new()));
    tables.check_kept_bytes(kernel, 0)?;
    tables.turns = lockstep::turns(kernel, &tables);
    check_operands(kernel, &tables.requests)?;
    tables.needs = (!kernel.function.routines.is_empty()).then_some(needs);
    Ok((function, tables))
}

/// The code of one of the kernel's routines, and its requests. `tables` are the kernel's own.
pub fn instrument_routine(
    kernel: &Kernel,
    plan: &Plan,
    tables: &Tables,
    routine: FunctionId,
) -> Result<(Function, Vec<Step<Request>>), Error> {
    let (needs, counted) =
        (tables.needs.as_ref().expect("the kernel has routines"), BTreeSet::new());
    let mut instrumenter =
        Instrumenter::new(kernel, plan, Width::Scalar, &counted, needs, Some(routine));
    instrumenter.tables.sites.clone_from(&tables.sites);
    instrumenter.tables.lockstep.clone_from(&tables.lockstep);
    instrumenter.enter_routine(kernel.function.routines[routine]);
    let (function, tables) = instrument_blocks(instrumenter);
    check_operands(kernel, &tables.requests)?;
    Ok((function, tables.requests))
}

fn check_operands(kernel: &Kernel, requests: &[Step<Request>]) -> Result<(), Error> {
    match requests.iter().all(|step| step.operands.len() <= SCRATCH) {
        true => Ok(()),
        false => Err(kernel.unsupported("a `printf` with too many values")),
    }
}

/// Instruments a kernel for packs. [`instrument`] must have accepted the plan, and the tables that
/// it returned apply to this code too.
pub fn instrument_packs(
    kernel: &Kernel,
    plan: &Plan,
    lanes: usize,
    counted: &BTreeSet<u64>,
) -> Function {
    let (needs, sites) = (ShadowNeeds::new(kernel, plan), race_sites(kernel, plan));
    with_checks(kernel, plan, &needs, sites, (Width::Pack(lanes), counted)).0
}

/// Packs and single work-items take over from each other at barriers, so they must save the same
/// values at the same offsets. So neither `width` nor `counted` may change the control flow.
fn with_checks(
    kernel: &Kernel,
    plan: &Plan,
    needs: &ShadowNeeds,
    sites: Vec<Loc>,
    (width, counted): (Width, &BTreeSet<u64>),
) -> (Function, Tables) {
    let mut instrumenter = Instrumenter::new(kernel, plan, width, counted, needs, None);
    let lockstep = Lockstep::new(kernel, plan);
    instrumenter.tables.saved_bytes = Visit::row(lockstep.accesses.len(), plan.most_items());
    (instrumenter.tables.sites, instrumenter.tables.lockstep) = (sites, Arc::new(lockstep));
    instrumenter.tables.probes = plan.profiles.then(|| Arc::new(Probes::new(kernel)));
    let (function, mut tables) = instrument_blocks(instrumenter);
    let function = resume::run_items(simplify(function), kernel, plan, width, &mut tables);
    (function.validated("run_items"), tables)
}

/// Instruments the blocks of the kernel's own code, or of one routine.
fn instrument_blocks(mut instrumenter: Instrumenter) -> (Function, Tables) {
    let (kernel, routine) = (instrumenter.kernel, instrumenter.routine);
    let own =
        kernel.cfg.order.iter().filter(|&&block| kernel.function.routine_of(block) == routine);
    own.for_each(|&block| instrumenter.block(block));
    let Instrumenter { b, slots, tables, .. } = instrumenter;
    (slots.resolve(b.function).validated("instrument"), tables)
}
