//! The thread that tells the launcher about the progress of a long launch.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, JoinHandle};

use clscope_report::client::PerProcess;
use clscope_report::{Snapshot, client};
use parking_lot::Mutex;

use super::device::engine;
use super::host;

#[derive(Default)]
struct Reporter {
    thread: OnceLock<Option<JoinHandle<()>>>,
    running: AtomicUsize,
    /// A launch has begun since the thread last woke.
    is_active: AtomicBool,
    /// This is held from taking a kernel's `printf` output to writing it, so that the pieces stay
    /// in order.
    output: Mutex<()>,
}

fn reporter() -> &'static Reporter {
    static REPORTER: PerProcess<Reporter> = PerProcess::new();
    REPORTER.get(Reporter::default)
}

/// Marks a launch as running. Progress is reported while any of these exists.
pub struct RunningLaunch(&'static Reporter);

impl RunningLaunch {
    pub fn begin() -> RunningLaunch {
        let reporter = reporter();
        let start =
            || thread::Builder::new().name("clscope-watch".into()).spawn(report_periodically).ok();
        reporter.running.fetch_add(1, SeqCst);
        if !reporter.is_active.swap(true, SeqCst) {
            reporter.thread.get_or_init(start).iter().for_each(|it| it.thread().unpark());
        }
        RunningLaunch(reporter)
    }
}

impl Drop for RunningLaunch {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}

pub fn write_output(text: &[u8]) {
    if !text.is_empty() {
        let _turn = reporter().output.lock();
        host::write_stdout(text);
    }
}

fn report_periodically() {
    let reporter = reporter();
    loop {
        while !reporter.is_active.swap(false, SeqCst) && reporter.running.load(SeqCst) == 0 {
            thread::park();
        }
        thread::sleep(client::WATCH_INTERVAL);
        client::watch(snapshot);
    }
}

fn snapshot() -> Option<Snapshot> {
    let _turn = reporter().output.lock();
    let (snapshot, output) = engine().snapshot()?;
    host::write_stdout(&output);
    Some(snapshot)
}
