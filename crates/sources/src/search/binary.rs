//! The paths inside an executable or a library. Its debug information, its symbols and its own
//! string constants all hold them as plain strings, so one scan finds every kind.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::{distinct, is_source_name, is_system};

const MAX_BYTES: u64 = 256 << 20;
const MAX_NAMES: usize = 4000;
const MAX_FOLDERS: usize = 32;
const MAX_PATH_BYTES: usize = 4096;
const CHUNK_BYTES: u64 = 256 << 10;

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
    let mut found = Strings::default();
    let read = File::open(binary).and_then(|file| found.read(file.take(MAX_BYTES)));
    let Strings { names, folders, builds_programs } = found;
    if read.is_err() || !builds_programs {
        return EmbeddedPaths::default();
    }
    let folders =
        distinct(folders.into_iter()).into_iter().filter(|path| !is_system(path) && path.is_dir());
    EmbeddedPaths {
        names: distinct(names.into_iter()).into_iter().take(MAX_NAMES).collect(),
        folders: folders.take(MAX_FOLDERS).collect(),
    }
}

/// The strings of a binary that may be paths.
#[derive(Default)]
struct Strings {
    names: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    builds_programs: bool,
}

impl Strings {
    /// A process may have loaded hundreds of megabytes, so they are read a chunk at a time.
    fn read(&mut self, mut file: impl Read) -> io::Result<()> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize + MAX_PATH_BYTES);
        while file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? != 0 {
            self.scan(&chunk);
            let unfinished = memrchr(0, &chunk).unwrap_or(0);
            chunk.drain(..unfinished.max(chunk.len().saturating_sub(MAX_PATH_BYTES)));
        }
        Ok(())
    }

    /// Looks only at the strings around rare bytes, since most of a binary is not text.
    fn scan(&mut self, bytes: &[u8]) {
        let signs = ["clCreateProgramWith", "kernel void"];
        self.builds_programs |= signs.iter().any(|it| memmem::find(bytes, it.as_bytes()).is_some());
        let string_at = |at: usize| {
            let end = at + memchr(0, &bytes[at..bytes.len().min(at + MAX_PATH_BYTES)])?;
            str::from_utf8(&bytes[memrchr(0, &bytes[..at])? + 1..end]).ok()
        };
        let starts_extension = |&dot: &usize| {
            let after = &bytes[dot + 1..];
            let letters = after.iter().take_while(|it| it.is_ascii_alphanumeric()).count();
            letters > 0 && after.get(letters) == Some(&0)
        };
        let names = memchr_iter(b'.', bytes).filter(starts_extension).filter_map(string_at);
        for name in names.filter(|name| is_source_name(name)) {
            self.builds_programs |= name.ends_with(".cl");
            self.names.push(name.into());
        }
        let absolute = memmem::find_iter(bytes, b"\0/").filter_map(|at| string_at(at + 1));
        self.folders.extend(absolute.filter(|path| path.len() >= 3).map(PathBuf::from));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_found_across_the_end_of_a_chunk() {
        for before in 0..24 {
            let mut bytes = vec![b'x'; CHUNK_BYTES as usize - before];
            bytes.extend(b"\0src/k.cl\0/build\0a.so\0");
            let mut found = Strings::default();
            found.read(&bytes[..]).unwrap();
            assert_eq!(
                (found.names, found.folders),
                (vec!["src/k.cl".into()], vec!["/build".into()])
            );
            assert!(found.builds_programs);
        }
    }
}
