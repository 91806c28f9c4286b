//! The debugger's state that lasts from launch to launch.

use std::sync::{Arc, Weak};

use clscope_engine::debug::Probed;
use clscope_report::debug::{Code, Message, Order};
use rustc_hash::FxHashSet;

use crate::breakpoints::Breakpoints;
use crate::code;
use crate::link::Link;
use crate::watch::Watch;

pub struct Session {
    pub link: Link,
    /// Writes to the program's standard output.
    pub print: fn(&[u8]),
    pub breakpoints: Breakpoints,
    pub watches: Vec<Watch>,
    /// The findings that have been stopped at.
    pub findings_shown: FxHashSet<String>,
    kernels: Vec<Weak<Probed>>,
    last_code: Option<Code>,
    pub launches: u64,
    pub wants_pause: bool,
    /// The ordinal of the first launch that may stop.
    pub skip_to: Option<u64>,
    /// Orders wait, since the launch must get to where it is going.
    pub defers_orders: bool,
}

impl Session {
    pub fn new(print: fn(&[u8])) -> Session {
        let (link, breakpoints, watches, findings_shown, kernels) = Default::default();
        Session {
            link,
            print,
            breakpoints,
            watches,
            findings_shown,
            kernels,
            last_code: None,
            launches: 0,
            wants_pause: false,
            skip_to: None,
            defers_orders: false,
        }
    }

    /// Lets the front end place its breakpoints in code that is new.
    pub fn announce_kernel(&mut self, kernel: &Arc<Probed>) {
        if self.kernels.iter().any(|known| known.as_ptr() == Arc::as_ptr(kernel)) {
            return;
        }
        self.kernels.retain(|known| known.strong_count() > 0);
        self.kernels.push(Arc::downgrade(kernel));
        let code = code::describe(kernel);
        if self.last_code.replace(code.clone()).as_ref() != Some(&code) {
            self.link.send(Message::Loaded(code));
            while let Some(order) = self.link.wait().filter(|order| *order != Order::Proceed) {
                self.handle_while_running(order);
            }
        }
    }

    /// Handles an order that comes while no work-item is stopped.
    fn handle_while_running(&mut self, order: Order) {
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
    pub fn poll_orders(&mut self) {
        while !self.defers_orders
            && let Some(order) = self.link.poll()
        {
            self.handle_while_running(order);
        }
    }
}
