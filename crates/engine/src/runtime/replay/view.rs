//! Memory as a held work-item sees it.
//!
//! Private and local memory move from one replay to the next, so a debugger knows them by stable
//! addresses of their own, above any that a process has.
#![allow(unsafe_code)]

use std::ops::Range;

use clscope_builtins::image::ImageLayout;
use clscope_ir::{GlobalId, Space};
use clscope_passes::Root;

use super::journal::{bytes_at, overwrite};
use crate::abi::Descriptor;
use crate::kernel::ObjectId;
use crate::runtime::group::Group;

pub const PRIVATE: u64 = 1 << 48;
pub const LOCAL: u64 = 2 << 48;
pub(crate) const ARGUMENTS: u64 = 3 << 48;

pub struct View<'v, 'a> {
    pub(super) group: &'v mut Group<'a>,
    pub(super) item: u16,
}

/// A buffer, an allocation or a variable.
pub struct Extent {
    pub name: Option<String>,
    pub space: Space,
    pub address: u64,
    pub bytes: u64,
    pub image: Option<ImageLayout>,
}

#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub data: &'a [u8],
    /// Its bits that are defined. None if all are.
    pub defined: Option<&'a [u8]>,
}

impl Contents<'_> {
    pub fn is_defined(&self, span: Range<usize>) -> bool {
        const ALL: &[u8] = &[u8::MAX; 4096];
        self.defined
            .is_none_or(|bits| bits[span].chunks(ALL.len()).all(|it| *it == ALL[..it.len()]))
    }
}

impl Group<'_> {
    pub(super) fn stable_start(&self, descriptor: &Descriptor) -> u64 {
        let (_, object) = self.object(ObjectId::from_u32(descriptor.id as u32));
        match (object.subject.space, &object.subject.binding.region) {
            _ if descriptor.in_frame != 0 => PRIVATE + descriptor.base,
            (Space::Local, _) => LOCAL + descriptor.base - self.local.address(),
            (_, None) if descriptor.base != 0 => {
                ARGUMENTS + descriptor.base - self.run.layout.arguments.address()
            }
            _ => descriptor.base,
        }
    }
}

impl View<'_, '_> {
    /// For each kind of memory that moves: its stable start, its real one and its size.
    fn moving(&self) -> [(u64, u64, u64); 3] {
        let (group, arguments) = (&*self.group, &self.group.run.layout.arguments);
        let frame = group.frames.address() + group.frame(self.item);
        [
            (PRIVATE, frame, group.run.kernel.objects.private_bytes),
            (LOCAL, group.local.address(), group.local.bytes()),
            (ARGUMENTS, arguments.address(), arguments.bytes()),
        ]
    }

    /// The address for a pointer that memory holds.
    pub fn stable(&self, pointer: u64) -> u64 {
        let moved = |(stable, real, bytes): (u64, u64, u64)| {
            pointer.checked_sub(real).filter(|&offset| offset < bytes).map(|offset| stable + offset)
        };
        self.moving().into_iter().find_map(moved).unwrap_or(pointer)
    }

    /// The pointer that memory would hold for an address.
    pub fn real(&self, address: u64) -> u64 {
        let found = self.moving().into_iter().find(|(stable, ..)| stable >> 48 == address >> 48);
        found.map_or(address, |(stable, real, _)| real + (address - stable))
    }

    fn placed(&self) -> impl Iterator<Item = &Descriptor> {
        let found = self.group.found.values().map(|(descriptor, _)| &**descriptor);
        self.group.descriptors.iter().chain(found).filter(|it| it.base != 0 || it.in_frame != 0)
    }

    /// The object that holds a range, and how far into it that starts.
    fn find(&mut self, address: u64, bytes: u64) -> Option<(ObjectId, u64)> {
        let known = |this: &Self| {
            let real = this.real(address);
            this.placed().find_map(|it| {
                let offset = real.wrapping_sub(this.group.absolute(it, it.base, this.item));
                let fits = offset < it.bytes && bytes <= it.bytes - offset;
                fits.then_some((ObjectId::from_u32(it.id as u32), offset))
            })
        };
        let (id, offset) = known(self).or_else(|| {
            self.group.discover(address)?;
            known(self)
        })?;
        let region = &self.group.object(id).1.subject.binding.region;
        region.as_ref().is_none_or(|region| !region.freed).then_some((id, offset))
    }

