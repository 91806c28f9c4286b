//! A launch that a debugger drives, forwards and backwards.
//!
//! Groups run in order, so that the launch is repeatable. A group is either *observed*, with probes
//! that count ticks and can pause it, or *fast-forwarded* at full speed. A *batch* is a group
//! together with any groups that had to start before it could end. A batch and a tick name a
//! moment.
//!
//! To go back is to restore memory and run again. Only an unbroken run of the whole launch sees
//! every race, so only such a run gives the verdict.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use clscope_base::{AddressSpace, Error, Launch, NdRange, Region, WorkItem};
use clscope_ir::{Op, Query, Space};
use clscope_report::Finding;
use clscope_runtime::{Job, Outcome, ShadowCache};
use parking_lot::Mutex;

use crate::addresses::PRIVATE;
use crate::event::Event;
use crate::fast_forward::FastForward;
use crate::observed::{Observer, Resumed, Segment};
use crate::probed::{PredictionInputs, Probed};
use crate::undo_log::UndoLog;
use crate::view::View;

/// Takes control of every launch on a device.
pub trait Debugger: Send + Sync {
    fn run(&self, replay: &mut Replay) -> Result<Outcome, Error>;
}

/// How a call of [`Replay::fast_forward`] ended.
pub enum FastForwarded {
    Findings(Vec<Finding>),
    /// This group did not end when asked to, so the launch has been rewound to its start.
    Stuck(u32),
}

pub struct Replay<'a> {
    job: Job<'a>,
    shadows: &'a Mutex<ShadowCache>,
    probed: Arc<Probed>,
    observer: Rc<Observer>,
    segment: Option<(Segment<'a>, u32)>,
    /// The next group to run, or the first group of the current batch while a segment is running.
    position: u32,
    has_announced: bool,
    verdict: Option<Outcome>,
}

/// Saves each allocation that a kernel finds through a pointer, before the kernel can write to it.
struct SavingAddressSpace<'a> {
    addresses: &'a dyn AddressSpace,
    undo_log: &'a Mutex<UndoLog>,
}

impl AddressSpace for SavingAddressSpace<'_> {
    fn find(&self, address: u64) -> Option<Region> {
        self.addresses.find(address).inspect(|region| _ = self.undo_log.lock().save(region))
    }
}

/// Runs a launch under a debugger. `job.code` must be `probed.unprobed`.
pub fn debug(
    debugger: &dyn Debugger,
    job: Job,
    probed: &Arc<Probed>,
    shadows: &mut ShadowCache,
) -> Result<Outcome, Error> {
    job.groups()?;
    let (launch, undo_log) = (job.launch, Arc::new(Mutex::new(UndoLog::default())));
    save_what_may_be_written(job, &mut undo_log.lock());
    let saving = SavingAddressSpace { addresses: launch.addresses, undo_log: &undo_log };
    let writes_anywhere = job.code.kernel.accesses.unknown.modifies();
    let addresses = if writes_anywhere { &saving } else { launch.addresses };
    let lent = Mutex::new(std::mem::take(shadows));
    let outcome = debugger.run(&mut Replay {
        job: Job { launch: &Launch { addresses, ..*launch }, ..job },
        shadows: &lent,
        observer: Rc::new(Observer::new(probed.probes.len(), undo_log.clone())),
        probed: probed.clone(),
        segment: None,
        position: 0,
        has_announced: false,
        verdict: None,
    });
    *shadows = lent.into_inner();
    outcome
}

fn save_what_may_be_written(job: Job, undo_log: &mut UndoLog) {
    let kernel = &*job.code.kernel;
    let bindings = clscope_plan::bindings(job.program, kernel, job.launch);
    let anywhere = kernel.accesses.unknown.modifies();
    for cluster in kernel.accesses.clusters.iter().filter(|it| anywhere || it.usage.modifies()) {
        bindings[cluster.object.index()].region.iter().for_each(|it| _ = undo_log.save(it));
    }
    for (id, global) in kernel.module.globals.iter().filter(|_| anywhere) {
        let region = job.program.region(id).filter(|_| global.space == Space::Global);
        region.iter().for_each(|region| _ = undo_log.save(region));
    }
}

impl<'a> Replay<'a> {
    pub fn probed(&self) -> &Arc<Probed> {
        &self.probed
    }

    pub fn range(&self) -> NdRange {
        self.job.launch.range
    }

