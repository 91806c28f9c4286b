//! Hashes this crate's sources, so that a changed clscope does not use an older one's cache.

use std::hash::{DefaultHasher, Hash, Hasher};

fn main() -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for entry in walkdir::WalkDir::new("src").sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            std::fs::read(entry.path())?.hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env=SOURCES_HASH={:016x}", hasher.finish());
    println!("cargo::rerun-if-changed=src");
    Ok(())
}
