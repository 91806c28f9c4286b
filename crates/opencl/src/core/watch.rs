//! The heartbeat that tells the launcher how a long launch stands.

use std::thread;

use clscope_report::{Snapshot, client};
use parking_lot::{Condvar, Mutex};

use super::device::ENGINE;
use super::host;

static STATE: Mutex<State> = Mutex::new(State { started: false, running: 0, active: false });
static WAKE: Condvar = Condvar::new();
/// Held from taking a kernel's output to writing it, so that its pieces stay in order.
static OUTPUT: Mutex<()> = Mutex::new(());

struct State {
    started: bool,
    running: usize,
    /// A launch has begun since the last beat.
    active: bool,
}

/// The heart beats while one of these lives.
pub struct Watched(());

impl Watched {
    pub fn begin() -> Watched {
        let mut state = STATE.lock();
        if !state.started {
            state.started = thread::Builder::new().name("clscope-watch".into()).spawn(beat).is_ok();
        }
        state.running += 1;
        state.active = true;
        WAKE.notify_one();
        Watched(())
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        STATE.lock().running -= 1;
    }
}

pub fn write_output(text: &[u8]) {
    if !text.is_empty() {
        let _turn = OUTPUT.lock();
        host::write_stdout(text);
    }
}

fn beat() {
    loop {
        let mut state = STATE.lock();
        WAKE.wait_while(&mut state, |state| state.running == 0 && !state.active);
        state.active = false;
        drop(state);
        thread::sleep(client::WATCH_INTERVAL);
        client::watch(snapshot);
    }
}

fn snapshot() -> Option<Snapshot> {
    let _turn = OUTPUT.lock();
    let clscope_engine::Snapshot { kernel, groups_done, groups, positions, findings, output } =
        ENGINE.snapshot()?;
    host::write_stdout(&output);
    Some(Snapshot { kernel, groups_done, groups, positions, findings })
}
