//! The connection to the front end.

use std::io::{BufRead, BufReader};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use clscope_report::client;
use clscope_report::debug::{Message, Request};

#[derive(Default)]
pub struct Link {
    requests: Option<Receiver<Request>>,
}

impl Link {
    pub fn send(&mut self, message: Message) {
        client::send_debug(message);
        self.requests.get_or_insert_with(listen);
    }

    /// Waits for the next request. None if there is no front end.
    pub fn wait(&self) -> Option<Request> {
        self.requests.as_ref()?.recv().ok()
    }

    pub fn poll(&self) -> Option<Request> {
        self.requests.as_ref()?.try_recv().ok()
    }
}

fn listen() -> Receiver<Request> {
    let (sender, receiver) = mpsc::channel();
    let Some(socket) = client::answers() else { return receiver };
    let forward = move || {
        for line in BufReader::new(socket).lines().map_while(Result::ok) {
            serde_json::from_str(&line).into_iter().for_each(|request| _ = sender.send(request));
        }
        end_process();
    };
    let _ = thread::Builder::new().name("clscope-debug".into()).spawn(forward);
    receiver
}

/// Ends the process at once after the front end has gone. Exit handlers would wait forever for the
/// stopped kernel.
#[allow(unsafe_code)]
fn end_process() {
    // SAFETY: `raise` takes only an integer.
    unsafe { libc::raise(libc::SIGKILL) };
}
