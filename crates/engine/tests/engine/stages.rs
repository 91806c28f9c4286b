//! Snapshots of what each stage makes of a kernel, for a launch of two groups of 8.

use std::collections::BTreeSet;

use clscope_analysis::{Kernel, KernelIndex, Program};
use clscope_findings::{Names, ObjectInfo};
use clscope_instrument::{instrument, instrument_packs};
use clscope_plan::Plan;
use clscope_vectorize::{Packing, vectorize};
use insta::assert_snapshot;

use crate::support::{PERMUTE, SCALE, buffer, launch, settings};

fn check_stages(name: &str, source: &str) {
    let program = Program::new(clscope_testing::compile(source, "")).unwrap();
    let kernel = program.kernel(KernelIndex::Kernel(0)).unwrap();
    assert_snapshot!(format!("{name}_1_analysed"), kernel.function);

    let arguments = [buffer(0..16), buffer(0..16)];
    let launch = launch(16, 8, &arguments);
    let bindings = clscope_plan::bindings(&program, &kernel, &launch);
    let plan = Plan::new(&kernel, &launch, &bindings, &settings(), Vec::new());
    let names = Names { kernel: &kernel, range: &launch.range, callers: &[] };
    let objects = kernel.objects.all.keys().zip(bindings);
    let names = objects.map(|(id, it)| names.name(&ObjectInfo::declared(&kernel, id, it)));
    assert_snapshot!(format!("{name}_2_plan"), describe(&kernel, &plan, names.collect()));

    let (instrumented, _) = instrument(&kernel, &plan).unwrap();
    assert_snapshot!(format!("{name}_3_instrumented"), clscope_codegen::optimise(instrumented));

    let packs = instrument_packs(&kernel, &plan, 4, &BTreeSet::new());
    let packing = Packing { lanes: 4, has_masks: false, speculates: true, may_race: false };
    assert_snapshot!(format!("{name}_4_vectorized"), vectorize(packs, packing).unwrap());
}

#[test]
fn a_loop_that_lanes_leave_at_different_times() {
    let source = "kernel void halve(global int *out, global const int *in) {
        int steps = 0;
        for (int value = in[get_global_id(0)]; value > 1; value >>= 1)
            out[get_global_id(0)] = ++steps;
        out[get_global_id(0)] += steps;
    }";
    let program = Program::new(clscope_testing::compile(source, "")).unwrap();
    let kernel = program.kernel(KernelIndex::Kernel(0)).unwrap();
    let arguments = [buffer(0..16), buffer(0..16)];
    let launch = launch(16, 8, &arguments);
    let bindings = clscope_plan::bindings(&program, &kernel, &launch);
    let plan = Plan::new(&kernel, &launch, &bindings, &settings(), Vec::new());
    let packs = instrument_packs(&kernel, &plan, 8, &BTreeSet::new());
    let packing = Packing { lanes: 8, has_masks: true, speculates: true, may_race: false };
    assert_snapshot!("halve_masked", vectorize(packs, packing).unwrap());
}

/// The plan, with a line for each object that has a name. `names` is indexed by object id.
fn describe(kernel: &Kernel, plan: &Plan, names: Vec<Option<String>>) -> String {
    let mut lines = vec![
        format!("suspends: {}", kernel.sync.suspends),
        format!("group size: {:?}", plan.group_size),
        format!("follows releases: {}", plan.synchronises),
        format!("may run in packs: {}", plan.may_pack),
    ];
    for (id, name) in kernel.objects.all.keys().zip(names) {
        let (object, Some(name)) = (plan.object(id), name) else { continue };
        let definedness = if object.undefined { "a" } else { "no" };
        let races = match object.granule {
            Some(bytes) => format!("a race cell for each {bytes} bytes"),
            None => "no race shadow".into(),
        };
        lines.push(format!("`{name}`: {definedness} definedness shadow, {races}"));
    }
    lines.join("\n")
}

#[test]
fn a_kernel_that_is_proved_free_of_races() {
    check_stages("scale", SCALE);
}

#[test]
fn a_kernel_with_a_barrier_and_a_race_shadow() {
    check_stages("permute", PERMUTE);
}
