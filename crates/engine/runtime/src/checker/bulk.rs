//! Fills and copies whole places at once, without locating each scalar or following its bits.

use clscope_race::AccessKind;

use super::place::{Place, Position};
use super::races::ScalarAccess;
use super::{Checker, definedness};

/// Elements that start `step` bytes apart, from the start of `span` to its end.
#[derive(Clone, Copy)]
pub(crate) struct Strided {
    pub span: Place,
    pub element: u64,
    pub step: u64,
}

impl Strided {
    pub fn whole(span: Place) -> Strided {
        Strided { span, element: span.room, step: span.room }
    }

    fn is_contiguous(self) -> bool {
        self.step == self.element
    }

    fn elements(self) -> impl Iterator<Item = Place> {
        let offsets = (0..).map(move |index: u64| index.saturating_mul(self.step));
        let offsets = offsets.take_while(move |&at| at < self.span.room);
        offsets.map(move |at| self.span.plus(at).first(self.element))
    }

    /// The pieces that have no gaps.
    fn runs(self) -> impl Iterator<Item = Place> {
        if self.is_contiguous() { Strided::whole(self.span) } else { self }.elements()
    }

    /// The place of the byte that would be at this offset if there were no gaps.
    fn at(self, offset: u64) -> Place {
        match self.is_contiguous() {
            true => self.span.plus(offset),
            false => self.span.plus(offset / self.element * self.step + offset % self.element),
        }
    }
}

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

    /// Copies without reading and writing each scalar of `unit` bytes by itself, if the source is
    /// wholly defined. Returns whether it did.
    pub fn copy_in_bulk(&mut self, here: Position, to: Strided, from: Strided, unit: u64) -> bool {
        let is_contiguous = to.is_contiguous() && from.is_contiguous();
        let is_checked = self.needs_scalar_checks(to.span) || self.needs_scalar_checks(from.span);
        let overlaps = |a: Place, b: Place| b.address.wrapping_sub(a.address) < a.room;
        let overlaps = overlaps(to.span, from.span) || overlaps(from.span, to.span);
        if !self.run.plan.fast_paths
            || overlaps && (is_checked || !is_contiguous)
            || !from.runs().all(|run| definedness::is_all_defined(&self.memory, here.item, run))
        {
            return false;
        }
        if self.needs_scalar_checks(from.span) {
            from.runs().for_each(|run| _ = self.check_run(here, run, unit, None));
        }
        let mut is_stored = false;
        if self.needs_scalar_checks(to.span) {
            for (run, index) in to.runs().zip(0..) {
                let read = |at, bytes| from.at(index * to.element + at).get(bytes);
                is_stored = self.check_run(here, run, unit, Some(&read));
            }
        }
        match is_contiguous {
            _ if is_stored => {}
            true => to.span.copy_from(from.span),
            false => to.elements().zip(from.elements()).for_each(|(to, from)| to.copy_from(from)),
        }
        to.runs().for_each(|run| definedness::define_all(&self.memory, here.item, run));
        true
    }

    /// Checks a run of scalars for races. They are written if there is a `source`, which gives the
    /// bytes at an offset. Returns whether the check has had to store those.
    fn check_run(
        &mut self,
        here: Position,
        run: Place,
        unit: u64,
        source: Option<&dyn Fn(u64, u64) -> u64>,
    ) -> bool {
        let kind = if source.is_some() { AccessKind::Write } else { AccessKind::Read };
        if let Some(cells) = self.races.untouched_cells(&self.memory, run) {
            self.races.record_untouched(here, cells, kind);
            return false;
        }
        let (access, mut conflicts) = (ScalarAccess::plain(unit, kind), Vec::new());
        let store = |at, bytes| source.is_some_and(|it| run.plus(at).replace(bytes, it(at, bytes)));
        let found = |at: u64, conflict| conflicts.push((at - at % unit, conflict));
        let is_stored = self.races.check_granules(&self.memory, here, run, access, store, found);
        for scalar in conflicts.chunk_by(|a, b| a.0 == b.0) {
            let worst = scalar.iter().min_by_key(|(_, conflict)| conflict.mildness(kind));
            let &(at, conflict) = worst.expect("a chunk is not empty");
            let race = self.report_conflict(here, run.plus(at), access, conflict);
            if let Some(race) = race.filter(|_| kind.writes()) {
                self.explain_early_read(here, run.plus(at), race);
            }
        }
        is_stored
    }
}
