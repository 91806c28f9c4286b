//! The part of the back end that is specific to Linux.

use std::fs;

/// The name of the program that is debugging this process.
pub(crate) fn tracer() -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let tracer = status.lines().find_map(|line| line.strip_prefix("TracerPid:"))?;
    fs::read_to_string(format!("/proc/{}/comm", tracer.trim())).ok()
}