    pub fn groups(&self) -> u32 {
        self.job.launch.range.groups() as u32
    }

    /// The launch's number among the launches of this kernel, from 1.
    pub fn number(&self) -> u64 {
        self.job.number
    }

    pub fn sub_group_size(&self) -> u32 {
        self.probed.source().sub_group_size(self.job.settings.sub_group_size)
    }

    /// The value that a work-item's private scalar will hold, if ids and arguments determine it.
    pub fn predict(&self, who: WorkItem, address: u64, bytes: u64) -> Option<u64> {
        let range = &self.job.launch.range;
        let query = |query| {
            let (ids, axis) = match query {
                Query::GlobalId(axis) => (who.global_id(range), axis),
                Query::LocalId(axis) => (who.local_id(range), axis),
                Query::GroupId(axis) => (who.group_id(range), axis),
                Query::GlobalSize(axis) => (range.global, axis),
                Query::LocalSize(axis) => (who.local_size(range), axis),
                Query::EnqueuedLocalSize(axis) => (range.local, axis),
                Query::GroupCount(axis) => (range.group_counts(), axis),
                Query::GlobalOffset(axis) => (range.offset, axis),
                _ => return None,
            };
            Some(ids[usize::from(axis)])
        };
        let (kernel, arguments) = (&*self.probed.observed.kernel, self.job.launch.arguments);
        self.probed.predictor.read(
            &PredictionInputs { kernel, query: &query, arguments },
            address,
            bytes,
        )
    }

    /// Whether the launch may write to this address in global memory.
    pub fn may_write(&self, address: u64) -> bool {
        self.probed.unprobed.kernel.accesses.unknown.modifies()
            || self.observer.undo_log.lock().covers(address)
    }

    /// Groups that may wait for each other can't be fast-forwarded, since only an observed run
    /// gives them a repeatable order.
    pub fn can_fast_forward(&self) -> bool {
        [&self.probed.observed, &self.probed.unprobed]
            .iter()
            .all(|it| it.kernel.sync.spin_loops.is_empty())
    }

    /// The number of probes passed since the batch began.
    pub fn tick(&self) -> u64 {
        self.observer.triggers.tick.get()
    }

    /// Makes every probe from this tick on an event.
    pub fn set_alarm(&mut self, tick: u64) {
        self.observer.triggers.alarm.set(tick);
    }

    /// Selects the other events: the probes that `probes` accepts, every probe of the work-item
    /// `item` in each group, and optionally all writes.
    pub fn listen(&mut self, probes: impl Fn(usize) -> bool, item: Option<u16>, writes: bool) {
        self.observer.armed.iter().enumerate().for_each(|(probe, armed)| armed.set(probes(probe)));
        self.observer.triggers.item.set(item.map_or(u64::MAX, u64::from));
        self.observer.triggers.writes.set(writes.into());
        self.observer.reports_waits.set(false);
        self.listen_for_accesses(0..0);
    }

    /// Also reports waits as events, until the next [`Self::listen`].
    pub fn listen_for_waits(&mut self) {
        self.observer.reports_waits.set(true);
    }

    /// Also reports accesses to these stable addresses, until the next [`Self::listen`]. In private
    /// memory, only the accesses to arrays are sure to be reported.
    pub fn listen_for_accesses(&mut self, Range { start, end }: Range<u64>) {
        self.observer.traced.set((start, end));
        // Generated code compares real addresses, which equal the stable ones only in global
        // memory.
        let (start, end) = if end > PRIVATE { (0, PRIVATE) } else { (start, end) };
        self.observer.triggers.traced_start.set(start);
        self.observer.triggers.traced_bytes.set(end - start);
    }

    /// Runs with probes until the next event.
    pub fn advance(&mut self) -> Result<Event, Error> {
        if self.segment.is_none() {
            if self.position == self.groups() {
                return Ok(Event::End);
            }
            // Announce the batch before compiling probes, which a debugger that fast-forwards never
            // needs.
            if !std::mem::replace(&mut self.has_announced, true) {
                self.observer.triggers.tick.set(0);
                return Ok(Event::BatchStart(self.position));
            }
            self.segment = Some((self.observe()?, self.position));
        }
        loop {
            let (segment, start) = self.segment.as_mut().expect("one is under way");
            match segment.resume() {
                Resumed::Event(Event::BatchStart(group)) if group == *start => {}
                Resumed::Event(event) => {
                    if let Event::BatchStart(group) = event {
                        self.position = group;
                    }
                    return Ok(event);
                }
                Resumed::Ended(outcome) => {
                    let is_whole = *start == 0;
                    (self.segment, self.position) = (None, self.groups());
                    self.verdict = Some(self.unless_saving_failed(outcome)?).filter(|_| is_whole);
                    return Ok(Event::End);
                }
            }
        }
    }

