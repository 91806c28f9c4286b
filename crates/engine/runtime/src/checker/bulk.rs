//! Fills and copies whole places in one step, where no scalar needs a check of its own.

use clscope_race::AccessKind;

use super::place::{Place, Position};
use super::{Checker, definedness};

impl Checker<'_> {
    /// Whether each scalar of an access to this place must be checked separately.
    fn needs_scalar_checks(&self, place: Place) -> bool {
        self.memory.object(place.object).1.race_cells.is_some() || !self.run.plan.fast_paths
    }

    /// Fills a place in one step if no scalar needs a check. Returns whether it did.
    pub fn fill_in_bulk(&mut self, here: Position, to: Place, byte: u8) -> bool {
        if self.needs_scalar_checks(to) {
            return false;
        }
        to.fill(byte);
        definedness::define_all(&self.memory, here.item, to);
        true
    }

    /// Copies between places in one step if no scalar needs a check. Returns whether it did.
    pub fn copy_in_bulk(&mut self, here: Position, to: Place, from: Place) -> bool {
        let [to_cells, from_cells] =
            [to, from].map(|it| self.races.untouched_cells(&self.memory, it));
        if self.needs_scalar_checks(to) && (to_cells.is_none() || to.object == from.object)
            || self.needs_scalar_checks(from) && from_cells.is_none()
            || !definedness::is_all_defined(&self.memory, here.item, from)
        {
            return false;
        }
        to.copy_from(from);
        definedness::define_all(&self.memory, here.item, to);
        self.races.record_untouched(here, to_cells, AccessKind::Write);
        self.races.record_untouched(here, from_cells, AccessKind::Read);
        true
    }
}
