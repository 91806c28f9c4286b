//! The debugger's state that lasts from launch to launch.

use std::sync::{Arc, Weak};

use clscope_engine::debug::Probed;
use clscope_report::debug::{Code, Message, Request};
use rustc_hash::FxHashSet;

use crate::breakpoints::Breakpoints;
use crate::code;
use crate::link::Link;
use crate::watch::Watch;

pub struct Session {
    pub link: Box<dyn Link>,
    pub breakpoints: Breakpoints,
    pub watches: Vec<Watch>,
    /// The keys of the findings that the debugger has stopped at.
    pub findings_shown: FxHashSet<String>,
    /// The kernels that have been announced to the front end.
    kernels: Vec<Weak<Probed>>,
    last_code: Option<Code>,
    /// How many launches have begun, including the current one.
    pub launches: u64,
    pub wants_pause: bool,
    /// The ordinal of the first launch that may stop.
    pub skip_to: Option<u64>,
    /// Requests are left unread, because the launch is returning to a stop and must not be paused
    /// on the way.
    pub defers_requests: bool,
}

impl Session {
    pub fn new(link: Box<dyn Link>) -> Session {
        let (breakpoints, watches, findings_shown, kernels) = Default::default();
        Session {
            link,
            breakpoints,
            watches,
            findings_shown,
            kernels,
            last_code: None,
            launches: 0,
            wants_pause: false,
            skip_to: None,
            defers_requests: false,
        }
    }

    /// Describes a new kernel's code to the front end, and waits while the front end sets
    /// breakpoints in it.
    pub fn announce_kernel(&mut self, kernel: &Arc<Probed>) {
        if self.kernels.iter().any(|known| known.as_ptr() == Arc::as_ptr(kernel)) {
            return;
        }
        self.kernels.retain(|known| known.strong_count() > 0);
        self.kernels.push(Arc::downgrade(kernel));
        let code = code::describe(kernel);
        if self.last_code.replace(code.clone()).as_ref() != Some(&code) {
            self.link.send(Message::Loaded(code));
            while let Some(request) =
                self.link.wait().filter(|request| *request != Request::Proceed)
            {
                self.handle_while_running(request);
            }
        }
    }

    /// Handles a request that comes while no work-item is stopped.
    fn handle_while_running(&mut self, request: Request) {
        match request {
            Request::Breakpoints(all) => self.breakpoints.replace(all),
            Request::Pause => self.wants_pause = true,
            Request::SkipTo(ordinal) => self.skip_to = Some(ordinal),
            Request::Proceed => {}
            Request::Move(_) | Request::Ask { .. } => {
                self.link.send(Message::Answer(Err("the kernel is running".into())));
            }
        }
    }

    /// Handles the requests that have arrived, without waiting for more.
    pub fn poll_requests(&mut self) {
        while !self.defers_requests
            && let Some(request) = self.link.poll()
        {
            self.handle_while_running(request);
        }
    }
}
