//! The protocol's framing, on standard input and output.

use std::io::{self, BufRead, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
pub struct Request {
    seq: i64,
    pub command: String,
    #[serde(default)]
    pub arguments: Value,
}

pub enum Incoming {
    Request(Request),
    /// A whole message that is no request.
    Malformed(String),
    /// The editor has gone, or its stream can't be followed.
    End(Result<()>),
}

pub struct Transport {
    incoming: Receiver<Incoming>,
    /// Readable when something has come.
    bell: UnixStream,
    sent: u64,
}

impl Transport {
    /// `interrupt` is set by a request that must not wait for a long answer.
    pub fn open(interrupt: Arc<AtomicBool>) -> Result<Transport> {
        let ((sender, incoming), (mut ringer, bell)) = (mpsc::channel(), UnixStream::pair()?);
        bell.set_nonblocking(true)?;
        ringer.set_nonblocking(true)?;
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
                let is_urgent = matches!(&message, Incoming::Request(it) if ["pause", "disconnect"].contains(&&it.command[..]));
                interrupt.fetch_or(is_end || is_urgent, Relaxed);
                let _ = (sender.send(message), ringer.write(&[0]));
                if is_end {
                    // Dropping the bell's other end would make it ring for ever.
                    return std::mem::forget(ringer);
                }
            }
        });
        Ok(Transport { incoming, bell, sent: 0 })
    }

    pub fn descriptor(&self) -> RawFd {
        self.bell.as_raw_fd()
    }

    pub fn receive(&mut self, waits: bool) -> Option<Incoming> {
        let _ = self.bell.read(&mut [0; 256]);
        match self.incoming.try_recv() {
            Err(TryRecvError::Empty) if !waits => None,
            first => Some(first.or_else(|_| self.incoming.recv()).unwrap_or(Incoming::End(Ok(())))),
        }
    }

    pub fn respond(&mut self, request: &Request, result: Result<Value>) {
        let mut response =
            json!({"type": "response", "request_seq": request.seq, "command": request.command});
        response["success"] = result.is_ok().into();
        match result {
            Ok(Value::Null) => {}
            Ok(body) => response["body"] = body,
            Err(error) => {
                (response["message"], response["body"]) = (format!("{error:#}").into(), json!({}))
            }
        }
        self.send(response);
    }

    pub fn event(&mut self, event: &str, body: Value) {
        self.send(json!({"type": "event", "event": event, "body": body}));
    }

    /// If the editor has gone, its stream ends too.
    fn send(&mut self, mut message: Value) {
        self.sent += 1;
        message["seq"] = self.sent.into();
        remove_nulls(&mut message);
        let (body, mut out) = (message.to_string(), io::stdout().lock());
        let _ =
            write!(out, "Content-Length: {}\r\n\r\n{body}", body.len()).and_then(|()| out.flush());
    }
}

/// The protocol leaves out what has no value, but for the id of data that can't be watched.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(all) => all.iter_mut().for_each(remove_nulls),
        Value::Object(all) => {
            all.retain(|name, value| !value.is_null() || name == "dataId");
            all.values_mut().for_each(remove_nulls);
        }
        _ => {}
    }
}

fn read(input: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
    let mut length = None;
    loop {
        let mut line = String::new();
        if input.take(1 << 16).read_line(&mut line)? == 0 {
            return Ok(None);
        }
        match (line.split_once(':'), length) {
            (Some((name, value)), _) if name.eq_ignore_ascii_case("content-length") => {
                length =
                    Some(value.trim().parse().context("a message's Content-Length is no number")?);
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
