//! Finds the OpenCL library that programs are to load, or unpacks the copy inside this binary.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir};

const NAME: &str = "libclscope_opencl.so";
static EMBEDDED: (&[u8], u64) = clscope_embed::opencl_library!();
/// Holds it for one run, where the cache cannot.
static TEMPORARY: OnceLock<PathBuf> = OnceLock::new();

pub fn find() -> Result<PathBuf> {
    if let Some(folder) = TEMPORARY.get() {
        return Ok(folder.join(NAME));
    }
    let (bytes, hash) = EMBEDDED;
    let beside = std::env::current_exe().unwrap_or_default().with_file_name(NAME);
    if beside.metadata().is_ok_and(|data| data.len() == bytes.len() as u64) {
        return Ok(beside);
    }
    let cached = clscope_compiler::cache_folder().join(format!("library/{hash:016x}")).join(NAME);
    if fs::read(&cached).is_ok_and(|found| found == bytes) || unpack(&cached).is_ok() {
        return Ok(cached);
    }
    let failure =
        "cannot unpack the OpenCL library; set CLSCOPE_CACHE to a folder you can write in";
    let folder = TempDir::with_prefix("clscope-").context(failure)?;
    unpack(&folder.path().join(NAME)).context(failure)?;
    Ok(TEMPORARY.get_or_init(|| folder.keep()).join(NAME))
}

pub fn remove_temporary_copy() {
    TEMPORARY.get().map(fs::remove_dir_all);
}

/// Another run sees all of the file or none of it.
fn unpack(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(EMBEDDED.0)?;
    file.persist(path)?;
    Ok(())
}
