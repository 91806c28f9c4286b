//! One access with every check made. Each inline fast path is a shortcut for this.
//!
//! A read outside its object gives a defined zero and such a write is dropped, so that the run can
//! go on and the host is safe.

mod definedness;
mod memory;
mod observer;
mod place;
mod races;
mod reporter;

use std::ops::Range;

use clscope_abi::{Context, Scalar, origin};
use clscope_base::{Error, ObjectId};
use clscope_findings::{Attempt, Bug, Race, Use};
use clscope_ir::Space;
use clscope_race::{AccessKind, Conflict, Memory};
use rustc_hash::FxHashSet;

use crate::launch::Run;
use crate::operands::Pointer;
use definedness::Definedness;
pub use memory::GroupMemory;
pub use observer::{ObservedAccess, Observer};
pub(crate) use place::{Extent, Here, Place, mask};
pub(crate) use races::Checked;
use races::RaceDetector;
use reporter::Reporter;

/// The state that one group's checks need. The context comes first, so that the address which the
/// code is given is also that of the checker.
#[repr(C)]
pub(crate) struct Checker<'a> {
    pub context: Context,
    pub run: &'a Run<'a>,
    pub memory: GroupMemory<'a>,
    pub definedness: Definedness,
    pub races: RaceDetector<'a>,
    pub reporter: Reporter,
    /// Work-items that have gone on with a value that we made up.
    poisoned: FxHashSet<u16>,
    /// The group's barriers no longer mean what the source says, so races prove nothing.
    pub diverged: bool,
    pub observer: Option<&'a dyn Observer>,
}

fn fits(offset: u64, bytes: u64, size: u64) -> bool {
    offset <= size && bytes <= size - offset
}

