//! Detects writes to watched memory.

use clscope_engine::debug::{Event, WorkItem};
use clscope_expression::{Evaluator, Result, Value, parse};
use clscope_ir::debug::Location;

use crate::driver::Driver;
use crate::scope::{Scope, WorkItemIds};
use crate::watch::Watch;

const MAX_SCALARS_SHOWN: u64 = 32;

/// Follows one watch through a run.
pub struct Watcher {
    watch: Watch,
    /// A write that leaves the value as it was counts too.
    any_write: bool,
    pending: Option<Pending>,
}

/// A write that is about to happen, with the memory's old contents. The next probe comes right
/// after it.
struct Pending {
    who: WorkItem,
    range: (u64, u64),
    bytes: Vec<u8>,
    text: String,
}

impl Watch {
    pub fn new(driver: &mut Driver, frame: usize, expression: &str) -> Result<Watch> {
        let expression = parse(expression)?;
        let value = driver.evaluate(frame, |evaluator| {
            let value = evaluator.evaluate(&expression)?;
            evaluator.show(&value, None).and_then(|_| evaluator.unwrap_sycl(value))
        })?;
        let address = value.address().ok_or("that is a computed value, not a place in memory")?;
        let (bytes, kernel) = (value.ty.size(&driver.kernel.module().debug), driver.kernel.clone());
        let (launch, owner) = (driver.session.launches, driver.point.who);
        Ok(Watch { address, bytes, ty: value.ty, kernel, launch, owner })
    }

    /// The first group, from `start` on, that may write the watched memory.
    pub fn first_writer(&self, driver: &Driver, start: u32) -> u32 {
        let is_ours = self.launch == driver.session.launches && self.owner.group >= start;
        match self.is_global() {
            true if driver.replay.may_write(self.address) => start,
            false if is_ours => self.owner.group,
            _ => driver.replay.groups(),
        }
    }

    /// The bytes of a range followed by their definedness, and the whole watched value as text.
    fn read(
        &self,
        driver: &mut Driver,
        who: WorkItem,
        (start, end): (u64, u64),
    ) -> (Vec<u8>, String) {
        let Some(mut view) = driver.replay.view(who) else { return Default::default() };
        let mut bytes = vec![0; 2 * (end - start) as usize];
        let (data, defined) = bytes.split_at_mut((end - start) as usize);
        view.read(start, data, defined);
        let (ids, location) = (WorkItemIds(driver.grid, self.owner), Location::default());
        let mut scope = Scope { kernel: &self.kernel, view, ids, location, changes: None };
        let mut evaluator = Evaluator::new(&self.kernel.module().debug, &mut scope);
        (bytes, evaluator.summarise(&Value::at(self.ty.clone(), self.address), MAX_SCALARS_SHOWN))
    }
}

impl Watcher {
    pub fn new(watch: Watch, any_write: bool) -> Watcher {
        Watcher { watch, any_write, pending: None }
    }

    /// Takes an event. At the probe after a write, returns the old and the new value as text.
    pub fn follow(&mut self, driver: &mut Driver, event: Event) -> Option<(String, String)> {
        let watch = &self.watch;
        match (event, &self.pending) {
            (Event::Write { address, bytes, who }, None) => {
                let end = (address + bytes).min(watch.address.saturating_add(watch.bytes));
                let range = (address.max(watch.address), end);
                if range.0 < range.1 && watch.is_seen_by(driver.session.launches, who) {
                    let (bytes, text) = watch.read(driver, who, range);
                    (self.pending, driver.wants_next_probe) =
                        (Some(Pending { who, range, bytes, text }), true);
                }
                None
            }
            (Event::Probe { probe, who }, Some(pending))
                if (who == pending.who || pending.who.is_copier()) && driver.can_stop_at(probe) =>
            {
                driver.wants_next_probe = false;
                let Pending { range, bytes: before, text: old, .. } = self.pending.take()?;
                let (after, new) = watch.read(driver, who, range);
                (self.any_write || before != after || old != new).then_some((old, new))
            }
            (Event::BatchStart(_), Some(_)) => {
                (self.pending, driver.wants_next_probe) = (None, false);
                None
            }
            _ => None,
        }
    }
}