    /// The real addresses of an offset in an object, and of its shadow if there is one.
    fn addresses(&self, id: ObjectId, offset: u64) -> (u64, Option<u64>) {
        let (descriptor, _) = self.group.object(id);
        let at = |start| self.group.absolute(descriptor, start, self.item) + offset;
        (at(descriptor.base), (descriptor.bits != 0).then(|| at(descriptor.bits)))
    }

    /// Fills `data`, and sets the bits of `defined` that are. None outside any live object.
    pub fn read(&mut self, address: u64, data: &mut [u8], defined: &mut [u8]) -> Option<()> {
        let bytes = data.len() as u64;
        let (id, offset) = self.find(address, bytes)?;
        let (start, shadow) = self.addresses(id, offset);
        // SAFETY: `find` has found the range inside a live object, whose shadow is as long.
        unsafe {
            data.copy_from_slice(bytes_at(start, bytes));
            match shadow {
                Some(shadow) => defined.copy_from_slice(bytes_at(shadow, bytes)),
                None => defined.fill(u8::MAX),
            }
        }
        Some(())
    }

    /// Lends a range as it is now, and as the launch found it if it may have changed.
    pub fn inspect<T>(
        &mut self,
        address: u64,
        bytes: u64,
        look: impl FnOnce(Contents, Option<Contents>) -> T,
    ) -> Option<T> {
        let (id, offset) = self.find(address, bytes)?;
        let (start, shadow) = self.addresses(id, offset);
        // SAFETY: as in `read`, and no work-item runs while one is held.
        let slice = |start| unsafe { bytes_at(start, bytes) };
        let now = Contents { data: slice(start), defined: shadow.map(slice) };
        let journal = self.group.observer?.journal.lock();
        Some(look(now, journal.original(address, bytes)))
    }

    /// None outside any live object, and in one that the kernel may not write.
    pub fn write(&mut self, address: u64, data: &[u8]) -> Option<()> {
        let (id, offset) = self.find(address, data.len() as u64)?;
        let subject = &self.group.object(id).1.subject;
        let is_ours =
            subject.binding.region.as_ref().is_some_and(|it| !it.allocation.is_borrowed());
        (subject.is_writable() || is_ours).then_some(())?;
        self.group.log_write(id, offset, data.len() as u64);
        let (start, shadow) = self.addresses(id, offset);
        // SAFETY: as in `read`, and the memory is ours or was lent for writing.
        unsafe {
            overwrite(start, data);
            shadow.into_iter().for_each(|shadow| overwrite(shadow, &vec![u8::MAX; data.len()]));
        }
        Some(())
    }

    fn describe(&self, id: ObjectId) -> Extent {
        let (descriptor, object) = self.group.object(id);
        Extent {
            name: self.group.run.names().name(&object.subject),
            space: object.subject.space,
            address: self.group.stable_start(descriptor),
            bytes: descriptor.bytes,
            image: object.subject.binding.image,
        }
    }

    pub fn object_at(&mut self, address: u64) -> Option<Extent> {
        self.find(address, 0).map(|(id, _)| self.describe(id))
    }

    pub fn objects(&self) -> Vec<Extent> {
        self.placed().map(|it| self.describe(ObjectId::from_u32(it.id as u32))).collect()
    }

    /// None for one in local memory that this kernel never uses.
    pub fn global(&self, id: GlobalId) -> Option<u64> {
        let run = self.group.run;
        run.launch.program.region(id).map(|region| region.address()).or_else(|| {
            let (id, _) = run.kernel.objects.all.iter().find(|it| it.1.root == Root::Global(id))?;
            Some(self.group.stable_start(self.group.object(id).0))
        })
    }
}
