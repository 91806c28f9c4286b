//! Finds the OpenCL library that programs are to load, or unpacks the copy inside this binary.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use clscope_compiler::{cache_folder, file_holds, prune_cache, write_unless_held};
use clscope_files::write_atomically;
use tempfile::TempDir;

const NAME: &str = "libclscope_opencl.so";
static EMBEDDED: (&[u8], u64) = clscope_embed::opencl_library!();
/// A temporary folder that holds the library for one run, if the cache cannot be written.
static TEMPORARY: OnceLock<PathBuf> = OnceLock::new();

pub fn find() -> Result<PathBuf> {
    find_or_unpack().inspect(|_| prune_cache())
}

fn find_or_unpack() -> Result<PathBuf> {
    if let Some(folder) = TEMPORARY.get() {
        return Ok(folder.join(NAME));
    }
    let (bytes, hash) = EMBEDDED;
    let beside = std::env::current_exe().unwrap_or_default().with_file_name(NAME);
    if file_holds(&beside, bytes) {
        return Ok(beside);
    }
    let cached = cache_folder().join(format!("library/{hash:016x}")).join(NAME);
    if write_unless_held(&cached, bytes).is_ok() {
        // The lock keeps other runs from pruning the library, which the program's children may load
        // hours from now.
        static LOCK: OnceLock<Option<File>> = OnceLock::new();
        LOCK.get_or_init(|| File::open(&cached).ok().filter(|file| file.try_lock_shared().is_ok()));
        return Ok(cached);
    }
    let failure =
        "cannot unpack the OpenCL library; set CLSCOPE_CACHE to a folder you can write in";
    let folder = TempDir::with_prefix("clscope-").context(failure)?;
    write_atomically(&folder.path().join(NAME), bytes).context(failure)?;
    Ok(TEMPORARY.get_or_init(|| folder.keep()).join(NAME))
}

pub fn remove_temporary_copy() {
    TEMPORARY.get().map(fs::remove_dir_all);
}
