//! The slow path: carries out one access with every check. Each inline fast path is a shortcut for
//! it.
//!
//! An out-of-bounds read gives a defined zero and an out-of-bounds write is dropped, so the run can
//! go on and the host is safe. One finding hides another only if it explains that one and no filter
//! can hide it. `poison` and `diverged` hold those rules.

mod definedness;
mod diverged;
mod memory;
mod observer;
mod place;
mod poison;
mod races;
mod reporter;

use std::ops::Range;

use clscope_abi::{Context, Repeat, Scalar, origin};
use clscope_base::{Error, ObjectId};
use clscope_findings::bugs::{DeadVariable, Freed, Misaligned, OutOfBounds, PastArray, Race};
use clscope_findings::bugs::{ReadOnlyWrite, Undefined, Use, WriteOnlyRead};
use clscope_findings::{AttemptedAccess, Bug};
use clscope_ir::{Loc, Space, Value};
use clscope_race::AccessKind;
use clscope_report::Kind;
use rustc_hash::FxHashSet;

use crate::launch::Run;
use crate::operands::{Pointer, Window, fits};
use definedness::Definedness;
use diverged::Diverged;
pub use memory::GroupMemory;
pub use observer::{ObservedAccess, Observer};
pub(crate) use place::{Extent, Place, Position, mask};
use poison::Poison;
use races::RaceDetector;
pub(crate) use races::ScalarAccess;
use reporter::Reporter;

/// The state of one group's checks. The context must be the first field, because generated code is
/// given one address for both.
#[repr(C)]
pub(crate) struct Checker<'a> {
    pub context: Context,
    pub run: &'a Run<'a>,
    pub memory: GroupMemory<'a>,
    pub definedness: Definedness,
    pub races: RaceDetector<'a>,
    pub reporter: Reporter,
    poison: Poison<'a>,
    pub diverged: Diverged,
    /// The objects and source locations that [`Self::explain_early_read`] has handled.
    early_reads: FxHashSet<(ObjectId, Loc)>,
    pub observer: Option<&'a dyn Observer>,
}

