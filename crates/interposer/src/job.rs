//! What the launcher asks for, through the environment.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    /// Each process writes its journal in this folder.
    pub record_folder: PathBuf,
    /// The user's own `OCL_ICD_FILENAMES`, and `OCL_ICD_VENDORS` or `OPENCL_VENDOR_PATH`.
    pub filenames: Option<String>,
    pub vendors: Option<PathBuf>,
    /// Without it, the job is to trace.
    pub capture: Option<Selection>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Selection {
    pub folder: PathBuf,
    /// Patterns. Empty for all.
    pub kernels: Vec<String>,
    /// Numbers among each kernel's launches. Empty for all, up to the limits below.
    pub launches: Vec<Launches>,
}

pub type Launches = RangeInclusive<u64>;

impl Job {
    /// It holds the job as JSON.
    pub const VARIABLE: &str = "CLSCOPE_INTERPOSE";
}

impl Selection {
    /// Of one kernel. Past either limit, only a kernel's first launch is recorded.
    pub const MAX_LAUNCHES: u64 = 16;
    pub const MAX_BYTES: u64 = 2 << 30;
}

pub(crate) fn current() -> Option<&'static Job> {
    static JOB: OnceLock<Option<Job>> = OnceLock::new();
    JOB.get_or_init(|| serde_json::from_str(&std::env::var(Job::VARIABLE).ok()?).ok()).as_ref()
}
