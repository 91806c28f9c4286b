//! What a command does, and what is known of it afterwards.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::contention::Resource;
use super::order::Point;
use super::trace::Trace;
use crate::core::launch::Launch;
use crate::core::storage::Storage;
use crate::core::transfer::Transfer;
use crate::core::{Callback, host};

pub enum Work {
    /// It only takes a place in the order.
    Nothing,
    Launch(Launch),
    Transfer(Transfer),
    Call(Callback),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// An event in its wait list failed.
    Dependency,
    Resources,
    /// The code that the program gave a user event.
    User(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Submitted,
    Running,
    Ended(Result<(), Failure>),
}

/// How a command is ordered with the others in an out-of-order queue.
#[derive(Clone, Copy, Default)]
pub struct Fence {
    pub follows_all: bool,
    pub precedes_all: bool,
}

pub struct Command {
    pub(super) point: Point,
    /// It follows the host's acts up to this time, which a user event may move on.
    pub(super) host_time: AtomicU64,
    progress: Mutex<Progress>,
}

#[derive(Clone, Copy)]
pub struct Progress {
    pub status: Status,
    /// In nanoseconds.
    pub queued: u64,
    pub started: u64,
    pub ended: u64,
}

impl Command {
    pub(super) fn new(point: Point) -> Command {
        let queued = host::nanoseconds();
        let progress = Progress { status: Status::Submitted, queued, started: queued, ended: 0 };
        Command { point, host_time: point.time.into(), progress: progress.into() }
    }

    pub fn progress(&self) -> Progress {
        *self.progress.lock()
    }

    pub fn result(&self) -> Option<Result<(), Failure>> {
        if let Status::Ended(result) = self.progress().status { Some(result) } else { None }
    }

    pub(super) fn advance(&self, status: Status) {
        let mut progress = self.progress.lock();
        progress.status = status;
        match status {
            Status::Running => progress.started = host::nanoseconds(),
            _ => progress.ended = host::nanoseconds(),
        }
    }

    pub(super) fn follow_host_time_of(&self, earlier: &Command) {
        self.host_time.fetch_max(earlier.host_time.load(Relaxed), Relaxed);
    }
}

impl Work {
    /// Without repeats.
    pub(super) fn resources(&self) -> Vec<Resource> {
        let mut resources = match self {
            Work::Launch(launch) => launch.resources(),
            Work::Transfer(transfer) => transfer.resources(),
            Work::Nothing | Work::Call(_) => Vec::new(),
        };
        resources.sort_unstable();
        resources.dedup();
        resources
    }

    pub(super) fn uses(&self, storage: &Storage) -> bool {
        match self {
            Work::Launch(launch) => launch.uses(storage),
            Work::Transfer(transfer) => transfer.uses(storage),
            Work::Nothing | Work::Call(_) => false,
        }
    }

    /// Whether it needs memory or code of the program's, which may be gone once that exits.
    pub(super) fn needs_host(&self) -> bool {
        match self {
            Work::Launch(launch) => launch.uses_host_memory(),
            Work::Transfer(transfer) => transfer.uses_host_memory(),
            Work::Call(_) => true,
            Work::Nothing => false,
        }
    }

    pub(super) fn run(&mut self, traced: bool) -> Result<Vec<Trace>, Failure> {
        match self {
            Work::Launch(launch) => return launch.run(traced),
            Work::Transfer(transfer) => return Ok(transfer.run(traced)),
            Work::Call(call) => std::mem::replace(call, Box::new(|| {}))(),
            Work::Nothing => {}
        }
        Ok(Vec::new())
    }
}
