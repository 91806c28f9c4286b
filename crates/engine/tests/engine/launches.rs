//! Whole launches through `Device::run`.

use clscope_engine::{Argument, Device, Error, Outcome, Program, Settings};
use clscope_report::{Finding, Kind};

use crate::support::{PERMUTE, SCALE, buffer, contents, launch, settings};

fn program(source: &str) -> Program {
    Program::new(clscope_testing::compile(source, "")).unwrap()
}

/// Runs a kernel on two groups of 8 by the fast paths, in packs, by the slow paths and on two
/// threads. All must agree. Returns the first argument's contents, and the findings.
fn run_every_way(source: &str, arguments: impl Fn() -> [Argument; 2]) -> (Vec<i32>, Vec<Finding>) {
    let program = program(source);
    let run = |settings: Settings| {
        let arguments = arguments();
        let outcome = Device::new(settings).run(&program, 0, &launch(16, 8, &arguments));
        (contents(&arguments[0]), outcome.unwrap().findings)
    };
    let (values, findings) = run(settings());
    for settings in [
        Settings { eager: true, ..settings() },
        Settings { unoptimised: true, ..settings() },
        Settings { threads: 2, ..settings() },
    ] {
        let (other_values, other_findings) = run(settings.clone());
        assert_eq!(other_values, values, "{settings:?}");
        assert_eq!(summary(&other_findings), summary(&findings), "{settings:?}");
    }
    (values, findings)
}

/// Each finding's kind, object, line and count.
fn summary(findings: &[Finding]) -> Vec<(Kind, Option<&str>, u32, u64)> {
    findings.iter().map(|it| (it.kind, it.object.as_deref(), it.sites[0].line, it.count)).collect()
}

#[test]
fn a_right_kernel_gives_its_values_and_no_finding() {
    let (values, findings) = run_every_way(SCALE, || [buffer([0; 16]), buffer(0..16)]);
    assert_eq!(values, Vec::from_iter((0..16).map(|id| 3 * id)));
    assert_eq!(summary(&findings), []);
}

#[test]
fn a_barrier_orders_local_memory() {
    let reversal = || [buffer([0; 16]), buffer((0..16).map(|id| 7 - id % 8))];
    let (values, findings) = run_every_way(PERMUTE, reversal);
    assert_eq!(values, [7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8]);
    assert_eq!(summary(&findings), []);
}

#[test]
fn reads_past_a_buffer_are_one_finding_and_give_zero() {
    let (values, findings) = run_every_way(SCALE, || [buffer([-1; 16]), buffer([1; 10])]);
    assert_eq!(values, [&[3; 10][..], &[0; 6]].concat());
    assert_eq!(summary(&findings), [(Kind::OutOfBounds, Some("in"), 3, 6)]);
}

#[test]
fn a_race_does_not_hide_the_element_that_nobody_wrote() {
    // The first group leaves 0 in that element, so it reads the same on any thread.
    let indices = [7, 1, 2, 3, 4, 5, 6, 0, 0, 1, 2, 3, 4, 5, 6, 6];
    let (_, findings) = run_every_way(PERMUTE, || [buffer([0; 16]), buffer(indices)]);
    let expected =
        [(Kind::DataRace, Some("tile"), 4, 1), (Kind::Uninitialized, Some("tile"), 6, 1)];
    assert_eq!(summary(&findings), expected);
}

#[test]
fn a_group_may_not_keep_more_than_2_gib_across_barriers() {
    let program = program(
        "kernel void hoard(global int *data) {
            int kept[1 << 20];
            size_t id = get_local_id(0);
            kept[data[id]] = 5;
            barrier(CLK_GLOBAL_MEM_FENCE);
            data[id] = kept[data[id]];
        }",
    );
    let (device, arguments) = (Device::new(settings()), [buffer([0; 1024])]);
    let run = |items: u64| -> Result<Outcome, Error> {
        device.run(&program, 0, &launch(items, items, &arguments))
    };
    let Err(Error::Unsupported { kernel, what }) = run(1024) else { panic!("it was not refused") };
    assert_eq!(kernel, "hoard");
    assert_eq!(what, "more than 2 GiB of private memory that one group keeps across barriers");

    assert_eq!(summary(&run(2).unwrap().findings), []);
    assert_eq!(contents(&arguments[0])[..3], [5, 5, 0]);
}
