//! The virtual device, which runs one launch at a time on all its threads.

use clscope_analysis::KernelIndex;
use clscope_base::{Error, Launch, Settings, StandardFloats, without_panic};
use clscope_replay::Debugger;
use clscope_report::Snapshot;
use clscope_runtime::{Job, Monitor, Outcome, ShadowCache, Workers};
use parking_lot::Mutex;

use crate::program::Program;

pub struct Device {
    settings: Settings,
    workers: Workers,
    monitor: Monitor,
    /// This lock is held for the length of a launch.
    shadows: Mutex<ShadowCache>,
    debugger: Option<Box<dyn Debugger>>,
}

impl Device {
    pub fn new(settings: Settings) -> Device {
        let workers = Workers::new(settings.threads);
        let (monitor, shadows) = Default::default();
        Device { settings, workers, monitor, shadows, debugger: None }
    }

    pub fn with_debugger(self, debugger: Option<Box<dyn Debugger>>) -> Device {
        Device { debugger, ..self }
    }

    /// Runs a launch of the kernel with this index to its end. Calls from several threads take
    /// turns.
    pub fn run(&self, program: &Program, kernel: usize, launch: &Launch) -> Result<Outcome, Error> {
        let (mut shadows, _floats) = (self.shadows.lock(), StandardFloats::enable());
        let mut outcome = Outcome::default();
        for (index, launch) in program.runs_for(kernel, launch) {
            let next = without_panic(|| self.run_one(program, index, &launch, &mut shadows));
            // A failed launch has left race records that later launches would misread.
            let mut next = next.inspect_err(|_| *shadows = ShadowCache::default())?;
            next.findings.splice(..0, outcome.findings);
            outcome = next;
        }
        Ok(Outcome { output: self.monitor.take_output(), ..outcome })
    }

    fn run_one(
        &self,
        program: &Program,
        index: KernelIndex,
        launch: &Launch,
        shadows: &mut ShadowCache,
    ) -> Result<Outcome, Error> {
        let job = Job {
            settings: &self.settings,
            monitor: &self.monitor,
            program: &program.analysed,
            code: &*program.checked(index, self.settings.profile)?,
            launch,
            number: program.count_launch(index),
            is_order_free: false,
        };
        match (&self.debugger, index) {
            (Some(debugger), KernelIndex::Kernel(kernel)) => {
                let probed = program.probed(kernel)?;
                let job = Job { code: &probed.unprobed, ..job };
                clscope_replay::debug(&**debugger, job, &probed, shadows)
            }
            _ => job.run(shadows, |run| self.workers.run(run)),
        }
    }

    /// The progress of the running launch, and what `printf` has written since the last snapshot.
    /// Call this from another thread. It may take some milliseconds.
    pub fn snapshot(&self) -> Option<(Snapshot, Vec<u8>)> {
        let is_running = self.shadows.is_locked() && self.debugger.is_none();
        let snapshot = is_running.then(|| self.monitor.ask())??;
        Some((snapshot, self.monitor.take_output()))
    }
}
