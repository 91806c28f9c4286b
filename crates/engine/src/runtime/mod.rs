//! Runs a launch: binds its arguments, schedules its groups, and answers the code's requests.

mod access;
mod atomics;
mod bind;
mod boundary;
pub(crate) mod collectives;
mod copies;
mod divergence;
mod group;
mod images;
mod lookup;
mod monitor;
mod operands;
mod packs;
mod printing;
mod races;
pub(crate) mod replay;
mod reporting;
mod requests;
mod schedule;
mod shadows;
mod turns;
mod workers;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use parking_lot::Mutex;

use crate::findings::{Log, Names, Subject};
use crate::kernel::{Kernel, ObjectId, Plan, Variant};
use crate::profile::Totals;
use crate::race::{Epochs, Memory, Releases};
use crate::{Device, Error, Launch, NdRange, Outcome};
use bind::{Layout, Object};
pub(crate) use boundary::serve;
pub(crate) use images::describe as describe_image;
pub(crate) use monitor::Monitor;
pub(crate) use operands::Scalar;
pub(crate) use shadows::Shadows;
use shadows::Watcher;
use workers::Queue;
pub(crate) use workers::Workers;

/// What all the groups of one launch share.
struct Run<'a> {
    device: &'a Device,
    kernel: &'a Arc<Kernel>,
    launch: &'a Launch<'a>,
    /// Among this kernel's launches, from 1.
    number: u64,
    began: Instant,
    plan: Plan,
    variant: Arc<Variant>,
    layout: Layout,
    objects: Vec<Object>,
    found: Mutex<lookup::Found>,
    watcher: Watcher,
    epochs: Epochs,
    releases: Option<Releases>,
    queue: Queue,
    log: Log,
    profile: Option<Totals>,
    failure: Mutex<Option<Error>>,
}

pub(crate) fn run(
    device: &Device,
    shadows: &mut Shadows,
    kernel: &Arc<Kernel>,
    launch: &Launch,
) -> Result<Outcome, Error> {
    run_with(device, shadows, kernel, launch, |run| device.workers.run(run))
}

/// `work` runs the groups.
fn run_with(
    device: &Device,
    shadows: &mut Shadows,
    kernel: &Arc<Kernel>,
    launch: &Launch,
    work: impl FnOnce(&Run),
) -> Result<Outcome, Error> {
    let range = &launch.range;
    if range.groups() > NdRange::MAX_GROUPS {
        return Err(kernel.unsupported(format!("more than {} work-groups", NdRange::MAX_GROUPS)));
    }
    let bindings = bind::bindings(kernel, launch);
    let plan = Plan::new(kernel, launch, &bindings, &device.settings);
    let variant = kernel.variant(&plan)?;
    let advances = kernel.waiting.suspends || plan.synchronises;
    let epochs = Epochs::new(shadows.first_epoch(), range.groups() as u32, advances);
    let watcher = shadows.watch(&plan, &variant.tables, range, &epochs);
    let (objects, layout) = bind::objects(kernel, launch, &plan, bindings, &watcher)?;
    let mut run = Run {
        number: kernel.launches.fetch_add(1, Ordering::Relaxed) + 1,
        releases: plan.synchronises.then(|| Releases::new(kernel.waiting.narrow_scopes)),
        began: Instant::now(),
        found: Mutex::default(),
        queue: Queue::default(),
        log: Log::default(),
        profile: None,
        failure: Mutex::default(),
        device,
        kernel,
        launch,
        plan,
        variant,
        layout,
        objects,
        watcher,
        epochs,
    };
    run.profile =
        run.variant.tables.probes.as_ref().map(|it| Totals::new(it, run.sub_group_size()));
    work(&run);
    if let Some(error) = run.failure.lock().take() {
        return Err(error);
    }
    let footprints = if launch.wants_footprints { run.footprints() } else { Vec::new() };
    let profile = run.profile.as_ref().map(|it| it.profile(&kernel.source().display_name, range));
    let outcome = Outcome { findings: run.findings(), footprints, profile, output: Vec::new() };
    let Run { objects, found, watcher, epochs, .. } = run;
    drop((objects, found));
    watcher.finish(shadows, &epochs);
    Ok(outcome)
}

impl Run<'_> {
    fn names(&self) -> Names<'_> {
        Names { kernel: self.kernel, range: &self.launch.range }
    }

    fn subject(&self, id: ObjectId) -> Subject {
        let index = id.as_u32() as usize;
        match self.objects.get(index) {
            Some(object) => object.subject.clone(),
            None => self.found.lock().objects[index - self.objects.len()].subject.clone(),
        }
    }

    fn findings(&self) -> Vec<clscope_report::Finding> {
        self.log.findings(self.names(), self.number, |id| self.subject(id))
    }

    fn sub_group_size(&self) -> u32 {
        self.kernel.source().sub_group_size(self.device.settings.sub_group_size)
    }

    fn is_watched(&self, memory: Memory) -> bool {
        match memory {
            Memory::Local => self.layout.local_cells != 0,
            Memory::Global => {
                self.plan.found_granule.is_some()
                    || self.objects.iter().any(|it| it.cells.is_some())
            }
        }
    }

    /// The launch ends as soon as it can.
    fn fail(&self, error: Error) {
        self.failure.lock().get_or_insert(error);
        self.queue.close();
    }
}
