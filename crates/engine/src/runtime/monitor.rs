//! What another thread can learn of a launch while it runs.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::group::{Group, Here};
use crate::Snapshot;

const LONGEST_WAIT: Duration = Duration::from_millis(50);
const MOST_POSITIONS: usize = 4;

#[derive(Default)]
pub(crate) struct Monitor {
    /// Set while a snapshot is wanted. Every loop of a kernel tests it.
    pub(super) interrupt: AtomicU32,
    reply: Mutex<Option<Snapshot>>,
    replied: Condvar,
    /// Kept with its group, so that it comes out in the same order on any number of threads.
    output: Mutex<Vec<(u32, Vec<u8>)>>,
}

impl Monitor {
    pub fn ask(&self) -> Option<Snapshot> {
        let mut reply = self.reply.lock();
        *reply = None;
        self.interrupt.store(1, Relaxed);
        self.replied.wait_for(&mut reply, LONGEST_WAIT);
        self.interrupt.store(0, Relaxed);
        reply.take().map(|snapshot| Snapshot { output: self.take_output(), ..snapshot })
    }

    pub(super) fn print(&self, group: u32, text: &[u8]) {
        let mut output = self.output.lock();
        match output.last_mut() {
            Some((last, all)) if *last == group => all.extend(text),
            _ => output.push((group, text.to_vec())),
        }
    }

    pub fn take_output(&self) -> Vec<u8> {
        self.take_output_by_group().into_iter().flat_map(|(_, text)| text).collect()
    }

    pub(super) fn take_output_by_group(&self) -> Vec<(u32, Vec<u8>)> {
        let mut output = std::mem::take(&mut *self.output.lock());
        output.sort_by_key(|(group, _)| *group);
        output
    }
}

impl Group<'_> {
    /// The first thread to see that a snapshot is wanted makes it.
    pub(super) fn poll(&mut self, running: Option<Here>) {
        let (run, monitor) = (self.run, &self.run.device.monitor);
        if monitor.interrupt.load(Relaxed) == 0 || monitor.interrupt.swap(0, Relaxed) == 0 {
            return;
        }
        let mut positions: Vec<_> =
            running.map(|here| (here, "still running:")).into_iter().collect();
        for here in (0..self.states.len()).filter_map(|item| self.position(item)) {
            let is_new =
                positions.iter().all(|(seen, _)| seen.loc != here.loc && seen.item != here.item);
            if is_new && positions.len() < MOST_POSITIONS {
                positions.push((here, "last waited here:"));
            }
        }
        let site =
            |(here, label): (Here, &str)| run.names().site(here.loc, self.who(here.item), label);
        let positions = positions.into_iter().map(site).collect();
        self.flush_counts();
        *monitor.reply.lock() = Some(Snapshot {
            kernel: run.kernel.source().display_name.clone(),
            groups_done: run.queue.done.load(Relaxed) + self.finished,
            groups: run.launch.range.groups(),
            positions,
            findings: run.findings(),
            output: Vec::new(),
        });
        monitor.replied.notify_one();
    }
}
