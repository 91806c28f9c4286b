//! Keeps the cache folder within its bound, by removing what has gone unused for longest.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use crate::cache_folder::cache_folder;

const MAX_BYTES: u64 = 1 << 30;
const INTERVAL: Duration = Duration::from_secs(600);
/// The cache's subfolders. Their entries are files or folders whose names end in a hash.
const PARTS: [&str; 7] = ["code", "headers", "host", "library", "objects", "sources", "spirv"];
const SHORTEST_HASH: usize = 12;

struct Entry {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

/// Trims the cache, at most once in each `INTERVAL`; other calls cost one system call. A file that
/// some process has locked is kept.
pub fn prune_cache() {
    let folder = cache_folder();
    let stamp = folder.join("last-pruned");
    let age = || stamp.metadata().ok()?.modified().ok()?.elapsed().ok();
    if age().is_some_and(|age| age < INTERVAL) || File::create(&stamp).is_err() {
        return;
    }
    let paths = PARTS.iter().flat_map(|part| fs::read_dir(folder.join(part))).flatten().flatten();
    let mut entries: Vec<_> =
        paths.map(|it| it.path()).filter(|it| is_cache_entry(it)).map(Entry::measure).collect();
    entries.sort_by_key(|entry| entry.used);
    let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
    for entry in entries {
        if total > MAX_BYTES && entry.remove() {
            total -= entry.bytes;
        }
    }
}

/// Whether clscope made this entry. `CLSCOPE_CACHE` may name a folder with the user's files too.
fn is_cache_entry(path: &Path) -> bool {
    let name = path.file_stem().unwrap_or_default().as_encoded_bytes();
    name.iter().rev().take_while(|byte| byte.is_ascii_hexdigit()).count() >= SHORTEST_HASH
}

fn files(path: &Path) -> impl Iterator<Item = walkdir::DirEntry> {
    let all = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    all.filter(|entry| entry.file_type().is_file())
}

impl Entry {
    fn measure(path: PathBuf) -> Entry {
        let (mut bytes, mut used) = (0, SystemTime::UNIX_EPOCH);
        for data in files(&path).flat_map(|file| file.metadata()) {
            bytes += data.len();
            used = data.accessed().into_iter().chain(data.modified()).fold(used, Ord::max);
        }
        Entry { path, bytes, used }
    }

    fn remove(&self) -> bool {
        let is_locked = |file: File| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock));
        !files(&self.path).flat_map(|file| File::open(file.path())).any(is_locked)
            && fs::remove_file(&self.path).or_else(|_| fs::remove_dir_all(&self.path)).is_ok()
    }
}
