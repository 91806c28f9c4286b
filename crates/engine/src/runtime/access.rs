//! One access with every check made: what the fast paths are short cuts for.
//!
//! One bug sets off no others: a read outside its object gives a defined zero, and such a write
//! is dropped.
#![allow(unsafe_code)]

use clscope_ir::{Access, Space};

use super::group::{Group, Here};
use super::operands::{Pointer, Scalar};
use crate::abi::origin;
use crate::findings::{Attempt, Bug, Use};
use crate::kernel::ObjectId;
use crate::memory::raw;
use crate::race::{AccessKind, Scope};

#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub bytes: u64,
    pub align: u32,
    pub skew: u32,
}

/// Memory that [`Group::locate`] has found fit for an access.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub object: ObjectId,
    pub offset: u64,
    pub space: Space,
    /// The access has been reported, and is only carried out.
    pub reported: bool,
    /// It is checked for races.
    pub watched: bool,
    address: u64,
    /// What is left of the extent.
    pub room: u64,
    writable: bool,
}

impl From<Access> for Extent {
    fn from(access: Access) -> Extent {
        Extent { bytes: access.bytes(), align: access.align, skew: access.skew }
    }
}

impl Extent {
    pub fn new(bytes: u64, align: u32) -> Extent {
        Extent { bytes, align, skew: 0 }
    }
}

pub(super) fn mask(bytes: u64) -> u64 {
    u64::MAX >> (64 - 8 * bytes)
}

fn fits(offset: u64, bytes: u64, size: u64) -> bool {
    offset <= size && bytes <= size - offset
}

impl Place {
    pub fn plus(self, bytes: u64) -> Place {
        let room = self.room.checked_sub(bytes).expect("inside the extent");
        Place { offset: self.offset + bytes, address: self.address + bytes, room, ..self }
    }

    pub fn unwatched(self) -> Place {
        Place { watched: false, ..self }
    }

    pub fn address(self) -> u64 {
        self.address
    }

    pub fn get(self, bytes: u64) -> u64 {
        assert!(bytes <= self.room);
        // SAFETY: `locate` has found the extent inside a live object.
        unsafe { raw::read(self.address, bytes) }
    }

    pub fn set(self, bytes: u64, value: u64) {
        assert!(bytes <= self.room && self.writable);
        // SAFETY: as in `get`, and it has found the memory writable.
        unsafe { raw::write(self.address, bytes, value) }
    }

    pub fn update(self, bytes: u64, change: impl Fn(u64) -> Option<u64>) -> Result<u64, u64> {
        assert!(bytes <= self.room);
        // SAFETY: as in `set`.
        unsafe { raw::update(self.address, bytes, |old| change(old).filter(|_| self.writable)) }
    }
}

