//! The connection to the front end.

use std::io::{BufRead, BufReader};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use clscope_report::client;
use clscope_report::debug::{Message, Request};

/// Everything that the debugger says and hears.
pub trait Link: Send {
    fn send(&mut self, message: Message);

    /// Waits for the next request. None if there is no front end.
    fn wait(&self) -> Option<Request>;

    /// The next request, if one has arrived.
    fn poll(&self) -> Option<Request>;

    /// Writes a kernel's output to the program's standard output.
    fn print(&mut self, text: &[u8]);
}

/// The link to a front end in the launcher, over the process's socket.
pub struct SocketLink {
    /// None until the first message has opened the connection.
    requests: Option<Receiver<Request>>,
    print: fn(&[u8]),
}

impl SocketLink {
    pub fn new(print: fn(&[u8])) -> SocketLink {
        SocketLink { requests: None, print }
    }
}

impl Link for SocketLink {
    fn send(&mut self, message: Message) {
        client::send_debug(message);
        self.requests.get_or_insert_with(listen);
    }

    fn wait(&self) -> Option<Request> {
        self.requests.as_ref()?.recv().ok()
    }

    fn poll(&self) -> Option<Request> {
        self.requests.as_ref()?.try_recv().ok()
    }

    fn print(&mut self, text: &[u8]) {
        (self.print)(text);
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
