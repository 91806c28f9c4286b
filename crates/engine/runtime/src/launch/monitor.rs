//! Lets another thread ask for the progress and the output of a running launch.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use clscope_report::Snapshot;
use parking_lot::{Condvar, Mutex};

const LONGEST_WAIT: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Monitor {
    /// Set while a snapshot is wanted. Every loop of a kernel polls this word.
    interrupt: AtomicU32,
    reply: Mutex<Option<Snapshot>>,
    replied: Condvar,
    /// `printf` output with its group, so that it can be sorted the same on any number of threads.
    output: Mutex<Vec<(u32, Vec<u8>)>>,
}

impl Monitor {
    pub fn ask(&self) -> Option<Snapshot> {
        let mut reply = self.reply.lock();
        *reply = None;
        self.interrupt.store(1, Relaxed);
        self.replied.wait_for(&mut reply, LONGEST_WAIT);
        self.interrupt.store(0, Relaxed);
        reply.take()
    }

    /// The address of the word that every loop of a kernel polls.
    pub(crate) fn interrupt_address(&self) -> u64 {
        self.interrupt.as_ptr() as u64
    }

    /// Replies if a snapshot is wanted. Only the first thread to notice makes one.
    #[inline]
    pub(crate) fn answer(&self, snapshot: impl FnOnce() -> Snapshot) {
        if self.interrupt.load(Relaxed) != 0 && self.interrupt.swap(0, Relaxed) != 0 {
            let snapshot = snapshot();
            *self.reply.lock() = Some(snapshot);
            self.replied.notify_one();
        }
    }

    pub(crate) fn print(&self, group: u32, text: &[u8]) {
        let mut output = self.output.lock();
        match output.last_mut() {
            Some((last, all)) if *last == group => all.extend(text),
            _ => output.push((group, text.to_vec())),
        }
    }

    pub fn take_output(&self) -> Vec<u8> {
        self.take_output_by_group().into_iter().flat_map(|(_, text)| text).collect()
    }

    pub fn take_output_by_group(&self) -> Vec<(u32, Vec<u8>)> {
        let mut output = std::mem::take(&mut *self.output.lock());
        output.sort_by_key(|(group, _)| *group);
        output
    }
}