    fn unless_saving_failed(&self, outcome: Result<Outcome, Error>) -> Result<Outcome, Error> {
        self.observer.undo_log.lock().failure.clone().map_or(outcome, Err)
    }

    fn observe(&self) -> Result<Segment<'a>, Error> {
        let Replay { job, shadows, position, .. } = *self;
        let probed = self.probed.clone();
        Segment::new(self.observer.clone(), move |observer| {
            let wants_footprints = job.launch.wants_footprints && position == 0;
            let launch = &Launch { wants_footprints, ..*job.launch };
            // Little can be proved of code that keeps its variables in memory.
            let is_order_free = !job.needs_lockstep();
            Job { code: &probed.observed, launch, is_order_free, ..job }.run(
                &mut shadows.lock(),
                |run| {
                    observer.work(run, position).unwrap_or_else(|error| run.fail(error));
                },
            )
        })
    }

    /// Runs the groups from the current batch up to `end` at full speed, or until `should_stop`
    /// says so. The replay must be at the start of a batch.
    pub fn fast_forward(
        &mut self,
        end: u32,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<FastForwarded, Error> {
        (self.segment, self.has_announced) = (None, false);
        self.observer.undo_log.lock().forget();
        let (start, kernel) = (self.position, &self.probed.unprobed.kernel);
        // On several threads, atomics would give a different result on each run.
        let has_atomics = kernel.function.insts().any(|(_, it)| matches!(it.op, Op::Atomic(_)));
        let threads = if has_atomics { 1 } else { self.job.settings.threads.max(1) };
        let wants_footprints =
            self.job.launch.wants_footprints && (start, end) == (0, self.groups());
        let (launch, fast_forward) =
            (Launch { wants_footprints, ..*self.job.launch }, FastForward::new(start..end));
        let outcome = Job { launch: &launch, ..self.job }.run(&mut self.shadows.lock(), |run| {
            fast_forward.supervise(run, threads, should_stop);
        });
        let outcome = self.unless_saving_failed(outcome)?;
        self.position = match fast_forward.reached() {
            Ok(reached) => reached,
            Err(stuck) => {
                self.rewind(0);
                return Ok(FastForwarded::Stuck(stuck));
            }
        };
        let findings = outcome.findings.clone();
        self.verdict = Some(outcome).filter(|_| (start, self.position) == (0, self.groups()));
        Ok(FastForwarded::Findings(findings))
    }

    /// Goes back to the start of this group's batch, or of an earlier one. Untaken output is lost.
    pub fn rewind(&mut self, group: u32) {
        (self.segment, self.has_announced, self.verdict) = (None, false, None);
        self.position = self.observer.undo_log.lock().rewind(group);
        self.take_output();
    }

    /// What `printf` has written since the last call, by group.
    pub fn take_output(&mut self) -> Vec<(u32, Vec<u8>)> {
        self.job.monitor.take_output_by_group()
    }

    /// The launch's outcome, if it has ended after an unbroken run of all its groups.
    pub fn take_verdict(&mut self) -> Option<Outcome> {
        self.verdict.take()
    }

    /// The findings of the current observed run, up to the last event.
    pub fn findings(&mut self) -> Vec<Finding> {
        let memory = self.segment.as_mut().and_then(|(segment, _)| segment.memory());
        memory.map(|memory| memory.run.findings()).unwrap_or_default()
    }

    /// Memory as a work-item sees it. The work-item must be in the group of the last event.
    pub fn view(&mut self, who: WorkItem) -> Option<View<'_, 'a>> {
        let (memory, undo_log) = (self.segment.as_mut()?.0.memory()?, &self.observer.undo_log);
        let item = if who.is_copier() { 0 } else { who.item };
        (memory.group == who.group && usize::from(item) < memory.items).then_some(View {
            memory,
            undo_log,
            item,
        })
    }
}
