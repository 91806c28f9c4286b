//! What a process writes in its journal. Host times are nanoseconds of the monotonic clock.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum Record {
    /// The first.
    Process {
        id: u32,
        name: String,
        is_sycl: bool,
    },
    Platform {
        name: String,
    },
    /// A driver that could not be used, and the like.
    Notice {
        message: String,
    },
    /// A later queue may have the same handle.
    Queue {
        handle: u64,
        device: u64,
        device_name: String,
        is_out_of_order: bool,
    },
    /// The symbol of the next kernel. They are numbered from 0.
    Kernel {
        symbol: String,
    },
    Call {
        name: Cow<'static, str>,
        thread: u32,
        start: u64,
        end: u64,
        command: Option<Command>,
    },
    /// None if the command failed, or the driver would not say.
    Ended {
        command: u64,
        times: Option<Times>,
    },
    /// It comes before the launch runs, and again when that has finished or was rejected.
    Captured {
        folder: u64,
        /// As JSON, since only that can hold it.
        launch: Option<String>,
    },
    NotCaptured {
        message: String,
    },
    /// A kernel had its first launch.
    Launched {
        name: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    pub id: u64,
    pub queue: u64,
    pub work: Work,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Work {
    Kernel { kernel: usize, global: Sizes, local: Sizes },
    Transfer { kind: Cow<'static, str>, bytes: Option<usize> },
}

/// One for each dimension that was given.
pub type Sizes = [Option<usize>; 3];

/// Queued, submitted, started and ended, on the device's clock.
pub type Times = [u64; 4];
