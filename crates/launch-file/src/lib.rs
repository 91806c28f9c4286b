//! Oclgrind's `.sim` launch files: one kernel, its sizes and its arguments, with no host program.

mod argument;
mod dump;
mod host;
mod number;
mod opencl;
mod parse;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use host::{Outcome, run};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// A mistake on one line of the launch file.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{line}: {cause}")]
struct Error {
    line: u32,
    cause: String,
}

impl Error {
    fn at(line: u32, cause: impl Into<String>) -> Error {
        Error { line, cause: cause.into() }
    }
}

pub struct LaunchFile {
    path: PathBuf,
    text: String,
}

impl LaunchFile {
    pub fn read(path: &Path) -> Result<LaunchFile> {
        let text = String::from_utf8_lossy(&read(path)?).into_owned();
        Ok(LaunchFile { path: path.to_owned(), text })
    }

    /// Checks the syntax, and finds the kernel's file: beside the launch file, or else in the
    /// working folder.
    pub fn program(&self) -> Result<PathBuf> {
        self.find(self.parse()?.program)
    }

    fn parse(&self) -> Result<parse::Launch<'_>> {
        parse::launch(&self.text).map_err(|error| self.with_path(error))
    }

    fn find(&self, program: parse::Token) -> Result<PathBuf> {
        let places = [self.path.with_file_name(program.text), PathBuf::from(program.text)];
        places.into_iter().find(|path| path.is_file()).ok_or_else(|| {
            let cause = "is neither beside the launch file nor in the working folder";
            self.with_path(Error::at(program.line, format!("the kernel file {program} {cause}")))
        })
    }

    fn with_path(&self, error: Error) -> anyhow::Error {
        anyhow::anyhow!("{}:{error}", self.path.display())
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let (path, limit) = (path.display(), MAX_FILE_BYTES >> 20);
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "{path} is over the limit of {limit} MiB");
    Ok(bytes)
}
