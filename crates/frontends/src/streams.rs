//! Captures the program's standard output and error, for a front end that shows them itself.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use serde::Serialize;

const MAX_READ_BYTES: u64 = 1 << 20;

/// Where a piece of output comes from.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum OutputKind {
    Stdout,
    Stderr,
    Debugger,
}

#[derive(Default)]
pub struct Streams(Vec<Stream>);

struct Stream {
    kind: OutputKind,
    pipe: File,
    /// The first bytes of a UTF-8 character whose other bytes have not arrived yet.
    unfinished: Vec<u8>,
}

impl Streams {
    /// Replaces the pipe of this kind, and returns the end that the program writes to.
    pub fn open(&mut self, kind: OutputKind) -> io::Result<Stdio> {
        let (reader, writer) = io::pipe()?;
        // The standard library has `set_nonblocking` only for sockets, but it works on a pipe.
        let reader = UnixStream::from(OwnedFd::from(reader));
        reader.set_nonblocking(true)?;
        self.0.retain(|stream| stream.kind != kind);
        self.0.push(Stream { kind, pipe: OwnedFd::from(reader).into(), unfinished: Vec::new() });
        Ok(writer.into())
    }

    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        self.0.iter().map(|stream| stream.pipe.as_raw_fd())
    }

    /// The output that has arrived since the last call, never cut inside a UTF-8 character.
    pub fn take(&mut self) -> Vec<(OutputKind, Vec<u8>)> {
        let mut texts = Vec::new();
        self.0.retain_mut(|Stream { kind, pipe, unfinished }| {
            let read = pipe.take(MAX_READ_BYTES).read_to_end(unfinished);
            let is_open = read.map_or(true, |bytes| bytes as u64 == MAX_READ_BYTES);
            let cut = std::str::from_utf8(unfinished)
                .err()
                .filter(|it| is_open && it.error_len().is_none());
            let rest = unfinished.split_off(cut.map_or(unfinished.len(), |it| it.valid_up_to()));
            let text = std::mem::replace(unfinished, rest);
            texts.extend((!text.is_empty()).then_some((*kind, text)));
            is_open
        });
        texts
    }
}
