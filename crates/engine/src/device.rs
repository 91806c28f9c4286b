//! The virtual device: it runs one launch at a time, on all its threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;

use clscope_report::{Finding, Profile, Site};
use parking_lot::Mutex;

use crate::kernel::KernelIndex;
use crate::runtime::replay::{self, Debugger};
use crate::runtime::{self, Monitor, Shadows, Workers};
use crate::x86_64::StandardFloats;
use crate::{Footprint, Launch, NdRange};

#[derive(Clone, Debug)]
pub struct Settings {
    /// The launching thread is one of them.
    pub threads: usize,
    /// For kernels that require none. At most 128.
    pub sub_group_size: u32,
    /// Stores of one value race too.
    pub uniform_writes: bool,
    /// Send every access through the slow path and prove no check needless, to test the rest.
    pub unoptimised: bool,
    /// Optimise even the shortest launch as a long one, to test that.
    pub eager: bool,
    /// Count what each line would cost on a GPU.
    pub profile: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("kernel `{kernel}` uses {what}, which clscope does not support")]
    Unsupported { kernel: String, what: String },
    #[error("there is not enough memory to check this launch")]
    OutOfMemory,
    /// The system refused something that running a kernel needs.
    #[error("{0}")]
    System(String),
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    /// What `printf` wrote, less what snapshots took.
    pub output: Vec<u8>,
    pub footprints: Vec<Footprint>,
    pub profile: Option<Profile>,
}

/// How a launch that is still running stands.
pub struct Snapshot {
    pub kernel: String,
    pub groups_done: u64,
    pub groups: u64,
    /// Where some running or waiting work-items are.
    pub positions: Vec<Site>,
    /// All so far. The next snapshot, or the outcome, replaces them.
    pub findings: Vec<Finding>,
    /// What `printf` wrote since the last snapshot.
    pub output: Vec<u8>,
}

pub struct Device {
    pub(crate) settings: Settings,
    pub(crate) workers: Workers,
    pub(crate) monitor: Monitor,
    /// Held for the length of a launch.
    shadows: Mutex<Shadows>,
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

    /// Runs a launch to its end. Calls from several threads take turns.
    pub fn run(&self, launch: &Launch) -> Result<Outcome, Error> {
        let (mut shadows, _floats) = (self.shadows.lock(), StandardFloats::new());
        let mut run = |launch: &Launch, index| {
            let kernel = launch.program.kernel(index)?;
            let outcome = without_panic(|| match (&self.debugger, index) {
                (Some(debugger), KernelIndex::Kernel(_)) => {
                    replay::debug(&**debugger, self, &mut shadows, launch)
                }
                _ => runtime::run(self, &mut shadows, &kernel, launch),
            });
            // A launch that was cut short may have left locked cells behind.
            outcome.inspect_err(|_| *shadows = Shadows::default())
        };
        let mut findings = Vec::new();
        if !launch.program.is_initialised.swap(true, Ordering::Relaxed) {
            let range = NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: [1; 3] };
            let alone = Launch { range, arguments: &[], wants_footprints: false, ..*launch };
            for index in 0..launch.program.module().initializers.len() {
                findings.extend(run(&alone, KernelIndex::Initializer(index))?.findings);
            }
        }
        let mut outcome = run(launch, KernelIndex::Kernel(launch.kernel))?;
        outcome.findings.splice(..0, findings);
        outcome.output = self.monitor.take_output();
        Ok(outcome)
    }

    /// Looks at the running launch, from another thread. It may take some milliseconds.
    pub fn snapshot(&self) -> Option<Snapshot> {
        (self.shadows.is_locked() && self.debugger.is_none()).then(|| self.monitor.ask())?
    }
}

/// We run inside the user's process, so a fault of ours must end as an error.
pub(crate) fn without_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(Error::Internal(text.or(panic.downcast_ref().copied()).unwrap_or("a panic").into()))
    })
}
