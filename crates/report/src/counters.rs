//! Counts a process's launches in files that the launcher reads when the run is over.
//!
//! A process can end with no chance to speak: by `_exit`, `exec` or a signal. The files are mapped
//! into memory, so they are right at every instant, and a launch costs no system call. Each process
//! has a file for each kernel, which holds the [`Counters`] and then the kernel's name.
#![allow(unsafe_code)]

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::{fs, mem};

use crate::{Event, Unchecked};

const PREFIX: &str = "launches-";

#[derive(Default)]
#[repr(C)]
pub(crate) struct Counters {
    /// Launches that have been enqueued and have not ended.
    pub pending: AtomicU64,
    /// The pending launches that wait for a user event.
    pub blocked: AtomicU64,
    /// Launches that have begun since the last [`Event::Launched`].
    pub unsent: AtomicU64,
}

impl Counters {
    /// Makes a new file in the run's folder, which stays mapped for the life of the process.
    pub fn create(folder: &Path, kernel: &str) -> io::Result<&'static Counters> {
        let (mut file, _) = tempfile::NamedTempFile::with_prefix_in(PREFIX, folder)?.keep()?;
        file.write_all(&[&[0; size_of::<Counters>()], kernel.as_bytes()].concat())?;
        let mapping = mem::ManuallyDrop::new(memmap2::MmapRaw::map_raw(&file)?);
        // SAFETY: the mapping is page-aligned, long enough and never unmapped, and zeroes are valid
        // counters. The launcher only reads the file.
        Ok(unsafe { &*mapping.as_mut_ptr().cast() })
    }
}

/// Reads and removes the counter files in a run's folder, and returns what they add to the events
/// that the processes sent.
pub fn take_final_events(folder: &Path) -> io::Result<Vec<Event>> {
    let mut events = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            continue;
        }
        let bytes = fs::read(entry.path())?;
        fs::remove_file(entry.path())?;
        let Some((counters, name)) = bytes.split_at_checked(size_of::<Counters>()) else {
            continue;
        };
        let [pending, blocked, unsent] =
            std::array::from_fn(|field| u64::from_ne_bytes(counters.as_chunks().0[field]));
        let kernel = || String::from_utf8_lossy(name).into_owned();
        let unchecked = |cause| Event::Unchecked { kernel: kernel(), cause };
        events.extend((unsent > 0).then(|| Event::Launched { kernel: kernel(), count: unsent }));
        events.extend((pending > blocked).then(|| unchecked(Unchecked::ProcessEnded)));
        events.extend((blocked > 0).then(|| unchecked(Unchecked::BlockedOnUserEvent)));
    }
    Ok(events)
}