impl Group<'_> {
    /// Checks where an access goes. None if it must not be carried out.
    pub(super) fn locate(
        &mut self,
        here: Here,
        pointer: &Pointer,
        extent: Extent,
        kind: AccessKind,
    ) -> Option<Place> {
        let (id, offset, bytes) = (pointer.object, pointer.offset, extent.bytes);
        let attempt = Attempt { kind, offset, bytes };
        let fits = |offset: u64, size: u64| fits(offset, bytes, size);
        let (descriptor, object) = self.object(id);
        let (subject, region) = (&object.subject, object.subject.binding.region.as_ref());
        let fatal = if region.is_some_and(|region| region.freed) {
            Some(Bug::Freed(attempt))
        } else if self.is_dead(here.item, id) {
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

        let address = self.absolute(descriptor, descriptor.base, here.item) + offset;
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
            reported,
            watched: !reported,
            address,
            room: bytes,
            writable,
        };
        if self.observer.is_some() && (writable || !kind.writes()) {
            self.observe_access(here, id, attempt);
        }
        (writable || !kind.writes()).then_some(place)
    }

    /// Whether `locate` would find nothing wrong with an unaligned access to shared memory.
    pub(super) fn may_access(&self, pointer: &Pointer, bytes: u64, kind: AccessKind) -> bool {
        let (descriptor, offset) = (self.object(pointer.object).0, pointer.offset);
        let limit = if kind.writes() { descriptor.writable } else { descriptor.readable };
        let mut windows = pointer.windows.iter();
        pointer.origin == 0
            && fits(offset, bytes, limit)
            && windows.all(|it| fits(offset.wrapping_sub(it.start), bytes, it.bytes))
    }

    fn is_dead(&self, item: u16, id: ObjectId) -> bool {
        let flag = self.run.kernel.objects.all.get(id).and_then(|object| object.death_flag);
        flag.is_some_and(|flag| self.frames.read(self.frame(item) + flag, 1) != 0)
    }

    pub(super) fn read(&mut self, here: Here, place: Place, bytes: u64) -> Scalar {
        let races = self.watch(here, place, bytes, AccessKind::Read, Scope::Device, None);
        let value = place.get(bytes);
        if races || place.reported {
            Scalar::defined(value)
        } else {
            self.with_shadow(here, place, bytes, value)
        }
    }

    pub(super) fn write(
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
        self.watch(here, place, bytes, AccessKind::Write, Scope::Device, Some(scalar.value));
        self.set_shadow(here, place, bytes, scalar);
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

    pub(super) fn report_undefined(&mut self, here: Here, origin: u32, how: Use) {
        let origin = origin::object(origin);
        if !(self.diverged && self.space_of(origin) == Space::Local) {
            self.report(here, origin, Bug::Undefined(how));
        }
    }

    fn shadow_address(&self, here: Here, place: Place) -> Option<u64> {
        let (descriptor, _) = self.object(place.object);
        (descriptor.bits != 0)
            .then(|| self.absolute(descriptor, descriptor.bits, here.item) + place.offset)
    }

    /// Adds to a value that was read here what the shadow says of it.
    pub(super) fn with_shadow(&self, here: Here, place: Place, bytes: u64, value: u64) -> Scalar {
        assert!(bytes <= place.room);
        // SAFETY: an object's shadow is as long as the object.
        let defined =
            self.shadow_address(here, place).map(|shadow| unsafe { raw::read(shadow, bytes) });
        let bits = !defined.unwrap_or(u64::MAX) & mask(bytes);
        let undefined = (0..bytes).filter(|byte| bits >> (8 * byte) & 0xff != 0);
        let origin = |byte| self.origins.get(&(place.address + byte)).copied();
        let origins = undefined.map(|byte| origin(byte).unwrap_or(origin::of(place.object)));
        // Computed bits have the lower number, and matter more.
        Scalar { value, bits, origin: if bits == 0 { 0 } else { origins.min().unwrap_or(0) } }
    }

    pub(super) fn set_shadow(&mut self, here: Here, place: Place, bytes: u64, scalar: Scalar) {
        assert!(bytes <= place.room);
        if scalar.origin != 0 && place.space == Space::Global {
            self.prepare_to_undefine(place);
        } else if scalar.origin != 0
            && (scalar.origin != origin::of(place.object) || !self.origins.is_empty())
        {
            self.origins.extend((0..bytes).map(|byte| (place.address + byte, scalar.origin)));
            self.context.has_origins = 1;
        }
        if let Some(shadow) = self.shadow_address(here, place) {
            // SAFETY: as in `with_shadow`.
            unsafe {
                raw::write(shadow, bytes, if scalar.origin == 0 { u64::MAX } else { !scalar.bits })
            }
        }
    }

    fn needs_care(&self, place: Place) -> bool {
        self.object(place.object).1.watched.is_some() || !self.run.plan.fast_paths
    }

    /// As [`Self::copy_in_bulk`], with a defined value.
    pub(super) fn fill_in_bulk(&mut self, here: Here, to: Place, value: u8) -> bool {
        if self.needs_care(to) {
            return false;
        }
        assert!(to.writable);
        let shadow = self.shadow_address(here, to).map(|bits| (bits, u8::MAX));
        for (address, byte) in shadow.into_iter().chain([(to.address, value)]) {
            // SAFETY: as in `copy_in_bulk`.
            unsafe { (address as *mut u8).write_bytes(byte, to.room as usize) }
        }
        true
    }

    /// Copies at once where there is nothing to check byte by byte, and says whether it did.
    pub(super) fn copy_in_bulk(&mut self, here: Here, to: Place, from: Place) -> bool {
        let [to_cells, from_cells] = [to, from].map(|place| self.untouched_cells(place));
        if self.needs_care(to) && (to_cells.is_none() || to.object == from.object)
            || self.needs_care(from) && from_cells.is_none()
        {
            return false;
        }
        assert!(to.writable && to.room == from.room);
        let bytes = to.room as usize;
        let [to_shadow, from_shadow] = [to, from].map(|place| self.shadow_address(here, place));
        // SAFETY: `locate` has found both extents inside live objects, whose shadows are as long.
        unsafe {
            let bits = from_shadow.map(|bits| std::slice::from_raw_parts(bits as *const u8, bytes));
            if bits.is_some_and(|bits| bits.iter().fold(u8::MAX, |all, byte| all & byte) != u8::MAX)
            {
                return false;
            }
            (to.address as *mut u8).copy_from(from.address as *const u8, bytes);
            to_shadow.into_iter().for_each(|bits| (bits as *mut u8).write_bytes(u8::MAX, bytes));
        }
        self.watch_untouched(here, to_cells, AccessKind::Write);
        self.watch_untouched(here, from_cells, AccessKind::Read);
        true
    }

    /// A wholly defined allocation has no shadow until now.
    fn prepare_to_undefine(&mut self, place: Place) {
        let (descriptor, object) = self.object(place.object);
        let Some(region) = &object.subject.binding.region else { return };
        let shadow = region.allocation.definedness_to_clear(region.offset + place.offset);
        if let Some(shadow) = shadow.filter(|_| descriptor.bits == 0) {
            let bits = shadow.address() + region.offset;
            self.descriptor_mut(place.object).bits = bits;
            self.borrowed_shadows.push(shadow);
        }
    }

    /// A variable comes to life, undefined.
    pub(super) fn begin(&mut self, item: u16, variable: ObjectId) {
        let descriptor = *self.object(variable).0;
        self.frames.fill(self.frame(item) + descriptor.bits, descriptor.bytes, 0);
        let start = self.absolute(&descriptor, descriptor.base, item);
        if (self.origins.capacity() as u64) < descriptor.bytes {
            self.origins.retain(|address, _| !(start..start + descriptor.bytes).contains(address));
        } else {
            (start..start + descriptor.bytes).for_each(|address| _ = self.origins.remove(&address));
        }
    }
}
