//! The options that Valgrind gets, wherever in the command it is.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

const VARIABLE: &str = "VALGRIND_OPTS";
/// A buffer's allocation stack passes through the SYCL run-time and ours before it reaches the
/// program, and an index one too high may be a whole vector too far.
const OPTIONS: &str = "--num-callers=60 --redzone-size=128";

/// The user's own options come last, so that they win.
pub fn configure(command: &mut Command, folder: &Path) -> io::Result<()> {
    let (mut options, suppressions) = (OsString::from(OPTIONS), folder.join("memcheck.supp"));
    // The variable has no quoting.
    if !suppressions.to_string_lossy().contains(char::is_whitespace) {
        fs::write(&suppressions, include_str!("memcheck.supp"))?;
        options.extend([" --suppressions=".as_ref(), suppressions.as_os_str()]);
    }
    options.extend([" ".into(), env::var_os(VARIABLE).unwrap_or_default()]);
    command.env(VARIABLE, options);
    Ok(())
}
