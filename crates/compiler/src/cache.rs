//! Compiled programs on disk, each named by a hash of everything that its compilation depends on.
//!
//! So an entry is never out of date. A damaged entry counts as absent.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::cache_folder::cache_folder;
use crate::inputs::Inputs;
use crate::job::{Compiled, Job};

/// An entry's file holds a checksum, the length of the log, the log and the SPIR-V.
pub struct Entry {
    key: blake3::Hash,
}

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
        Some(Entry { key: hasher.finalize() })
    }

    pub fn load(&self) -> Option<Compiled> {
        let bytes = std::fs::read(self.path()).ok()?;
        let (_, contents) = bytes.split_first_chunk().filter(|it| *it.0 == self.checksum(it.1))?;
        let (log_bytes, rest) = contents.split_first_chunk()?;
        let (log, spirv) = rest.split_at_checked(usize::from_le_bytes(*log_bytes))?;
        Some(Compiled { spirv: spirv.to_vec(), log: String::from_utf8_lossy(log).into() })
    }

    /// A cache that can't be written only costs time, so failure is silent.
    pub fn store(&self, Compiled { spirv, log }: &Compiled) {
        let contents = [&log.len().to_le_bytes(), log.as_bytes(), spirv].concat();
        let _ = clscope_files::write_atomically(
            &self.path(),
            &[&self.checksum(&contents), &contents[..]].concat(),
        );
    }

    fn path(&self) -> PathBuf {
        cache_folder().join("spirv").join(&self.key.to_hex()[..40])
    }

    /// The checksum depends on the key too, so an entry under another's name counts as damaged.
    fn checksum(&self, contents: &[u8]) -> [u8; blake3::OUT_LEN] {
        blake3::keyed_hash(self.key.as_bytes(), contents).into()
    }
}

/// Changes whenever a tool is replaced. Unlike the modification time, the change time can't be set.
fn version_stamp(tool: &Path) -> Option<(PathBuf, u64, i64, i64)> {
    let file = tool.metadata().ok()?;
    Some((tool.canonicalize().ok()?, file.len(), file.ctime(), file.ctime_nsec()))
}
