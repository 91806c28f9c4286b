//! A channel whose receiver has a file descriptor, so that a front end can wait for the user and
//! for the debugged program in one `poll`.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;

pub struct Sender<T> {
    messages: mpsc::Sender<T>,
    waker: Arc<UnixStream>,
}

pub struct Receiver<T> {
    messages: mpsc::Receiver<T>,
    wakeups: UnixStream,
    /// Keeps the other end open, because `wakeups` would stay readable for ever once it closed.
    _waker: Arc<UnixStream>,
}

pub fn channel<T>() -> io::Result<(Sender<T>, Receiver<T>)> {
    let ((sender, messages), (waker, wakeups)) = (mpsc::channel(), UnixStream::pair()?);
    waker.set_nonblocking(true)?;
    wakeups.set_nonblocking(true)?;
    let waker = Arc::new(waker);
    let receiver = Receiver { messages, wakeups, _waker: waker.clone() };
    Ok((Sender { messages: sender, waker }, receiver))
}

impl<T> Sender<T> {
    /// The message is dropped if the receiver has gone.
    pub fn send(&self, message: T) {
        let _ = self.messages.send(message);
        // A full socket already has a wake-up waiting.
        let _ = (&*self.waker).write(&[0]);
    }
}

impl<T> Receiver<T> {
    /// A descriptor that becomes readable when a message arrives.
    pub fn descriptor(&self) -> RawFd {
        self.wakeups.as_raw_fd()
    }

    /// Call this until it returns `None` before polling the descriptor again.
    pub fn receive(&self, timeout: Duration) -> Option<T> {
        let _ = (&self.wakeups).read(&mut [0; 256]);
        self.messages.recv_timeout(timeout).ok()
    }
}
