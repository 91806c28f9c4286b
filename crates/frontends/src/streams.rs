//! The program's standard output and error, for a front end that shows them itself.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

const MAX_READ_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Streams(Vec<Stream>);

struct Stream {
    name: &'static str,
    pipe: File,
    /// The start of a character.
    unfinished: Vec<u8>,
}

impl Streams {
    /// Gives the end that the program writes to.
    pub fn open(&mut self, name: &'static str) -> io::Result<Stdio> {
        let (reader, writer) = io::pipe()?;
        // The standard library has this call only for sockets, but it suits any descriptor.
        let reader = UnixStream::from(OwnedFd::from(reader));
        reader.set_nonblocking(true)?;
        self.0.retain(|stream| stream.name != name);
        self.0.push(Stream { name, pipe: OwnedFd::from(reader).into(), unfinished: Vec::new() });
        Ok(writer.into())
    }

    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        self.0.iter().map(|stream| stream.pipe.as_raw_fd())
    }

    /// What has come, with the name of its stream. It ends inside no character.
    pub fn take(&mut self) -> Vec<(&'static str, Vec<u8>)> {
        let mut texts = Vec::new();
        self.0.retain_mut(|Stream { name, pipe, unfinished }| {
            let read = pipe.take(MAX_READ_BYTES).read_to_end(unfinished);
            let is_open = read.map_or(true, |bytes| bytes as u64 == MAX_READ_BYTES);
            let cut = std::str::from_utf8(unfinished)
                .err()
                .filter(|it| is_open && it.error_len().is_none());
            let rest = unfinished.split_off(cut.map_or(unfinished.len(), |it| it.valid_up_to()));
            let text = std::mem::replace(unfinished, rest);
            texts.extend((!text.is_empty()).then_some((*name, text)));
            is_open
        });
        texts
    }
}
