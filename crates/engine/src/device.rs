//! The virtual device: it runs one launch at a time, on all its threads.

use clscope_report::{Finding, Site};

use crate::{Footprint, Launch};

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
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("kernel `{kernel}` uses {what}, which clscope does not support")]
    Unsupported { kernel: String, what: String },
    #[error("there is not enough memory to check this launch")]
    OutOfMemory,
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    /// What `printf` wrote, less what snapshots took.
    pub output: Vec<u8>,
    pub footprints: Vec<Footprint>,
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

pub struct Device {}

impl Device {
    pub fn new(_settings: Settings) -> Device {
        Device {}
    }

    /// Runs a launch to its end. Calls from several threads take turns.
    pub fn run(&self, _launch: &Launch) -> Result<Outcome, Error> {
        Err(Error::Internal("the engine runs no kernel yet".into()))
    }

    /// Looks at the running launch, from another thread. It may take some milliseconds.
    pub fn snapshot(&self) -> Option<Snapshot> {
        None
    }
}
