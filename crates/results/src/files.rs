//! Reads and writes the JSON files that flags name.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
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
        None => bail!("{}: it has no `version` number", malformed()),
        Some(found) => ensure!(
            found == u64::from(version),
            "{name} is of version {found}; this clscope reads version {version}"
        ),
    }
    ensure!(outline[contents].is_array(), "{}: it has no list of `{contents}`", malformed());
    serde_json::from_str(text).with_context(malformed)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value)? + "\n";
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// Expands the name of an output, and makes sure before a long run that it can be written.
pub fn output(pattern: &Path) -> Result<PathBuf> {
    let path = pattern.to_str().map_or_else(|| Ok(pattern.to_owned()), expand)?;
    let failure = || format!("cannot write {}", path.display());
    // A pipe would take a trial for the end of its input.
    if !path.exists() || path.is_file() || path.is_dir() {
        let is_new = path.symlink_metadata().is_err();
        OpenOptions::new().append(true).create(true).open(&path).with_context(failure)?;
        if is_new {
            fs::remove_file(&path).with_context(failure)?;
        }
    }
    Ok(path)
}

/// As Valgrind does: `%p` is the process id, `%q{VAR}` a variable, and `%%` a percent sign.
fn expand(pattern: &str) -> Result<PathBuf> {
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
