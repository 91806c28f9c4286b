//! The cache folder, and writing files in it that other processes may be reading.

use std::io::Read;
use std::path::{Path, PathBuf};

use clscope_files::write_atomically;

/// `CLSCOPE_CACHE`, or `clscope` in the user's cache folder. The folder may not exist yet.
pub fn cache_folder() -> PathBuf {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = set("CLSCOPE_CACHE").unwrap_or_else(|| {
        let home = || Some(std::env::home_dir()?.join(".cache"));
        set("XDG_CACHE_HOME").or_else(home).unwrap_or_else(std::env::temp_dir).join("clscope")
    });
    std::path::absolute(&folder).unwrap_or(folder)
}

/// Like [`write_atomically`], but a file that holds just these bytes is left alone, since another process
/// may have loaded it.
pub fn write_unless_held(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    if file_holds(path, bytes) { Ok(()) } else { write_atomically(path, bytes) }
}

/// Whether a file has exactly these bytes.
pub fn file_holds(path: &Path, bytes: &[u8]) -> bool {
    // Reading a whole library into fresh memory would slow a short run.
    let (Ok(mut file), mut piece) = (std::fs::File::open(path), vec![0; 1 << 16]) else {
        return false;
    };
    file.metadata().is_ok_and(|data| data.len() == bytes.len() as u64)
        && bytes.chunks(piece.len()).all(|expected| {
            let found = &mut piece[..expected.len()];
            file.read_exact(found).is_ok() && found == expected
        })
}
