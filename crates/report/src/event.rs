//! What a checked process tells the launcher, as one line of JSON each.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Finding, LaunchShape, Profile, ProgramCode, Site};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// The first on each connection. It comes again, up to date, before the first problem.
    Process(Process),
    /// A program's text, and the name that sites and build logs give it. Different texts have
    /// different names. It comes before anything that uses the name.
    Source {
        name: String,
        text: String,
    },
    /// The compiler rejected a program. The program may well expect that.
    BuildFailed {
        log: String,
    },
    /// This many more launches of a kernel have begun.
    Launched {
        kernel: String,
        count: u64,
    },
    /// One or more launches of a kernel were asked for, and did not run to their end.
    Unchecked {
        kernel: String,
        cause: Unchecked,
    },
    /// A program's code, before the first shape that names it.
    Program {
        id: String,
        code: ProgramCode,
    },
    /// A launch of the kernel with this index.
    Shape {
        program: String,
        kernel: usize,
        shape: LaunchShape,
    },
    Finding(Finding),
    /// The counts of more launches.
    Profile(Profile),
    /// How a long launch stands. It replaces the one before.
    Snapshot(Snapshot),
    /// The launch of the last snapshot has ended, and its final findings follow.
    SnapshotWithdrawn,
    /// clscope cannot do its job, so the run gets no clean verdict: an unsupported feature, a
    /// missing compiler or an internal error. A whole message, in lower case and with no full stop.
    Unsupported {
        message: String,
    },
    /// Why a call returned an error code, for `--check-api`.
    ApiError {
        function: String,
        code: String,
        reason: String,
    },
    /// Something that the user should know, which is no finding.
    Notice {
        message: String,
    },
    /// The launcher answers on the same connection.
    Debug(Box<crate::debug::Message>),
}

/// Why a launch was not checked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unchecked {
    /// The launch was queued or running when its process ended. A real device might have run it.
    ProcessEnded,
    /// The launch waited for a user event that was never set, so no device would have run it.
    BlockedOnUserEvent,
    /// The call that would have enqueued the launch returned an error code.
    Refused { code: String, reason: String },
}

impl Unchecked {
    pub fn message(&self, kernel: &str) -> String {
        match self {
            Unchecked::ProcessEnded => format!(
                "a process ended before a launch of `{kernel}` had finished, so that launch was \
                 not checked: wait for it, as with `clFinish`"
            ),
            Unchecked::BlockedOnUserEvent => format!(
                "a launch of `{kernel}` never ran, since it waits for a user event that was never set"
            ),
            Unchecked::Refused { code, reason } => {
                format!("a launch of `{kernel}` was refused with {code}: {reason}")
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub kernel: String,
    pub groups_done: u64,
    pub groups: u64,
    /// Where some running or waiting work-items are.
    pub positions: Vec<Site>,
    /// All so far. They count only if the launch never ends.
    pub findings: Vec<Finding>,
}

/// Who is speaking, and the clues to where its source files are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub id: u32,
    pub mpi_rank: Option<u32>,
    pub folder: PathBuf,
    pub arguments: Vec<String>,
    /// The executable, then the shared libraries.
    pub object_files: Vec<PathBuf>,
}
