//! The paths inside an executable or a library. Its debug information, its symbols and its own
//! string constants all hold them as plain strings, so one scan finds every kind.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{distinct, is_source_name, is_system};

const MAX_BYTES: u64 = 256 << 20;
const MAX_NAMES: usize = 4000;
const MAX_FOLDERS: usize = 32;

#[derive(Default)]
pub struct EmbeddedPaths {
    pub names: Vec<PathBuf>,
    /// The absolute paths that name existing folders.
    pub folders: Vec<PathBuf>,
}

pub fn embedded_paths(binary: &Path) -> EmbeddedPaths {
    let name = binary.file_name().unwrap_or_default().to_string_lossy();
    let is_library = name.contains(".so");
    if is_library && (is_system(binary) || name.contains("clscope") || name.contains("libOpenCL")) {
        return EmbeddedPaths::default();
    }
    let mut bytes = Vec::new();
    if File::open(binary).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)).is_err() {
        return EmbeddedPaths::default();
    }
    let strings = bytes.split(|&byte| byte == 0).filter(|string| string.len() >= 3);
    let strings: Vec<_> = strings.filter_map(|string| str::from_utf8(string).ok()).collect();
    let builds_programs = |string: &&str| {
        string.contains("clCreateProgramWith")
            || string.contains("kernel void")
            || string.ends_with(".cl")
    };
    if !strings.iter().any(builds_programs) {
        return EmbeddedPaths::default();
    }
    let names = strings.iter().filter(|string| is_source_name(string)).map(PathBuf::from);
    let folders = strings.iter().filter(|string| string.starts_with('/')).map(PathBuf::from);
    let folders = distinct(folders).into_iter().filter(|path| !is_system(path) && path.is_dir());
    EmbeddedPaths {
        names: distinct(names).into_iter().take(MAX_NAMES).collect(),
        folders: folders.take(MAX_FOLDERS).collect(),
    }
}
