//! The half of the debugger that lives in the program's process. It drives each launch, and takes
//! its orders from a front end in the launcher. It knows nothing of terminals, editors or the
//! user's files.

mod accesses;
mod backward;
mod breakpoints;
mod buffers;
mod code;
mod conduct;
mod findings;
mod forward;
mod jumps;
mod link;
mod neighbours;
mod output;
mod questions;
mod scope;
mod sheet;
mod stops;
mod survey;
mod tour;
mod watches;

use std::sync::{Arc, Weak};

use clscope_engine::debug::{Debugger, Probed, Replay};
use clscope_engine::{Error, Outcome};
use clscope_report::debug::{Code, Message, Order};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use breakpoints::Breakpoints;
use link::Link;
use tour::Tour;
use watches::Watch;

pub struct Agent {
    session: Mutex<Session>,
}

/// What lasts from launch to launch.
struct Session {
    link: Link,
    /// Writes to the program's standard output.
    print: fn(&[u8]),
    breakpoints: Breakpoints,
    watches: Vec<Watch>,
    /// The findings that have been stopped at.
    seen: FxHashSet<String>,
    kernels: Vec<Weak<Probed>>,
    last_code: Option<Code>,
    launches: u64,
    wants_pause: bool,
    /// The ordinal of the first launch that may stop.
    skip_to: Option<u64>,
    /// Orders wait, since the launch must get to where it is going.
    is_deaf: bool,
}

impl Agent {
    pub fn new(print: fn(&[u8])) -> Agent {
        let (link, breakpoints, watches, seen, kernels) = Default::default();
        let session = Session {
            link,
            print,
            breakpoints,
            watches,
            seen,
            kernels,
            last_code: None,
            launches: 0,
            wants_pause: false,
            skip_to: None,
            is_deaf: false,
        };
        Agent { session: Mutex::new(session) }
    }
}

impl Debugger for Agent {
    fn run(&self, replay: &mut Replay) -> Result<Outcome, Error> {
        let mut session = self.session.lock();
        session.launches += 1;
        session.introduce(replay.probed());
        Tour::new(&mut session, replay).conduct()
    }
}

impl Session {
    /// Lets the front end place its breakpoints in code that is new.
    fn introduce(&mut self, kernel: &Arc<Probed>) {
        if self.kernels.iter().any(|known| known.as_ptr() == Arc::as_ptr(kernel)) {
            return;
        }
        self.kernels.retain(|known| known.strong_count() > 0);
        self.kernels.push(Arc::downgrade(kernel));
        let code = code::describe(kernel);
        if self.last_code.replace(code.clone()).as_ref() != Some(&code) {
            self.link.send(Message::Loaded(code));
            while let Some(order) = self.link.wait().filter(|order| *order != Order::Proceed) {
                self.take_note(order);
            }
        }
    }

    /// Handles an order that comes while no work-item is stopped.
    fn take_note(&mut self, order: Order) {
        match order {
            Order::Breakpoints(all) => self.breakpoints.replace(all),
            Order::Pause => self.wants_pause = true,
            Order::SkipTo(ordinal) => self.skip_to = Some(ordinal),
            Order::Proceed => {}
            Order::Move(_) | Order::Ask { .. } => {
                self.link.send(Message::Answer(Err("the kernel is running".into())));
            }
        }
    }

    /// Takes the orders that have come.
    fn attend(&mut self) {
        while !self.is_deaf
            && let Some(order) = self.link.poll()
        {
            self.take_note(order);
        }
    }
}
