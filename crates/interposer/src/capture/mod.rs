//! Tracks programs, memory and arguments, and saves the launches that were asked for.

mod includes;
mod memory;
mod objects;
mod programs;
mod snapshot;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use clscope_capture::Value;
use clscope_opencl_client::query;
use clscope_report::selects_kernel;
use opencl_sys::*;
use parking_lot::Mutex;

use crate::hook::{Handle, Hook, hook, list};
use crate::vendor::Vendor;
use crate::{Record, Selection, job, record_file};
use programs::Program;
use snapshot::Snapshot;

/// What the driver has no query for, and so must be tracked. Keys are handles, and a new object
/// replaces a released one with the same handle.
struct State {
    programs: BTreeMap<usize, Arc<Program>>,
    kernels: BTreeMap<usize, Kernel>,
    /// The live buffers and images, which tell a memory argument from a plain value.
    objects: BTreeSet<usize>,
    samplers: BTreeMap<usize, Value>,
    /// The SVM and USM allocations, by address.
    shared: BTreeMap<u64, Shared>,
    /// The user events that the program has not set yet.
    user_events: BTreeSet<usize>,
    /// How often each kernel has been launched, by symbol.
    launches: BTreeMap<String, u64>,
}

#[derive(Clone, Default)]
struct Kernel {
    arguments: BTreeMap<u32, SetArgument>,
    /// Shared memory that the program says it reaches through pointers.
    indirect: Vec<u64>,
}

#[derive(Clone)]
enum SetArgument {
    Plain(Value),
    Object(usize),
}

#[derive(Clone, Copy)]
struct Shared {
    size: usize,
    context: usize,
    is_usm: bool,
}

/// This is never locked during a call to a driver, since the driver may call back into a hook.
static STATE: Mutex<State> = Mutex::new(State {
    programs: BTreeMap::new(),
    kernels: BTreeMap::new(),
    objects: BTreeSet::new(),
    samplers: BTreeMap::new(),
    shared: BTreeMap::new(),
    user_events: BTreeSet::new(),
    launches: BTreeMap::new(),
});

/// One call that enqueues a kernel.
struct Enqueue<'a> {
    vendor: &'static Vendor,
    queue: cl_command_queue,
    kernel: cl_kernel,
    /// The global offset, the global size and the local size. The first and the last may be empty.
    sizes: [&'a [usize]; 3],
    waits_for: &'a [cl_event],
}

pub fn hooks() -> Vec<Hook> {
    type Sizes = *const usize;
    let mut hooks = vec![
        hook!(core clEnqueueNDRangeKernel(queue, kernel: Handle, axes: u32, offset: Sizes, global: Sizes,
            local: Sizes, count: u32, events: *const Handle, event: *mut Handle) -> cl_int,
        |vendor, real| {
            let length = if axes <= 3 { axes as usize } else { 0 };
            let sizes = [offset, global, local].map(|sizes| list(sizes, length));
            Enqueue { vendor, queue, kernel, sizes, waits_for: list(events, count as usize) }
                .run(|| real(queue, kernel, axes, offset, global, local, count, events, event))
        }),
        hook!(core clEnqueueTask(queue, kernel: Handle, count: u32, events: *const Handle,
            event: *mut Handle) -> cl_int,
        |vendor, real| {
            let (sizes, waits_for) = ([&[][..], &[1], &[1]], list(events, count as usize));
            Enqueue { vendor, queue, kernel, sizes, waits_for }
                .run(|| real(queue, kernel, count, events, event))
        }),
    ];
    hooks.extend(objects::hooks());
    hooks.extend(programs::hooks());
    hooks
}

impl Enqueue<'_> {
    fn run(&self, call: impl FnOnce() -> cl_int) -> cl_int {
        let (symbol, api) = (self.vendor.symbol_of(self.kernel), &self.vendor.api);
        let program = query!(api, clGetKernelInfo(self.kernel, CL_KERNEL_PROGRAM) as Handle);
        let selection = job::current().and_then(|job| job.capture.as_ref());
        let (Ok(program), Some(selection)) = (program, selection) else { return call() };
        let program = STATE.lock().programs.get(&(program as usize)).cloned().unwrap_or_default();
        let signature = without_panic(|| Ok(program.signature(&symbol))).unwrap_or_default();
        let (name, number) = (signature.name.clone(), count_launch(&symbol, 1));
        if number == 1 {
            record_file::write(&Record::Launched { name: name.clone() });
        }
        let explain = |what: &str, error: anyhow::Error| {
            format!("launch {number} of `{name}` {what}: {error:#}")
        };
        let before = || Snapshot::before(self, selection, &program, signature, number);
        let snapshot = selection.wants(&name, number).then(|| without_panic(before));

        let code = call();
        if code != CL_SUCCESS {
            count_launch(&symbol, -1);
        }
        match snapshot {
            Some(Ok(snapshot)) if code != CL_SUCCESS => snapshot.withdraw(),
            Some(Ok(snapshot)) => without_panic(|| snapshot.after(self))
                .unwrap_or_else(|error| record_file::notice(explain("has no results", error))),
            Some(Err(error)) if code == CL_SUCCESS => {
                let message = explain("was not captured", error);
                record_file::write(&Record::NotCaptured { message });
            }
            _ => {}
        }
        code
    }
}

/// Changes a kernel's launch count and returns the new one. The change is -1 for a launch that the
/// driver rejected.
fn count_launch(symbol: &str, change: i64) -> u64 {
    let mut state = STATE.lock();
    let count = state.launches.entry(symbol.to_owned()).or_default();
    *count = count.saturating_add_signed(change);
    *count
}

impl Selection {
    fn wants(&self, name: &str, number: u64) -> bool {
        if !selects_kernel(&self.kernels, name) {
            return false;
        }
        if !self.launches.is_empty() {
            return self.launches.iter().any(|range| range.contains(&number));
        }
        let has_room = number <= Self::MAX_LAUNCHES && snapshot::bytes_written() < Self::MAX_BYTES;
        if number > 1 && !has_room {
            static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
            if REPORTED.lock().insert(name.to_owned()) {
                let why = "to save space; `--launch` chooses others";
                record_file::notice(format!(
                    "launches of `{name}` from {number} on were left out {why}"
                ));
            }
        }
        number == 1 || has_room
    }
}

fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("an internal error")))
}
