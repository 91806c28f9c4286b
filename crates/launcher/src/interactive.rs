//! A run that its caller polls and can send messages to, as the debugger does.

use std::os::fd::RawFd;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use clscope_report::Settings;
use serde::Serialize;

use crate::linux::{self, ProcessTree};
use crate::listener::Listener;
use crate::{ConnectionId, Ending, Observer, RunFolder, TICK, leftovers};

/// Dropping this kills every process of the run.
pub struct InteractiveRun {
    processes: ProcessTree,
    listener: Listener,
    folder: RunFolder,
}

impl InteractiveRun {
    /// The program ignores the terminal's interrupt, which is meant for the caller.
    pub fn start(
        mut command: Command,
        library: &Path,
        settings: &Settings,
    ) -> Result<InteractiveRun> {
        let folder = RunFolder::new(library)?;
        let listener = Listener::bind(&folder.socket()).context("cannot listen for events")?;
        let settings = Settings { socket: Some(folder.socket()), ..settings.clone() };
        folder.select_device(&mut command, &settings)?;
        linux::ignore_interrupts(&mut command);
        let processes = ProcessTree::start(&mut command)
            .with_context(|| format!("cannot run `{}`", command.get_program().display()))?;
        Ok(InteractiveRun { processes, listener, folder })
    }

    /// Waits briefly for events, or for input on `others`. Returns how the program ended, once it
    /// has and no process uses the device.
    pub fn poll(&mut self, others: &[RawFd], observer: &mut dyn Observer) -> Option<Ending> {
        let limit = if self.listener.is_idle() { TICK / 10 } else { TICK };
        linux::wait_for_input(self.listener.descriptors().chain(others.iter().copied()), limit);
        let ending = self.processes.reap();
        self.listener.deliver(observer);
        let ending = ending.filter(|_| self.listener.is_idle());
        ending.inspect(|_| leftovers::report_launches(self.folder.path(), observer))
    }

    /// Sends a message to a process. A failure is ignored, since the next poll reports a process
    /// that has gone.
    pub fn send(&mut self, to: ConnectionId, message: &impl Serialize) {
        if let Ok(line) = serde_json::to_string(message) {
            let _ = self.listener.send(to, (line + "\n").as_bytes());
        }
    }
}

impl Drop for InteractiveRun {
    fn drop(&mut self) {
        self.processes.kill_all();
    }
}
