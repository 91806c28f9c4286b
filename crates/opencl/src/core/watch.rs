//! The heartbeat that tells the launcher how a long launch stands.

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
struct Heart {
    thread: OnceLock<Option<JoinHandle<()>>>,
    running: AtomicUsize,
    /// A launch has begun since the last beat.
    is_active: AtomicBool,
    /// Held from taking a kernel's output to writing it, so that its pieces stay in order.
    output: Mutex<()>,
}

fn heart() -> &'static Heart {
    static HEART: PerProcess<Heart> = PerProcess::new();
    HEART.get(Heart::default)
}

/// The heart beats while one of these lives.
pub struct Watched(&'static Heart);

impl Watched {
    pub fn begin() -> Watched {
        let heart = heart();
        let start = || thread::Builder::new().name("clscope-watch".into()).spawn(beat).ok();
        heart.running.fetch_add(1, SeqCst);
        if !heart.is_active.swap(true, SeqCst) {
            heart.thread.get_or_init(start).iter().for_each(|it| it.thread().unpark());
        }
        Watched(heart)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}

pub fn write_output(text: &[u8]) {
    if !text.is_empty() {
        let _turn = heart().output.lock();
        host::write_stdout(text);
    }
}

fn beat() {
    let heart = heart();
    loop {
        while !heart.is_active.swap(false, SeqCst) && heart.running.load(SeqCst) == 0 {
            thread::park();
        }
        thread::sleep(client::WATCH_INTERVAL);
        client::watch(snapshot);
    }
}

fn snapshot() -> Option<Snapshot> {
    let _turn = heart().output.lock();
    let clscope_engine::Snapshot { kernel, groups_done, groups, positions, findings, output } =
        engine().snapshot()?;
    host::write_stdout(&output);
    Some(Snapshot { kernel, groups_done, groups, positions, findings })
}