impl<'a> Checker<'a> {
    pub fn new(run: &'a Run<'a>, mut context: Context) -> Result<Checker<'a>, Error> {
        let races = RaceDetector::new(run)?;
        Ok(Checker {
            memory: GroupMemory::new(run, races.local_cells.as_ref(), &mut context)?,
            definedness: Definedness::default(),
            reporter: Reporter::default(),
            poison: Poison::new(run),
            diverged: Diverged::default(),
            early_reads: FxHashSet::default(),
            observer: None,
            context,
            run,
            races,
        })
    }

    /// Resets the state for a new group. `finished` holds two ranges of groups known to have
    /// finished.
    pub fn start(&mut self, group: u32, items: usize, finished: [Range<u32>; 2]) {
        self.poison.start(&mut self.context, self.memory.items);
        self.diverged.start();
        self.memory.start(group, items);
        self.definedness.start(&mut self.context);
        self.races.start(group, items, finished);
        self.publish_clock();
    }

    pub fn publish_clock(&mut self) {
        self.races.publish(&mut self.context);
    }

    /// Checks an access's bounds, lifetime, alignment and flags. None if the access must be
    /// dropped.
    pub fn locate(
        &mut self,
        here: Position,
        pointer: &Pointer,
        extent: Extent,
        kind: AccessKind,
    ) -> Option<Place> {
        let (id, attempt) =
            (pointer.object, AttemptedAccess { kind, offset: pointer.offset, bytes: extent.bytes });
        if !self.is_inside_live_object(here, pointer, attempt) {
            return None;
        }
        let (descriptor, object) = self.memory.object(id);
        let (info, region) = (&object.info, object.info.binding.region.as_ref());
        // A GPU carries out a write to a read-only buffer, but memory lent by the host may fault on
        // one.
        let is_ours =
            info.space == Space::Global && region.is_some_and(|it| !it.allocation.is_borrowed());
        let mut place = Place {
            object: id,
            offset: pointer.offset,
            space: info.space,
            memory: self.memory.of(id),
            is_tracked: true,
            address: self.memory.absolute(descriptor, descriptor.base, here.item) + pointer.offset,
            room: extent.bytes,
            writable: info.is_writable() || is_ours,
        };
        let is_read_only = kind.writes() && !info.is_writable();
        let is_write_only = kind != AccessKind::Write && region.is_some_and(|it| !it.readable);
        let excess = place.address.wrapping_sub(extent.skew.into()) & u64::from(extent.align - 1);
        // A race is accidental if a made-up value chose the address, or if the access leaves its
        // array.
        place.is_tracked = !self.is_poisoned(here);
        if let Some(&Window { start, bytes, element }) = pointer.window_left_by(extent.bytes) {
            let bug = PastArray { attempt, start, bytes, element };
            place.is_tracked &= !self.report_misread(here, id, bug, kind);
        }
        if excess != 0 {
            let bug = Misaligned { attempt, align: extent.align, excess };
            self.report_unless_poisoned(here, id, bug, Some(Repeat::CarriedOut));
        }
        if is_read_only {
            self.report_repeatable(here, id, ReadOnlyWrite(attempt), Some(Repeat::CarriedOut));
        }
        if is_write_only {
            self.report_misread(here, id, WriteOnlyRead(attempt), kind);
        }
        (place.writable || !kind.writes()).then_some(())?;
        if let Some(observer) = self.observer {
            let (who, epoch) =
                (self.memory.who(here.item), self.races.clock.timeline.epoch[place.memory]);
            let access = ObservedAccess { who, loc: here.loc, object: id, attempt, epoch };
            observer.access(&mut self.memory, access);
        }
        Some(place)
    }

    /// Reports an address with undefined bits, and returns whether the access may go ahead. It goes
    /// ahead if a filter may hide that finding, since the access could have other bugs.
    pub fn check_address(&mut self, here: Position, origin: u32, reads: bool) -> bool {
        let object = origin::object(origin);
        if origin != 0 && self.run.shows(Kind::Uninitialized, object) {
            self.report_dropped(here, object, Undefined(Use::Address), Some(Repeat::Fault), reads);
            return false;
        } else if origin != 0 {
            self.report_undefined(here, origin, Use::Address);
        }
        true
    }

    /// Whether an access lies inside a live object. If it does not, this reports the bug.
    fn is_inside_live_object(
        &mut self,
        here: Position,
        pointer: &Pointer,
        attempt: AttemptedAccess,
    ) -> bool {
        let (id, reads) = (pointer.object, attempt.kind != AccessKind::Write);
        if !self.check_address(here, pointer.origin, reads) {
            return false;
        }
        let (descriptor, object) = self.memory.object(id);
        if object.info.binding.region.as_ref().is_some_and(|region| region.freed) {
            self.report_dropped(here, id, Freed(attempt), Some(Repeat::OutOfBounds), reads);
        } else if self.memory.is_dead(here.item, id) {
            self.report_dropped(here, id, DeadVariable, None, reads);
        } else if !fits(attempt.offset, attempt.bytes, descriptor.bytes) {
            let repeat = self
                .memory
                .tests_only_bounds(id, attempt.kind.writes())
                .then_some(Repeat::OutOfBounds);
            self.report_dropped(here, id, OutOfBounds(attempt), repeat, reads);
        } else {
            return true;
        }
        false
    }

    /// Whether `locate` would report nothing for an access to shared memory that needs no
    /// alignment.
    pub fn may_access(&self, pointer: &Pointer, bytes: u64, kind: AccessKind) -> bool {
        let descriptor = self.memory.object(pointer.object).0;
        let limit = if kind.writes() { descriptor.writable } else { descriptor.readable };
        pointer.origin == 0
            && fits(pointer.offset, bytes, limit)
            && pointer.window_left_by(bytes).is_none()
    }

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
            self.report_undefined(here, scalar.origin, Use::Store(place.object));
            scalar = Scalar::defined(scalar.value);
        }
        let store = ScalarAccess::plain(bytes, AccessKind::Write);
        let race =
            self.check_race(here, place, ScalarAccess { stored: Some(scalar.value), ..store });
        race.filter(|_| defines)
            .into_iter()
            .for_each(|race| self.explain_early_read(here, place, race));
        self.set_definedness(here, place, bytes, scalar);
    }

    /// Whether storing this scalar in global memory is a bug. Only a plain copy may store undefined
    /// bits.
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

    /// Checks an access for a race and reports it. Returns the race if it was reported as an error.
    pub fn check_race(
        &mut self,
        here: Position,
        place: Place,
        access: ScalarAccess,
    ) -> Option<Race> {
        let conflict = self.races.check(&self.memory, here, place, access)?;
        let race = Race {
            attempt: AttemptedAccess {
                kind: access.kind,
                offset: place.offset,
                bytes: access.bytes,
            },
            other: conflict.by,
            other_kind: conflict.earlier.kind(),
            other_loc: self.run.variant.tables.sites[usize::from(conflict.earlier.site())],
            memory: place.memory,
            order: conflict.order,
            is_benign: conflict.is_benign(access.kind),
            is_equal_store: conflict.is_equal_store,
        };
        if race.other.group == self.memory.group
            && self.diverged.explains_race([here.loc, race.other_loc])
        {
            return None;
        }
        let repeat = (!race.is_benign).then_some(Repeat::Race);
        self.report_repeatable(here, place.object, race, repeat);
        Some(race).filter(|race| !race.is_benign)
    }

    /// Handles a store that initialises bytes and races with an earlier access to them. In another
    /// order that access would have found the bytes defined, so the race explains its undefined
    /// value.
    pub fn explain_early_read(&mut self, here: Position, place: Place, race: Race) {
        let was_undefined = self.with_definedness(here, place, race.attempt.bytes, 0).origin != 0;
        if was_undefined
            && self.early_reads.insert((place.object, race.other_loc))
            && self.run.shows(Kind::DataRace, place.object)
        {
            let there = self.run.kernel.function.insts().filter(|(_, it)| it.loc == race.other_loc);
            for (inst, _) in there.filter(|(_, inst)| !inst.accesses().is_empty()) {
                self.run.log.explain_undefined(place.object, inst);
            }
        }
    }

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

    pub fn report(&mut self, here: Position, object: ObjectId, bug: impl Bug) {
        self.report_repeatable(here, object, bug, None);
    }

    /// Reports a bug. `repeat` is the kind under which generated code may count its repeats inline.
    pub fn report_repeatable(
        &mut self,
        here: Position,
        object: ObjectId,
        bug: impl Bug,
        repeat: Option<Repeat>,
    ) {
        self.log(here, object, bug, repeat, None);
    }

    /// Reports a bug, unless a made-up value may have caused it.
    pub fn report_unless_poisoned(
        &mut self,
        here: Position,
        object: ObjectId,
        bug: impl Bug,
        repeat: Option<Repeat>,
    ) {
        if !self.is_poisoned(here) {
            self.report_repeatable(here, object, bug, repeat);
        }
    }

    /// Reports a bug whose access is dropped. If the access `reads`, its result is a made-up value.
    pub fn report_dropped(
        &mut self,
        here: Position,
        object: ObjectId,
        bug: impl Bug,
        repeat: Option<Repeat>,
        reads: bool,
    ) {
        let is_undefined = bug.kind() == Kind::Uninitialized;
        let is_explained = match is_undefined {
            true => self.diverged.explains_undefined(self.run.kernel, object),
            false => self.is_poisoned(here),
        };
        let poisons = reads && self.run.shows(bug.kind(), object);
        if !is_explained {
            self.log(here, object, bug, repeat, here.point.value.filter(|_| poisons));
        }
        if poisons {
            self.poison.add(&mut self.context, here);
        }
    }

    /// Reports a bug whose access is carried out on bytes that the source did not mean to access.
    /// Returns whether the finding is shown, and so explains the consequences.
    fn report_misread(
        &mut self,
        here: Position,
        object: ObjectId,
        bug: impl Bug,
        kind: AccessKind,
    ) -> bool {
        let explains = self.run.shows(bug.kind(), object);
        if let Some(inst) = here.point.value.filter(|_| explains && kind != AccessKind::Write) {
            self.run.log.explain_undefined(object, inst);
        }
        match bug.kind() {
            Kind::OutOfBounds => {
                self.report_unless_poisoned(here, object, bug, Some(Repeat::CarriedOut))
            }
            _ => self.report_repeatable(here, object, bug, Some(Repeat::CarriedOut)),
        }
        explains
    }

    pub fn report_undefined(&mut self, here: Position, origin: u32, how: Use) {
        let object = origin::object(origin);
        let repeat = match how {
            Use::Store(_) => Some(Repeat::UndefinedStore),
            Use::Branch | Use::Divisor => Some(Repeat::Fault),
            Use::Address | Use::Printed => None,
        };
        if !self.diverged.explains_undefined(self.run.kernel, object) {
            self.report_repeatable(here, object, Undefined(how), repeat);
        }
    }

    /// Logs a bug. `poisoning` is its instruction, if each repeat gives a work-item a made-up
    /// value.
    fn log(
        &mut self,
        here: Position,
        object: ObjectId,
        bug: impl Bug,
        repeat: Option<Repeat>,
        poisoning: Option<Value>,
    ) {
        if let Some(slot) =
            self.reporter.report(&mut self.context, &self.memory, here, object, bug, repeat)
        {
            self.poison.reuse_slot(&mut self.context, (slot, self.memory.items), poisoning);
        }
        if let Some(observer) = self.observer {
            let who = self.memory.who(here.item);
            observer.bug(&mut self.memory, who);
        }
    }

    pub fn flush_counts(&mut self) {
        self.reporter.flush(&mut self.context, &self.run.log);
    }

    /// Whether a made-up value may have decided the operation here.
    pub fn is_poisoned(&mut self, here: Position) -> bool {
        self.poison.decides(&self.context, here)
    }
}

impl Drop for Checker<'_> {
    fn drop(&mut self) {
        self.flush_counts();
    }
}
