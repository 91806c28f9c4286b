//! Results on disk, by content. An entry appears whole or not at all, and a bad one is a miss.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::cache_folder::{cache_folder, write_whole};
use crate::job::{Compiled, Job};

/// The code that shapes a result. Entries of a clscope that differs in it are not found.
const RECIPE: [&str; 10] = [
    include_str!("cache.rs"),
    include_str!("device.rs"),
    include_str!("llvm_text.rs"),
    include_str!("unfold/mod.rs"),
    include_str!("unfold/arithmetic.rs"),
    include_str!("unfold/checks.rs"),
    include_str!("unfold/subscripts.rs"),
    include_str!("clang.rs"),
    include_str!("translate.rs"),
    include_str!("rewrite.rs"),
];

/// The files that a compilation read, or would have read had they existed.
pub struct Inputs {
    pub files: Vec<PathBuf>,
    pub started: SystemTime,
}

/// The first line of an entry. The SPIR-V follows.
#[derive(Serialize, Deserialize)]
struct Head {
    log: String,
    files: Vec<(PathBuf, Option<String>)>,
    spirv: String,
}

pub struct Entry(PathBuf);

impl Entry {
    pub fn for_job(job: &Job) -> Entry {
        let mut hasher = blake3::Hasher::new();
        let mut add = |text: &str| {
            hasher.update(&text.len().to_le_bytes()).update(text.as_bytes());
        };
        RECIPE.into_iter().for_each(&mut add);
        for tool in [&job.tools.clang, &job.tools.translator] {
            let stamp = tool.metadata().map(|file| (file.len(), file.modified().ok())).ok();
            add(&format!("{tool:?} {stamp:?}"));
        }
        add(job.source);
        add(&format!("{:?}", job.options));
        for header in job.headers {
            add(header.name);
            add(header.text);
        }
        if job.may_include() {
            add(&job.folder.to_string_lossy());
        }
        Entry(cache_folder().join("spirv").join(&hasher.finalize().to_hex()[..40]))
    }

    pub fn load(&self) -> Option<Compiled> {
        let mut bytes = std::fs::read(&self.0).ok()?;
        let spirv = bytes.split_off(bytes.iter().position(|&byte| byte == b'\n')? + 1);
        let head: Head = serde_json::from_slice(&bytes).ok()?;
        let unchanged = head.files.iter().all(|(path, hash)| hash_of_file(path) == *hash);
        (unchanged && head.spirv == hash(&spirv)).then_some(Compiled { spirv, log: head.log })
    }

    /// A cache that can't be written only costs time, so failure is silent.
    pub fn store(&self, compiled: &Compiled, inputs: &Inputs) {
        let files = inputs.files.iter().map(|path| (path.clone(), hash_of_file(path))).collect();
        let edited_meanwhile = |path: &PathBuf| {
            path.metadata().and_then(|file| file.modified()).is_ok_and(|at| at > inputs.started)
        };
        if inputs.files.iter().any(edited_meanwhile) {
            return;
        }
        let head = Head { log: compiled.log.clone(), files, spirv: hash(&compiled.spirv) };
        if let Ok(head) = serde_json::to_vec(&head) {
            let _ = write_whole(&self.0, &[&head[..], b"\n", &compiled.spirv].concat());
        }
    }
}

fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}

fn hash_of_file(path: &Path) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| hash(&bytes))
}
