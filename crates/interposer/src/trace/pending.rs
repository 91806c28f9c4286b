//! Reads the times of commands once they have ended. It polls, and never waits for a command.
//!
//! Event callbacks would do the same, but make some drivers interrupt the device for each command.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use clscope_opencl_client::{call, query};
use clscope_report::client::{PerProcess, at_exit};
use opencl_sys::*;
use parking_lot::Mutex;

use crate::vendor::Vendor;
use crate::{Record, Times, linux, record_file};

/// How often commands are polled. A crash loses those that ended within this time, unless the
/// program waited for them.
const INTERVAL: Duration = Duration::from_millis(10);
/// How long to wait for the lock. Releasing an event may run the program's callbacks, which may
/// re-enter this module and would otherwise deadlock.
const MAX_WAIT: Duration = Duration::from_millis(200);

/// After this many waits in a row, each within `RAPID_NANOSECONDS` of the last, reading times is
/// deferred until the next command is enqueued, so that the device does not stand idle meanwhile.
const RAPID_WAITS: u64 = 200;
const RAPID_NANOSECONDS: u64 = 2_000_000;

static IS_DEFERRED: AtomicBool = AtomicBool::new(false);

struct Pending {
    vendor: &'static Vendor,
    queue: u64,
    id: u64,
    /// The command's event, to which the interposer holds a reference.
    event: usize,
}

struct PendingCommands {
    /// Commands that have not been polled yet. This is never locked during a call to a driver, so
    /// an enqueue is never held up.
    new: Mutex<Vec<Pending>>,
    /// The other pending commands by queue, oldest first. None once the process has begun to exit.
    known: Mutex<Option<BTreeMap<u64, VecDeque<Pending>>>>,
    started: Once,
}

fn pending_commands() -> &'static PendingCommands {
    static COMMANDS: PerProcess<PendingCommands> = PerProcess::new();
    COMMANDS.get(|| PendingCommands {
        new: Mutex::default(),
        known: Mutex::new(Some(BTreeMap::new())),
        started: Once::new(),
    })
}

pub fn add(vendor: &'static Vendor, queue: u64, id: u64, event: cl_event) {
    extern "C" fn finish() {
        pending_commands().collect(Scan::Last);
    }
    let pending_commands = pending_commands();
    pending_commands.new.lock().push(Pending { vendor, queue, id, event: event as usize });
    // Exit handlers run newest first, so this one runs before the driver shuts down.
    pending_commands.started.call_once(|| {
        at_exit(finish);
        linux::spawn_without_signals(|| {
            while self::pending_commands().collect(Scan::Unordered) {
                std::thread::sleep(INTERVAL);
            }
        });
    });
    if IS_DEFERRED.swap(false, Relaxed) && !pending_commands.known.is_locked() {
        pending_commands.collect(Scan::Oldest);
    }
}

/// Reads the times of the commands that have ended. Call this when the program has just waited.
pub fn collect() {
    static LAST: AtomicU64 = AtomicU64::new(0);
    static IN_A_ROW: AtomicU64 = AtomicU64::new(0);
    let now = linux::now();
    if now.saturating_sub(LAST.swap(now, Relaxed)) > RAPID_NANOSECONDS {
        IN_A_ROW.store(0, Relaxed);
    }
    if IN_A_ROW.fetch_add(1, Relaxed) < RAPID_WAITS {
        pending_commands().collect(Scan::Oldest);
    } else {
        IS_DEFERRED.store(true, Relaxed);
    }
}

/// How far a poll looks past a command that has not ended.
#[derive(Clone, Copy, PartialEq)]
enum Scan {
    Oldest,
    /// Also poll the later commands of out-of-order queues.
    Unordered,
    /// Like `Unordered`, and this is the last poll, at exit.
    Last,
}

impl PendingCommands {
    /// Returns false once the process has begun to exit.
    fn collect(&self, scan: Scan) -> bool {
        let Some(mut known) = self.known.try_lock_for(MAX_WAIT) else { return true };
        let Some(queues) = known.as_mut() else { return false };
        for command in self.new.lock().drain(..) {
            queues.entry(command.queue).or_default().push_back(command);
        }
        queues.retain(|&queue, commands| {
            while commands.pop_front_if(|command| command.finish(scan)).is_some() {}
            if scan != Scan::Oldest && super::queues::is_out_of_order(queue) {
                commands.retain(|command| !command.finish(scan));
            }
            // Only the polling thread frees an empty list, so the program's threads seldom have to
            // allocate one.
            scan == Scan::Oldest || !commands.is_empty()
        });
        known.take_if(|_| scan == Scan::Last).is_none()
    }
}

impl Pending {
    /// Returns whether the command has ended. If so, it records the times and releases the event.
    fn finish(&self, scan: Scan) -> bool {
        let (api, event) = (&self.vendor.api, self.event as cl_event);
        let status = query!(api, clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS) as i32);
        if status.as_ref().is_ok_and(|&status| status > CL_COMPLETE) {
            return false;
        }
        let time = |name| query!(api, clGetEventProfilingInfo(event, name) as u64).ok();
        let times = || -> Option<Times> {
            status.ok().filter(|&status| status == CL_COMPLETE)?;
            Some([
                time(CL_PROFILING_COMMAND_QUEUED)?,
                time(CL_PROFILING_COMMAND_SUBMIT)?,
                time(CL_PROFILING_COMMAND_START)?,
                time(CL_PROFILING_COMMAND_END)?,
            ])
        };
        record_file::write(&Record::Ended { command: self.id, times: times() });
        // At exit the event is kept, since releasing the last reference would tear down its
        // context.
        if scan != Scan::Last {
            let _ = call!(api, clReleaseEvent(event));
        }
        true
    }
}
