//! Decides whether a launch runs in lock step, and which memory its lanes access in step.

use std::ops::Range;

use clscope_abi::patience;
use clscope_analysis::{Kernel, Polling, Program};
use clscope_base::{Argument, Launch, Settings};
use clscope_ir::{Op, Space};
use clscope_passes::{Root, find_loops};
use clscope_plan::{Plan, bindings};

#[derive(Default)]
pub(crate) struct Lockstep {
    /// The global memory that is *contended*, which means that the order of the lanes' accesses may
    /// matter. An image is here as the word that stands for it.
    pub ranges: Vec<Range<u64>>,
    /// The contended pieces of local memory, by their index among a work-item's addresses.
    pub locals: Vec<usize>,
    /// After this many iterations of a loop that polls, the lanes at later positions go first.
    pub patience: u32,
}

impl Lockstep {
    /// None if any order of the lanes gives the same results.
    pub fn of(
        program: &Program,
        kernel: &Kernel,
        launch: &Launch,
        sub_group_size: u32,
    ) -> Option<Lockstep> {
        // A proof spares the user a harder debugging session, so it pays for the smallest launch.
        let settings = Settings { sub_group_size, eager: true, ..Settings::default() };
        let launch = &Launch { wants_footprints: false, ..*launch };
        let bindings = bindings(program, kernel, launch);
        let plan = Plan::new(kernel, launch, &bindings, &settings, Vec::new());
        let is_partial = |op: &Op| matches!(op, Op::Collective(it) if !it.uniform);
        let reconverges =
            || kernel.sync.suspends && kernel.function.insts().any(|(_, it)| is_partial(&it.op));
        if !plan.runs_in_lockstep() && !reconverges() {
            return None;
        }
        let waits = !kernel.sync.spin_loops.is_empty()
            && !Polling::new(kernel, &find_loops(&kernel.cfg)).loops.is_empty();
        let mut lockstep = Lockstep { patience: patience(waits), ..Lockstep::default() };
        if plan.runs_in_lockstep() && !kernel.accesses.unknown.is_empty() {
            lockstep.ranges.push(0..u64::MAX);
        }
        let clusters = kernel.accesses.clusters.iter().zip(&plan.clusters);
        for (cluster, _) in clusters.filter(|(_, planned)| planned.in_lockstep) {
            let (object, binding) =
                (&kernel.objects.all[cluster.object], &bindings[cluster.object.index()]);
            match (object.root, object.space) {
                (Root::Global(id), Space::Local) => lockstep.locals.push(id.as_u32() as usize),
                (Root::Argument(index), Space::Local) => {
                    lockstep.locals.push(kernel.module.globals.len() + index as usize);
                }
                (Root::Argument(index), _) if binding.image.is_some() => {
                    let word = std::ptr::from_ref::<Argument>(&launch.arguments[index as usize]);
                    lockstep.ranges.push(word as u64..word as u64 + 1);
                }
                _ => {
                    let region = binding.region.iter();
                    lockstep.ranges.extend(region.map(|it| it.address()..it.address() + it.bytes));
                }
            }
        }
        Some(lockstep)
    }
}
