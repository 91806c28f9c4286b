//! The tables that describe the generated code to the run-time.

use std::collections::BTreeSet;
use std::sync::Arc;

use clscope_abi::{Request, Step, Suspension, Turn};
use clscope_analysis::Kernel;
use clscope_base::Error;
use clscope_ir::{Inst, Loc};
use clscope_passes::Root;
use clscope_plan::{Lockstep, Plan};
use clscope_profile::Probes;

use crate::shadow_needs::ShadowNeeds;

/// The limit on what a group keeps across barriers. Generated code reaches saved values by 32-bit
/// displacements, and each thread needs this memory for its own group.
const MAX_KEPT_BYTES: u64 = 2 << 30;

/// What the run-time needs to know about the generated code.
#[derive(Default)]
pub struct Tables {
    pub requests: Vec<Step<Request>>,
    pub suspensions: Vec<Step<Suspension>>,
    /// How each suspension is scheduled.
    pub turns: Vec<Turn>,
    pub lockstep: Arc<Lockstep>,
    pub sites: Vec<Loc>,
    /// The offset in a frame of the area for the operands and results of suspensions.
    pub exchange: u64,
    pub frame_bytes: u64,
    /// The size of the values that a group's work-items save across suspensions.
    pub saved_bytes: u64,
    pub probes: Option<Arc<Probes>>,
    /// Kept if the kernel has routines, which are instrumented when they are first called.
    pub(crate) needs: Option<ShadowNeeds>,
}

impl Tables {
    /// Refuses a group whose saved values, plus `private` bytes of variables, exceed the limit.
    pub fn check_kept_bytes(&self, kernel: &Kernel, private: u64) -> Result<(), Error> {
        match self.saved_bytes + private < MAX_KEPT_BYTES {
            true => Ok(()),
            false => Err(kernel.unsupported(format!(
                "more than {} GiB of private memory that one group keeps across barriers",
                MAX_KEPT_BYTES >> 30
            ))),
        }
    }
}

/// The source locations that may access an object with a race shadow. A race record names a
/// location by its index in this list.
pub(crate) fn race_sites(kernel: &Kernel, plan: &Plan) -> Vec<Loc> {
    let has_shadow = |&root: &Root| plan.object(kernel.objects.id(root)).granule.is_some();
    let is_site = |inst: &Inst| {
        let mut all =
            inst.accesses().into_iter().map(|it| &kernel.pointers.targets[inst.args[it.pointer]]);
        all.any(|targets| targets.unknown || targets.roots.iter().any(has_shadow))
    };
    let insts = kernel.function.insts().filter(|(_, inst)| is_site(inst));
    BTreeSet::from_iter(insts.map(|(_, inst)| inst.loc)).into_iter().collect()
}
