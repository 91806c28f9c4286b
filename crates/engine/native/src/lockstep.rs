//! Decides whether a launch runs in lock step, and which memory its lanes access in step.

use std::ops::Range;

use clscope_analysis::{Kernel, Program};
use clscope_base::{Argument, Launch, Settings};
use clscope_ir::{Op, Space};
use clscope_passes::Root;
use clscope_plan::{Plan, bindings};

/// The memory on which a launch has not been proved free of races.
#[derive(Default)]
pub(crate) struct Contended {
    /// Global memory, and the words that stand for images.
    pub ranges: Vec<Range<u64>>,
    /// The pieces of local memory, by their index among a work-item's addresses.
    pub locals: Vec<usize>,
}

impl Contended {
    /// None if any order of the lanes gives the same results.
    pub fn of(
        program: &Program,
        kernel: &Kernel,
        launch: &Launch,
        sub_group_size: u32,
    ) -> Option<Contended> {
        // A proof spares the user a harder debugging session, so it pays for the smallest launch.
        let settings = Settings { sub_group_size, eager: true, ..Settings::default() };
        let launch = &Launch { wants_footprints: false, ..*launch };
        let bindings = bindings(program, kernel, launch);
        let plan = Plan::new(kernel, launch, &bindings, &settings, Vec::new());
        let mut contended = Contended::default();
        if !(plan.found_granule.is_some() || plan.clusters.iter().any(|it| it.is_tracked)) {
            let mut insts = kernel.function.insts();
            let reconverges =
                insts.any(|(_, it)| matches!(it.op, Op::Collective(it) if !it.uniform));
            return reconverges.then_some(contended);
        }
        contended.ranges.extend(plan.found_granule.map(|_| 0..u64::MAX));
        let tracked =
            kernel.objects.all.iter().filter(|&(id, _)| plan.object(id).granule.is_some());
        for (id, object) in tracked {
            let binding = &bindings[id.index()];
            match (object.root, object.space) {
                (Root::Global(id), Space::Local) => contended.locals.push(id.as_u32() as usize),
                (Root::Argument(index), Space::Local) => {
                    contended.locals.push(kernel.module.globals.len() + index as usize);
                }
                (Root::Argument(index), _) if binding.image.is_some() => {
                    let word = std::ptr::from_ref::<Argument>(&launch.arguments[index as usize]);
                    contended.ranges.push(word as u64..word as u64 + 1);
                }
                _ => {
                    let region = binding.region.iter();
                    contended.ranges.extend(region.map(|it| it.address()..it.address() + it.bytes));
                }
            }
        }
        Some(contended)
    }
}