impl<'a> Checker<'a> {
    pub fn new(run: &'a Run<'a>, mut context: Context) -> Result<Checker<'a>, Error> {
        let races = RaceDetector::new(run)?;
        Ok(Checker {
            memory: GroupMemory::new(run, races.local_cells.as_ref(), &mut context)?,
            definedness: Definedness::default(),
            reporter: Reporter::default(),
            poisoned: FxHashSet::default(),
            diverged: false,
            observer: None,
            context,
            run,
            races,
        })
    }

    /// Gets ready for a group. `finished` are two runs of groups that are known to have finished.
    pub fn start(&mut self, group: u32, items: usize, finished: [Range<u32>; 2]) {
        self.memory.start(group, items);
        self.definedness.start(&mut self.context);
        (self.context.is_poisoned, self.diverged) = (0, false);
        self.poisoned.clear();
        self.races.start(group, items, finished);
        self.publish_clock();
    }

    pub fn publish_clock(&mut self) {
        self.races.publish(&mut self.context);
    }

    /// Checks where an access goes. None if it must not be carried out.
    pub fn locate(
        &mut self,
        here: Here,
        pointer: &Pointer,
        extent: Extent,
        kind: AccessKind,
    ) -> Option<Place> {
        let (id, offset, bytes) = (pointer.object, pointer.offset, extent.bytes);
        let attempt = Attempt { kind, offset, bytes };
        let fits = |offset: u64, size: u64| fits(offset, bytes, size);
        let (descriptor, object) = self.memory.object(id);
        let (subject, region) = (&object.subject, object.subject.binding.region.as_ref());
        let fatal = if region.is_some_and(|region| region.freed) {
            Some(Bug::Freed(attempt))
        } else if self.memory.is_dead(here.item, id) {
            Some(Bug::Dead)
        } else {
            (!fits(offset, descriptor.bytes)).then_some(Bug::OutOfBounds(attempt))
        };
        if fatal.is_some() || pointer.origin != 0 {
            match fatal {
                Some(bug) if pointer.origin == 0 => self.report(here, id, bug),
                _ => self.report_undefined(here, pointer.origin, Use::Address),
            }
            if kind != AccessKind::Write {
                self.poison(here.item);
            }
            return None;
        }

        let address = self.memory.absolute(descriptor, descriptor.base, here.item) + offset;
        let left = pointer.windows.iter().find(|it| !fits(offset.wrapping_sub(it.start), it.bytes));
        let excess = address.wrapping_sub(extent.skew.into()) & u64::from(extent.align - 1);
        let bug = if let Some(window) = left {
            Some(Bug::PastArray {
                attempt,
                start: window.start,
                bytes: window.bytes,
                element: window.element,
            })
        } else if kind.writes() && !subject.is_writable() {
            Some(Bug::ReadOnlyWrite(attempt))
        } else if kind != AccessKind::Write && region.is_some_and(|region| !region.readable) {
            Some(Bug::WriteOnlyRead(attempt))
        } else {
            (excess != 0).then_some(Bug::Misaligned { attempt, align: extent.align, excess })
        };
        // A GPU would carry out a write to a read-only buffer; the host's memory may not take one.
        let is_ours =
            subject.space == Space::Global && region.is_some_and(|it| !it.allocation.is_borrowed());
        let (space, writable) = (subject.space, subject.is_writable() || is_ours);
        let reported = bug.is_some();
        bug.into_iter().for_each(|bug| self.report(here, id, bug));
        let place = Place {
            object: id,
            offset,
            space,
            memory: self.run.kernel.objects.all.get(id).map_or(Memory::Global, |it| it.memory),
            reported,
            watched: !reported,
            address,
            room: bytes,
            writable,
        };
        (writable || !kind.writes()).then_some(())?;
        if let Some(observer) = self.observer {
            let (who, epoch) =
                (self.memory.who(here.item), self.races.clock.timeline.epoch[place.memory]);
            let access = ObservedAccess { who, loc: here.loc, object: id, attempt, epoch };
            observer.access(&mut self.memory, access);
        }
        Some(place)
    }

    /// Whether `locate` would find nothing wrong with an unaligned access to shared memory.
    pub fn may_access(&self, pointer: &Pointer, bytes: u64, kind: AccessKind) -> bool {
        let (descriptor, offset) = (self.memory.object(pointer.object).0, pointer.offset);
        let limit = if kind.writes() { descriptor.writable } else { descriptor.readable };
        let mut windows = pointer.windows.iter();
        pointer.origin == 0
            && fits(offset, bytes, limit)
            && windows.all(|it| fits(offset.wrapping_sub(it.start), bytes, it.bytes))
    }

    pub fn read(&mut self, here: Here, place: Place, bytes: u64) -> Scalar {
        let races = self.check_race(here, place, Checked::plain(bytes, AccessKind::Read));
        let value = place.get(bytes);
        if races || place.reported {
            Scalar::defined(value)
        } else {
            self.with_definedness(here, place, bytes, value)
        }
    }

    /// `copying` says that the scalar is part of a whole aggregate that is being copied.
    pub fn write(
        &mut self,
        here: Here,
        place: Place,
        bytes: u64,
        mut scalar: Scalar,
        copying: bool,
    ) {
        if place.space == Space::Global && self.must_not_be_stored(scalar, bytes, copying) {
            self.report_undefined(here, scalar.origin, Use::Store(place.object));
            scalar = Scalar::defined(scalar.value);
        }
        let store = Checked::plain(bytes, AccessKind::Write);
        self.check_race(here, place, Checked { stored: Some(scalar.value), ..store });
        self.set_definedness(here, place, bytes, scalar);
    }

    /// Global memory may be given undefined bits only by a plain copy.
    fn must_not_be_stored(&self, scalar: Scalar, bytes: u64, copying: bool) -> bool {
        if scalar.origin == 0 || scalar.origin & origin::MOVED == 0 {
            return scalar.origin != 0;
        }
        // An optimiser copies a small struct, with its padding, as one integer.
        let may_be_struct =
            self.run.kernel.module.optimised && scalar.bits & mask(bytes) != mask(bytes);
        let never_set =
            matches!(self.space_of(origin::object(scalar.origin)), Space::Private | Space::Local);
        never_set && !copying && !may_be_struct
    }

    fn space_of(&self, id: ObjectId) -> Space {
        self.run.kernel.objects.all.get(id).map_or(Space::Global, |object| object.space)
    }

    /// Joins a value that was read from this place to what the shadow says of it.
    pub fn with_definedness(&self, here: Here, place: Place, bytes: u64, value: u64) -> Scalar {
        self.definedness.get(&self.memory, here.item, place, bytes, value)
    }

    pub fn set_definedness(&mut self, here: Here, place: Place, bytes: u64, scalar: Scalar) {
        self.definedness.set(
            &mut self.context,
            &mut self.memory,
            here.item,
            (place, bytes),
            scalar,
        );
    }

    /// Returns whether the access races.
    pub fn check_race(&mut self, here: Here, place: Place, access: Checked) -> bool {
        let conflict = self.races.check(&self.memory, here, place, access);
        conflict.inspect(|&conflict| self.report_race(here, place, access, conflict)).is_some()
    }

    fn report_race(&mut self, here: Here, place: Place, access: Checked, conflict: Conflict) {
        let (log, earlier, Checked { kind, bytes, .. }) = (&self.run.log, conflict.earlier, access);
        if self.diverged || self.is_poisoned(here.item) || log.is_poisoned(conflict.by) {
            return;
        }
        if kind.writes() && self.with_definedness(here, place, bytes, 0).origin != 0 {
            log.note_early_read(place.object);
        }
        let race = Race {
            attempt: Attempt { kind, offset: place.offset, bytes },
            other: conflict.by,
            other_kind: earlier.kind(),
            other_loc: self.run.variant.tables.sites[usize::from(earlier.site())],
            memory: place.memory,
            order: conflict.order,
            is_benign: conflict.is_benign(kind),
            is_equal_store: conflict.is_equal_store,
        };
        self.report(here, place.object, Bug::Race(race));
    }

    /// Whether each scalar of an access to this place must be checked by itself.
    fn needs_care(&self, place: Place) -> bool {
        self.memory.object(place.object).1.watched.is_some() || !self.run.plan.fast_paths
    }

    /// Fills a place at once if there is nothing to check byte by byte, and says whether it did.
    pub fn fill_in_bulk(&mut self, here: Here, to: Place, byte: u8) -> bool {
        if self.needs_care(to) {
            return false;
        }
        to.fill(byte);
        definedness::define_all(&self.memory, here.item, to);
        true
    }

    /// Copies at once if there is nothing to check byte by byte, and says whether it did.
    pub fn copy_in_bulk(&mut self, here: Here, to: Place, from: Place) -> bool {
        let [to_cells, from_cells] =
            [to, from].map(|it| self.races.untouched_cells(&self.memory, it));
        if self.needs_care(to) && (to_cells.is_none() || to.object == from.object)
            || self.needs_care(from) && from_cells.is_none()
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

    pub fn report(&mut self, here: Here, object: ObjectId, bug: Bug) {
        self.reporter.report(&mut self.context, &self.memory, here, object, bug);
        if let Some(observer) = self.observer {
            let who = self.memory.who(here.item);
            observer.bug(&mut self.memory, who);
        }
    }

    pub fn report_undefined(&mut self, here: Here, origin: u32, how: Use) {
        let object = origin::object(origin);
        if !(self.diverged && self.space_of(object) == Space::Local) {
            self.report(here, object, Bug::Undefined(how));
        }
    }

    pub fn flush_counts(&mut self) {
        self.reporter.flush(&mut self.context, &self.run.log);
    }

    /// What this work-item does with its made-up value is no further finding.
    pub fn poison(&mut self, item: u16) {
        if self.poisoned.insert(item) {
            self.run.log.note_poisoned(self.memory.who(item));
        }
    }

    pub fn is_poisoned(&self, item: u16) -> bool {
        self.context.is_poisoned != 0 || self.poisoned.contains(&item)
    }
}

impl Drop for Checker<'_> {
    fn drop(&mut self) {
        self.flush_counts();
    }
}
