//! Reads and writes one scalar at a located place, with the checks of races and definedness.

use clscope_abi::Scalar;
use clscope_ir::Space;
use clscope_race::AccessKind;

use super::Checker;
use super::place::{Place, Position};
use super::races::ScalarAccess;

impl Checker<'_> {
    pub fn read(&mut self, here: Position, place: Place, bytes: u64) -> Scalar {
        self.check_race(here, place, ScalarAccess::plain(bytes, AccessKind::Read));
        self.with_definedness(here, place, bytes, place.get(bytes))
    }

    /// Checks and stores one scalar. `copying` says that it is part of a copy of a whole aggregate.
    pub fn write(
        &mut self,
        here: Position,
        place: Place,
        bytes: u64,
        mut scalar: Scalar,
        copying: bool,
    ) {
        let defines = scalar.origin == 0;
        if place.space == Space::Global && self.must_not_be_stored(scalar, bytes, copying) {
            scalar = self.report_undefined_store(here, place, scalar);
        }
        let store = ScalarAccess::plain(bytes, AccessKind::Write);
        let race =
            self.check_race(here, place, ScalarAccess { stored: Some(scalar.value), ..store });
        race.filter(|_| defines)
            .into_iter()
            .for_each(|race| self.explain_early_read(here, place, race));
        self.set_definedness(here, place, bytes, scalar);
    }

    /// Pairs a value that was read from this place with its definedness in the shadow.
    pub fn with_definedness(&self, here: Position, place: Place, bytes: u64, value: u64) -> Scalar {
        self.definedness.get(&self.memory, here.item, place, bytes, value)
    }

    pub fn set_definedness(&mut self, here: Position, place: Place, bytes: u64, scalar: Scalar) {
        self.definedness.set(
            &mut self.context,
            &mut self.memory,
            here.item,
            (place, bytes),
            scalar,
        );
    }
}
