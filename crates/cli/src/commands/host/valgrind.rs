//! Sets Valgrind's options through the environment, so that they apply wherever in the command it
//! is.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

const VARIABLE: &str = "VALGRIND_OPTS";
/// The stack must be deep, since a buffer is allocated below the SYCL run-time and this library.
/// The red zone must be wide, since an index that is one too high may be a whole vector past the
/// end.
const OPTIONS: &str = "--num-callers=60 --redzone-size=128";

/// Sets the variable. The user's own options come last, so that they take precedence.
pub fn configure(command: &mut Command, folder: &Path) -> io::Result<()> {
    let (mut options, suppressions) = (OsString::from(OPTIONS), folder.join("memcheck.supp"));
    // The variable has no quoting, so a path with white space cannot be given.
    if !suppressions.to_string_lossy().contains(char::is_whitespace) {
        fs::write(&suppressions, include_str!("memcheck.supp"))?;
        options.extend([" --suppressions=".as_ref(), suppressions.as_os_str()]);
    }
    options.extend([" ".into(), env::var_os(VARIABLE).unwrap_or_default()]);
    command.env(VARIABLE, options);
    Ok(())
}
