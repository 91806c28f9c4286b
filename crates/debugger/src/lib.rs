//! The half of the debugger that lives in the program's process. It drives each launch, and takes
//! requests from a front end in the launcher. It knows nothing of terminals, editors or the user's
//! files.
//!
//! A launch is repeatable, so nothing is recorded: going back, or looking at another work-item,
//! runs the groups concerned again. `driver` holds the state of one launch, `running` moves it
//! through time, and `serve` answers the front end at each stop.

mod accesses;
mod backward;
mod breakpoints;
mod buffers;
mod code;
mod driver;
mod findings;
mod forward;
mod hits;
mod jumps;
mod link;
mod memory_grid;
mod moment;
mod neighbours;
mod output;
mod questions;
mod running;
mod scope;
mod serve;
mod session;
mod stops;
#[cfg(test)]
mod tests;
mod watch;
mod watcher;
mod work_item_grid;

use clscope_engine::debug::{Debugger, Replay};
use clscope_engine::{Error, Outcome};
use parking_lot::Mutex;

use driver::Driver;
use link::{Link, SocketLink};
use session::Session;

/// The debugger, as the engine sees it.
pub struct Agent {
    session: Mutex<Session>,
}

impl Agent {
    /// `print` writes to the program's standard output.
    pub fn new(print: fn(&[u8])) -> Agent {
        Agent::with_link(SocketLink::new(print))
    }

    fn with_link(link: impl Link + 'static) -> Agent {
        Agent { session: Mutex::new(Session::new(Box::new(link))) }
    }
}

impl Debugger for Agent {
    fn run(&self, replay: &mut Replay) -> Result<Outcome, Error> {
        let mut session = self.session.lock();
        session.launches += 1;
        session.announce_kernel(replay.probed());
        Driver::new(&mut session, replay).run_launch()
    }
}
