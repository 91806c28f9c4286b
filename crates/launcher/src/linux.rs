//! Processes, signals and waiting, on Linux.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{fs, io, mem, ptr};

use libc::{c_int, pid_t};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::Ending;

pub const TERMINATE: u8 = libc::SIGTERM as u8;

pub fn signal_name(signal: u8) -> String {
    let name = signal_hook::low_level::signal_name(signal.into());
    name.map_or_else(|| format!("signal {signal}"), String::from)
}

/// The width of standard error in columns, if it is a terminal that reports one.
pub fn terminal_width() -> Option<usize> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `winsize`.
    unsafe { libc::ioctl(libc::STDERR_FILENO, libc::TIOCGWINSZ, &mut size) };
    (size.ws_col > 0).then_some(size.ws_col.into())
}

pub fn wait_for_input(descriptors: impl Iterator<Item = RawFd>, limit: Duration) {
    let mut requests: Vec<_> =
        descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }).collect();
    // SAFETY: the pointer and the length are those of `requests`.
    unsafe { libc::poll(requests.as_mut_ptr(), requests.len() as _, limit.as_millis() as c_int) };
}

pub struct Signals(SignalDelivery<UnixStream, WithRawSiginfo>);

/// A signal that asks the launcher to stop the run.
pub struct Signal {
    pub number: u8,
    /// The terminal sent the signal, so the program has received it too.
    pub is_from_terminal: bool,
}

impl Signals {
    pub fn catch() -> io::Result<Signals> {
        let mut signals = vec![libc::SIGCHLD, libc::SIGINT, libc::SIGTERM, libc::SIGQUIT];
        if !is_ignored(libc::SIGHUP) {
            signals.push(libc::SIGHUP);
        }
        let (read, write) = UnixStream::pair()?;
        SignalDelivery::with_pipe(read, write, WithRawSiginfo, signals).map(Signals)
    }

    /// A descriptor that becomes readable when a signal arrives or a child ends.
    pub fn descriptor(&self) -> RawFd {
        self.0.get_read().as_raw_fd()
    }

    pub fn take(&mut self) -> impl Iterator<Item = Signal> {
        self.0.pending().filter(|info| info.si_signo != libc::SIGCHLD).map(|info| Signal {
            number: info.si_signo as u8,
            is_from_terminal: info.si_code == libc::SI_KERNEL,
        })
    }
}

pub fn ignore_interrupts(command: &mut Command) {
    // SAFETY: `signal` may be called after a fork.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            Ok(())
        });
    }
}

/// Makes the stop signals kill this process again, for a command that keeps working after a run. A
/// handler cannot be removed, so another is added that does the default action.
pub fn stop_catching_signals() -> io::Result<()> {
    let always = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(true));
    let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT, libc::SIGHUP];
    for signal in signals.into_iter().filter(|&signal| !is_ignored(signal)) {
        signal_hook::flag::register_conditional_default(signal, always.clone())?;
    }
    Ok(())
}

/// Whether the signal was already ignored, as SIGHUP is under `nohup`.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// The program and all its descendants. They stay in our process group, so that they keep the
/// terminal, and this process is their subreaper, so that orphans can still be found and killed.
pub struct ProcessTree {
    program: pid_t,
    ending: Option<Ending>,
    /// Children that a shell left to this process, such as the `tee` of `2> >(tee log)`.
    inherited: Vec<pid_t>,
}

