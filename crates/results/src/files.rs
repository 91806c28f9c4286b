//! Reads and writes the JSON files that flags name.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clscope_files::{Format, Output, Outputs, write_atomically};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Reads a file that has a `version` and the list `contents`.
pub fn read_json<T: DeserializeOwned>(
    path: &Path,
    noun: &str,
    contents: &str,
    version: u32,
) -> Result<T> {
    let name = path.display();
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    let text = text.trim_start_matches('\u{feff}');
    let malformed = || format!("{name} is not {noun}");
    let outline: serde_json::Value = serde_json::from_str(text).with_context(malformed)?;
    match outline["version"].as_u64() {
        None => bail!("{}: its `version` is missing, or is not an integer", malformed()),
        Some(found) => ensure!(
            found == u64::from(version),
            "{name} is of version {found}; this clscope reads version {version}"
        ),
    }
    ensure!(outline[contents].is_array(), "{}: it has no list of `{contents}`", malformed());
    serde_json::from_str(text).with_context(malformed)
}

/// Writes a file whose name clscope chose, such as a capture's manifest.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value)? + "\n";
    write_atomically(path, text.as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Claims the output that a flag names, if the flag was given.
pub fn claim(
    outputs: &mut Outputs,
    pattern: Option<&Path>,
    format: &'static Format,
) -> Result<Option<Output>> {
    pattern.map(|pattern| outputs.claim(&expand(pattern)?, format)).transpose()
}

/// Expands an output's name as Valgrind does: `%p` is the process id, `%q{VAR}` a variable, and
/// `%%` a percent sign.
pub fn expand(pattern: &Path) -> Result<PathBuf> {
    let Some(pattern) = pattern.to_str() else { return Ok(pattern.to_owned()) };
    let (mut path, mut rest) = (OsString::new(), pattern);
    while let Some((plain, code)) = rest.split_once('%') {
        path.push(plain);
        if let Some((variable, after)) =
            code.strip_prefix("q{").and_then(|code| code.split_once('}'))
        {
            let value = std::env::var_os(variable);
            path.push(value.with_context(|| {
                format!("`{pattern}` needs the variable {variable}, which is not set")
            })?);
            rest = after;
        } else if let Some(after) = code.strip_prefix('p') {
            path.push(std::process::id().to_string());
            rest = after;
        } else {
            ensure!(!code.starts_with('q'), "in `{pattern}`, `%q` is written like `%q{{VAR}}`");
            path.push("%");
            rest = code.strip_prefix('%').unwrap_or(code);
        }
    }
    path.push(rest);
    Ok(path.into())
}
