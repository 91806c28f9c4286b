//! Each process's records, in a file of its own. The file is memory-mapped, so a record costs no
//! system call and survives a crash. Records are COBS-encoded, so a zero byte marks the end of
//! each.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use clscope_report::client::PerProcess;
use memmap2::{Advice, MmapMut, MmapOptions};
use parking_lot::Mutex;

use crate::{Record, job, linux};

const CHUNK_BYTES: usize = 256 << 10;
const EXTENSION: &str = "records";

#[derive(Default)]
struct RecordFile {
    path: PathBuf,
    /// The mapping of the file's last chunk. Its unused part is zeroes.
    chunk: Option<MmapMut>,
    used: usize,
    file_bytes: u64,
    has_failed: bool,
}

pub(crate) fn write(record: &Record) {
    static FILE: PerProcess<Mutex<RecordFile>> = PerProcess::new();
    let mut file = FILE.get(Mutex::default).lock();
    if !file.has_failed
        && let Err(error) = file.write(record)
    {
        file.has_failed = true;
        let message = format!("clscope: cannot write {}: {error}\n", file.path.display());
        let _ = io::Write::write_all(&mut io::stderr(), message.as_bytes());
    }
}

pub(crate) fn notice(message: String) {
    write(&Record::Notice { message });
}

impl RecordFile {
    fn write(&mut self, record: &Record) -> io::Result<()> {
        if self.chunk.is_none() {
            // The time in the name makes files sort by age, and gives a process a new file after
            // `exec`.
            let name = format!("{:020}-{}.{EXTENSION}", linux::now(), std::process::id());
            self.path = job::current().ok_or(io::ErrorKind::NotFound)?.record_folder.join(name);
            self.extend(CHUNK_BYTES)?;
            self.write(&linux::this_process())?;
        }
        let mut bytes = CHUNK_BYTES;
        loop {
            let rest = &mut self.chunk.as_deref_mut().unwrap_or_default()[self.used..];
            match postcard::to_slice_cobs(record, rest).map(|written| written.len()) {
                Ok(written) => break self.used += written,
                Err(postcard::Error::SerializeBufferFull) => rest.fill(0),
                Err(error) => return Err(io::Error::other(error.to_string())),
            }
            self.extend(bytes)?;
            bytes *= 2;
        }
        Ok(())
    }

    /// Adds a chunk to the file and maps it. The file is opened each time, since the program may
    /// close any descriptor.
    fn extend(&mut self, bytes: usize) -> io::Result<()> {
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).truncate(false).open(&self.path)?;
        linux::reserve(&file, self.file_bytes, bytes as u64)?;
        let mut mapping = MmapOptions::new();
        // SAFETY: no one else changes the file, and its blocks are reserved.
        let chunk = unsafe { mapping.offset(self.file_bytes).len(bytes).map_mut(&file) }?;
        // Populating the pages at once costs less than a fault for each. Old kernels refuse this,
        // which is harmless.
        let _ = chunk.advise(Advice::PopulateWrite);
        self.chunk = Some(chunk);
        (self.used, self.file_bytes) = (0, self.file_bytes + bytes as u64);
        Ok(())
    }
}

/// The records of each process, oldest process first. A record that was cut short is left out.
pub fn read_record_files(folder: &Path) -> io::Result<Vec<Vec<Record>>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    paths.sort();
    let read = |path| {
        let mut bytes = fs::read(path)?;
        let records = bytes.split_mut(|&byte| byte == 0).filter(|record| !record.is_empty());
        Ok(records.filter_map(|record| postcard::from_bytes_cobs(record).ok()).collect())
    };
    paths.into_iter().map(read).collect()
}
