//! A file in the cache, named by a hash of everything that its contents depend on.
//!
//! So an entry is never out of date. A damaged entry counts as absent.

use std::path::PathBuf;

use crate::cache_folder::cache_folder;
use crate::prune::prune_cache;

/// The file holds a checksum, and then the contents.
pub struct CacheEntry {
    path: PathBuf,
    key: blake3::Hash,
}

impl CacheEntry {
    /// `part` is one of the subfolders that [`prune_cache`] knows.
    pub fn new(part: &str, key: blake3::Hash) -> CacheEntry {
        CacheEntry { path: cache_folder().join(part).join(&key.to_hex()[..40]), key }
    }

    pub fn load(&self) -> Option<Vec<u8>> {
        let mut bytes = std::fs::read(&self.path).ok()?;
        bytes.split_first_chunk().filter(|it| *it.0 == self.checksum(it.1))?;
        bytes.drain(..blake3::OUT_LEN);
        Some(bytes)
    }

    /// A cache that can't be written only costs time, so failure is silent.
    pub fn store(&self, contents: &[u8]) {
        let bytes = [&self.checksum(contents), contents].concat();
        let _ = clscope_files::write_atomically(&self.path, &bytes);
        prune_cache();
    }

    /// The checksum depends on the key too, so an entry under another's name counts as damaged.
    fn checksum(&self, contents: &[u8]) -> [u8; blake3::OUT_LEN] {
        blake3::keyed_hash(self.key.as_bytes(), contents).into()
    }
}
