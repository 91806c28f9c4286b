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

use clscope_abi::{Context, Repeat, Scalar, origin};
use clscope_base::{Error, ObjectId};
use clscope_findings::bugs::{DeadVariable, Freed, Misaligned, OutOfBounds, PastArray, Race};
use clscope_findings::bugs::{ReadOnlyWrite, Undefined, Use, WriteOnlyRead};
use clscope_findings::{Attempt, Bug};
use clscope_ir::Space;
use clscope_race::{AccessKind, Conflict, Record};
use rustc_hash::FxHashSet;

use crate::launch::Run;
use crate::operands::{Pointer, Window};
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
        let is_freed = region.is_some_and(|region| region.freed);
        let is_dead = self.memory.is_dead(here.item, id);
        if pointer.origin != 0 || is_freed || is_dead || !fits(offset, descriptor.bytes) {
            if pointer.origin != 0 {
                self.report_undefined(here, pointer.origin, Use::Address);
            } else if is_freed {
                self.report_repeatable(here, id, Freed(attempt), Some(Repeat::Outside));
            } else if is_dead {
                self.report(here, id, DeadVariable);
            } else {
                let repeat =
                    self.memory.tests_only_bounds(id, kind.writes()).then_some(Repeat::Outside);
                self.report_repeatable(here, id, OutOfBounds(attempt), repeat);
            }
            if kind != AccessKind::Write {
                self.poison(here.item);
            }
            return None;
        }

        let address = self.memory.absolute(descriptor, descriptor.base, here.item) + offset;
        let left = pointer.windows.iter().find(|it| !fits(offset.wrapping_sub(it.start), it.bytes));
        let excess = address.wrapping_sub(extent.skew.into()) & u64::from(extent.align - 1);
        let is_read_only = kind.writes() && !subject.is_writable();
        let is_write_only = kind != AccessKind::Write && region.is_some_and(|it| !it.readable);
        // A GPU would carry out a write to a read-only buffer; the host's memory may not take one.
        let is_ours =
            subject.space == Space::Global && region.is_some_and(|it| !it.allocation.is_borrowed());
        let (space, writable) = (subject.space, subject.is_writable() || is_ours);
        let reported = left.is_some() || is_read_only || is_write_only || excess != 0;
        let repeat = Some(Repeat::Flawed).filter(|_| self.context.offered_repeat as u32 == 0);
        if let Some(&Window { start, bytes, element }) = left {
            self.report_repeatable(here, id, PastArray { attempt, start, bytes, element }, repeat);
        } else if is_read_only {
            self.report_repeatable(here, id, ReadOnlyWrite(attempt), repeat);
        } else if is_write_only {
            self.report_repeatable(here, id, WriteOnlyRead(attempt), repeat);
        } else if excess != 0 {
            self.report_repeatable(
                here,
                id,
                Misaligned { attempt, align: extent.align, excess },
                repeat,
            );
        }
        let place = Place {
            object: id,
            offset,
            space,
            memory: self.memory.of(id),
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
        // A cell that another thread had locked says nothing of the next.
        let was_locked =
            u64::from(self.context.offered_repeat as u32) == Record::LOCKED & Record::ANONYMOUS;
        let repeat = (!race.is_benign && !was_locked).then_some(Repeat::Race);
        self.report_repeatable(here, place.object, race, repeat);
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

    pub fn report(&mut self, here: Here, object: ObjectId, bug: impl Bug) {
        self.report_repeatable(here, object, bug, None);
    }

    /// `repeat` is the shortcut by which the code may count further occurrences by itself.
    pub fn report_repeatable(
        &mut self,
        here: Here,
        object: ObjectId,
        bug: impl Bug,
        repeat: Option<Repeat>,
    ) {
        self.reporter.report(&mut self.context, &self.memory, here, object, bug, repeat);
        if let Some(observer) = self.observer {
            let who = self.memory.who(here.item);
            observer.bug(&mut self.memory, who);
        }
    }

    pub fn report_undefined(&mut self, here: Here, origin: u32, how: Use) {
        let object = origin::object(origin);
        if !(self.diverged && self.space_of(object) == Space::Local) {
            let repeat = match how {
                Use::Store(_) => Some(Repeat::UndefinedStore),
                Use::Branch | Use::Divisor | Use::Address => Some(Repeat::Fault),
                Use::Printed => None,
            };
            self.report_repeatable(here, object, Undefined(how), repeat);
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
