//! The folder of counterexamples. Only an earlier counterexample is ever replaced there.
//!
//! A counterexample called `NAME` is `NAME.sim`, perhaps with `NAME.spv` and `NAME.spv.cl`, or else
//! the capture `NAME/`. A name under which any other file exists is passed over.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{capture, launch_file};

const LONGEST_NAME: usize = 64;
/// The launch file is last, so that it is saved after the program that it refers to.
const SUFFIXES: [&str; 4] = ["", ".spv", ".spv.cl", ".sim"];

pub struct Folder {
    pub path: PathBuf,
    /// The files that the run reads, with links resolved.
    inputs: Vec<PathBuf>,
    /// The names that this run has used or passed over.
    taken: HashSet<String>,
}

impl Folder {
    pub fn new(path: PathBuf, inputs: &[PathBuf]) -> Folder {
        let inputs = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
        Folder { path, inputs, taken: HashSet::new() }
    }

    /// Saves a counterexample, and returns the path to give to `check`.
    ///
    /// `write` is given a path without a suffix, in a temporary folder, and returns the target that
    /// it made there. Its files are renamed into place once all are complete.
    pub fn save(
        &mut self,
        kernel: &str,
        write: impl FnOnce(&Path) -> Result<PathBuf>,
    ) -> Result<PathBuf> {
        fs::create_dir_all(&self.path)?;
        let name = self.claim_name(kernel);
        let staging = tempfile::Builder::new().prefix(".clscope-").tempdir_in(&self.path)?;
        let target = write(&staging.path().join(&name))?;
        for file in SUFFIXES.map(|suffix| format!("{name}{suffix}")) {
            let (new, old) = (staging.path().join(&file), self.path.join(&file));
            // A rename replaces a file, but not a folder. What is moved away goes with `staging`.
            if old.exists() && !new.is_file() {
                fs::rename(&old, staging.path().join(format!("{file}.old")))?;
            }
            if new.exists() {
                fs::rename(new, old)?;
            }
        }
        Ok(self.path.join(target.strip_prefix(staging.path())?))
    }

    fn claim_name(&mut self, kernel: &str) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let stem: String = kernel.chars().map(plain).take(LONGEST_NAME).collect();
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let mut names = std::iter::once(stem.clone()).chain(numbered);
        let free = names.find(|name| self.taken.insert(name.clone()) && self.can_replace(name));
        free.expect("the numbers never run out")
    }

    /// Whether every file under this name is part of an earlier counterexample, and is no input.
    fn can_replace(&self, name: &str) -> bool {
        let program = launch_file::generated_program(&self.path.join(format!("{name}.sim")));
        SUFFIXES.into_iter().all(|suffix| {
            let path = self.path.join(format!("{name}{suffix}"));
            let Ok(metadata) = path.symlink_metadata() else { return true };
            let is_generated = match suffix {
                "" => metadata.is_dir() && capture::is_generated(&path),
                ".sim" => metadata.is_file() && program.is_some(),
                _ => metadata.is_file() && program == Some(format!("{name}.spv")),
            };
            let is_unused = |path: PathBuf| !self.inputs.iter().any(|it| it.starts_with(&path));
            is_generated && path.canonicalize().is_ok_and(is_unused)
        })
    }
}
