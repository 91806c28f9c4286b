//! Reads and writes the protocol's messages, on standard input and output.

use std::io::{self, BufRead, Read, Write};
use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use dapts::request::{Disconnect, Pause};
use dapts::{ErrorResponse, Event, IEvent, IRequest, Request, Response};
use serde::Serialize;
use serde_json::Value;

use crate::channel::{Receiver, channel};

const MAX_BYTES: usize = 64 << 20;
/// These requests cancel a slow evaluation, where others wait for it.
const URGENT: [&str; 2] = [Pause::COMMAND, Disconnect::COMMAND];

pub enum Incoming {
    Request(Request),
    /// A complete message that is not a request, with the parser's error.
    Malformed(String),
    /// The editor closed the stream, or broke its framing.
    End(Result<()>),
}

/// Adds the fields of the base protocol that `dapts` leaves to the transport.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Outgoing<'a> {
    Response {
        seq: i64,
        command: &'a str,
        #[serde(flatten)]
        response: Response,
    },
    Event(Event),
}

pub struct Transport {
    incoming: Receiver<Incoming>,
    last_seq: i64,
}

impl Transport {
    /// Starts the reader thread, which sets `interrupt` on an urgent request or the end of input.
    pub fn open(interrupt: Arc<AtomicBool>) -> Result<Transport> {
        let (sender, incoming) = channel()?;
        thread::spawn(move || {
            loop {
                let message = match read(&mut io::stdin().lock()) {
                    Ok(Some(body)) => serde_json::from_slice(&body).map_or_else(
                        |error| Incoming::Malformed(error.to_string()),
                        Incoming::Request,
                    ),
                    other => Incoming::End(other.map(drop)),
                };
                let is_end = matches!(message, Incoming::End(_));
                let is_urgent =
                    matches!(&message, Incoming::Request(it) if URGENT.contains(&&it.command[..]));
                interrupt.fetch_or(is_end || is_urgent, Relaxed);
                sender.send(message);
                if is_end {
                    return;
                }
            }
        });
        Ok(Transport { incoming, last_seq: 0 })
    }

    /// A descriptor that becomes readable when a message arrives.
    pub fn descriptor(&self) -> RawFd {
        self.incoming.descriptor()
    }

    pub fn receive(&self, blocks: bool) -> Option<Incoming> {
        self.incoming.receive(if blocks { Duration::MAX } else { Duration::ZERO })
    }

    pub fn respond(&mut self, request: &Request, result: Result<Value>) {
        let response = match result {
            Ok(body) => Response::new(request.seq, true, None, (!body.is_null()).then_some(body)),
            Err(error) => {
                let message = Some(format!("{error:#}"));
                Response::new(request.seq, false, message, Some(ErrorResponse::default()))
            }
        };
        self.send(|seq| Outgoing::Response { seq, command: &request.command, response });
    }

    pub fn event<E: IEvent>(&mut self, body: E::Body) {
        self.send(|seq| Outgoing::Event(Event::new(seq, E::EVENT.into(), body)));
    }

    /// A failed write is ignored: the editor has gone, and the end of its input stops the adapter.
    fn send<'a>(&mut self, message: impl FnOnce(i64) -> Outgoing<'a>) {
        self.last_seq += 1;
        let body = serde_json::to_string(&message(self.last_seq)).expect("the message is JSON");
        let mut out = io::stdout().lock();
        let _ =
            write!(out, "Content-Length: {}\r\n\r\n{body}", body.len()).and_then(|()| out.flush());
    }
}

/// Reads one message's body, or returns `None` at the end of the input.
fn read(input: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
    let mut length = None;
    loop {
        let mut line = String::new();
        if input.take(1 << 16).read_line(&mut line)? == 0 {
            return Ok(None);
        }
        match (line.split_once(':'), length) {
            (Some((name, value)), _) if name.eq_ignore_ascii_case("content-length") => {
                length = Some(
                    value.trim().parse().context("a message's Content-Length is not a number")?,
                );
            }
            (None, Some(length)) if line.trim().is_empty() => {
                ensure!(length <= MAX_BYTES, "a message is longer than {MAX_BYTES} bytes");
                let mut body = vec![0; length];
                input.read_exact(&mut body).context("a message is cut short")?;
                return Ok(Some(body));
            }
            _ => {}
        }
    }
}