impl ProcessTree {
    pub fn start(command: &mut Command) -> io::Result<ProcessTree> {
        let inherited = children();
        // SAFETY: these requests take plain integers, and `prctl` may be called after a fork.
        unsafe {
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        Ok(ProcessTree { program: command.spawn()?.id() as pid_t, ending: None, inherited })
    }

    pub fn signal_program(&self, signal: u8) {
        if self.ending.is_none() {
            kill(self.program, signal.into());
        }
    }

    /// Reaps the children that have ended. Returns how the program ended, if it has.
    pub fn reap(&mut self) -> Option<Ending> {
        while let Ok((child @ 1.., status)) = wait(-1, libc::WNOHANG) {
            if child == self.program {
                self.ending = Some(match status.signal() {
                    Some(signal) => Ending::Killed(signal as u8),
                    None => Ending::Exited(status.code().unwrap_or_default() as u8),
                });
            }
        }
        self.ending
    }

    /// The program's descendants that have not been reaped. The library's own tools are killed.
    pub fn survivors(&self) -> Vec<Survivor> {
        let mut others = if has_children() { processes() } else { Vec::new() };
        others.retain(|(id, ..)| !self.inherited.contains(id));
        let (mut survivors, mut parents) = (Vec::new(), vec![std::process::id() as pid_t]);
        while let Some(parent) = parents.pop() {
            for (id, _, name) in others.extract_if(.., |process| process.1 == parent) {
                parents.push(id);
                match is_background_tool(id) {
                    true => _ = kill(id, libc::SIGKILL),
                    false => survivors.push(Survivor { id, name }),
                }
            }
        }
        survivors
    }

    /// Kills every descendant. Killing our children makes their children ours, so this repeats
    /// until none is left.
    pub fn kill_all(&mut self) {
        loop {
            let mut killed = children();
            killed.retain(|&child| !self.inherited.contains(&child) && kill(child, libc::SIGKILL));
            if killed.is_empty() {
                return;
            }
            killed.into_iter().for_each(|child| drop(wait(child, 0)));
        }
    }
}

fn kill(process: pid_t, signal: c_int) -> bool {
    // SAFETY: `kill` takes plain integers.
    unsafe { libc::kill(process, signal) == 0 }
}

fn wait(process: pid_t, options: c_int) -> io::Result<(pid_t, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `waitpid` writes one integer.
    match unsafe { libc::waitpid(process, &mut status, options) } {
        -1 => Err(io::Error::last_os_error()),
        child => Ok((child, ExitStatus::from_raw(status))),
    }
}

/// A process that is still running after the program has ended.
pub struct Survivor {
    id: pid_t,
    pub name: String,
}

impl Survivor {
    pub fn has_loaded(&self, library: &Path) -> bool {
        let maps = fs::read(format!("/proc/{}/maps", self.id)).unwrap_or_default();
        let name = library.file_name().unwrap_or_default().to_string_lossy();
        String::from_utf8_lossy(&maps).contains(&*name)
    }
}

fn is_background_tool(process: pid_t) -> bool {
    let environment = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
    let marker = clscope_report::BACKGROUND_TOOL.as_bytes();
    environment.split(|&byte| byte == 0).any(|variable| variable.starts_with(marker))
}

fn has_children() -> bool {
    // SAFETY: zeroes are a valid `siginfo_t`, which is all that the call writes.
    unsafe {
        let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        libc::waitid(libc::P_ALL, 0, &mut mem::zeroed(), options) == 0
    }
}

/// The id, the parent's id and the name of every process.
fn processes() -> Vec<(pid_t, pid_t, String)> {
    let process = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let id = entry.file_name().to_str()?.parse().ok()?;
        let status = fs::read(entry.path().join("stat")).ok()?;
        // The name, in parentheses, is followed by the state and the parent.
        let status = String::from_utf8_lossy(&status);
        let (name, rest) = status.split_once('(')?.1.rsplit_once(") ")?;
        Some((id, rest.split(' ').nth(1)?.parse().ok()?, name.to_owned()))
    };
    fs::read_dir("/proc").into_iter().flatten().filter_map(process).collect()
}

fn children() -> Vec<pid_t> {
    let all = if has_children() { processes() } else { Vec::new() };
    let this = std::process::id() as pid_t;
    all.into_iter().filter_map(|(id, parent, _)| (parent == this).then_some(id)).collect()
}
