//! Compiled programs on disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::cache_entry::CacheEntry;
use crate::inputs::Inputs;
use crate::job::{Compiled, Job};

/// An entry holds the length of the log, the log and the SPIR-V.
pub struct Entry(CacheEntry);

impl Entry {
    /// `None` if the job's result may not be kept.
    pub fn new(job: &Job, inputs: Inputs) -> Option<Entry> {
        let files = match inputs {
            Inputs::SourceOnly => None,
            Inputs::Files(hash) => Some((hash, &job.folder)),
            Inputs::Volatile => return None,
        };
        let tools = [&job.tools.clang, &job.tools.translator].map(|tool| version_stamp(tool));
        let settings = (env!("SOURCES_HASH"), tools, job.options, files);
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{settings:?}\n").as_bytes()).update(job.source.as_bytes());
        Some(Entry(CacheEntry::new("spirv", hasher.finalize())))
    }

    pub fn load(&self) -> Option<Compiled> {
        let contents = self.0.load()?;
        let (log_bytes, rest) = contents.split_first_chunk()?;
        let (log, spirv) = rest.split_at_checked(usize::from_le_bytes(*log_bytes))?;
        Some(Compiled { spirv: spirv.to_vec(), log: String::from_utf8_lossy(log).into() })
    }

    pub fn store(&self, Compiled { spirv, log }: &Compiled) {
        self.0.store(&[&log.len().to_le_bytes(), log.as_bytes(), spirv].concat());
    }
}

/// Changes whenever a tool is replaced. Unlike the modification time, the change time can't be set.
pub fn version_stamp(tool: &Path) -> Option<(PathBuf, u64, i64, i64)> {
    let file = tool.metadata().ok()?;
    Some((tool.canonicalize().ok()?, file.len(), file.ctime(), file.ctime_nsec()))
}
