//! Each process's records, as lines of JSON in a file of its own. The file is mapped, so a record
//! costs no system call and outlives any crash.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use clscope_report::client::PerProcess;
use memmap2::{MmapMut, MmapOptions};
use parking_lot::Mutex;

use crate::{Record, job, linux};

const CHUNK_BYTES: usize = 256 << 10;
const EXTENSION: &str = "journal";

#[derive(Default)]
struct Journal {
    path: PathBuf,
    /// The end of the file. Its unused rest is zeroes.
    chunk: Option<MmapMut>,
    used: usize,
    file_bytes: u64,
    line: Vec<u8>,
    has_failed: bool,
}

pub(crate) fn write(record: &Record) {
    static JOURNAL: PerProcess<Mutex<Journal>> = PerProcess::new();
    let mut journal = JOURNAL.get(Mutex::default).lock();
    if !journal.has_failed
        && let Err(error) = journal.write(record)
    {
        journal.has_failed = true;
        let message = format!("clscope: cannot write {}: {error}\n", journal.path.display());
        let _ = io::Write::write_all(&mut io::stderr(), message.as_bytes());
    }
}

pub(crate) fn notice(message: String) {
    write(&Record::Notice { message });
}

impl Journal {
    fn write(&mut self, record: &Record) -> io::Result<()> {
        self.line.clear();
        if self.chunk.is_none() {
            // Names sort by age, and a process that has replaced its program gets another.
            let name = format!("{:020}-{}.{EXTENSION}", linux::now(), std::process::id());
            self.path = job::current().ok_or(io::ErrorKind::NotFound)?.journals.join(name);
            serde_json::to_writer(&mut self.line, &linux::this_process())?;
            self.line.push(b'\n');
        }
        serde_json::to_writer(&mut self.line, record)?;
        self.line.push(b'\n');
        let end = self.used + self.line.len();
        if self.chunk.as_ref().is_none_or(|chunk| end > chunk.len()) {
            self.extend()?;
        }
        if let Some(chunk) = &mut self.chunk {
            chunk[self.used..][..self.line.len()].copy_from_slice(&self.line);
            self.used += self.line.len();
        }
        Ok(())
    }

    /// The file is opened anew, since the program may close any descriptor.
    fn extend(&mut self) -> io::Result<()> {
        let bytes = self.line.len().next_multiple_of(CHUNK_BYTES);
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).truncate(false).open(&self.path)?;
        linux::reserve(&file, self.file_bytes, bytes as u64)?;
        let mut mapping = MmapOptions::new();
        // SAFETY: no one else changes the file, and its blocks are reserved.
        self.chunk = Some(unsafe { mapping.offset(self.file_bytes).len(bytes).map_mut(&file) }?);
        (self.used, self.file_bytes) = (0, self.file_bytes + bytes as u64);
        Ok(())
    }
}

/// The records of each process, oldest process first. A record that was cut short is left out.
pub fn read_journals(folder: &Path) -> io::Result<Vec<Vec<Record>>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    paths.sort();
    let read = |path| {
        let bytes = fs::read(path)?;
        let lines = bytes.split(|&byte| byte == b'\n' || byte == 0).filter(|line| !line.is_empty());
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    };
    paths.into_iter().map(read).collect()
}
