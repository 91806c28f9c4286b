//! Finds the object behind an address that a kernel has loaded or computed.

use std::sync::Arc;

use clscope_ir::{Language, Space};
use clscope_passes::Root;
use rustc_hash::FxHashMap;

use super::Run;
use super::bind::Object;
use super::group::Group;
use crate::abi::{Descriptor, LOOKUP_CACHES};
use crate::findings::Subject;
use crate::kernel::{Binding, ObjectId, ObjectPlan};

/// The objects that pointers have led to in a launch.
#[derive(Default)]
pub(super) struct Found {
    /// Numbered on from the kernel's own.
    pub objects: Vec<Arc<Object>>,
    by_address: FxHashMap<u64, usize>,
}

impl Group<'_> {
    pub(super) fn look_up(&mut self, item: u16, address: u64, cache: usize) {
        let address = self.in_own_frame(item, address);
        let stray = self.strays.get(&address).copied();
        let id = stray.or_else(|| self.known_at(item, address)).or_else(|| self.discover(address));
        let id = id.unwrap_or(ObjectId::NULL);
        let descriptor = *self.object(id).0;
        let offset = address.wrapping_sub(self.absolute(&descriptor, descriptor.base, item));
        let descriptor = std::ptr::from_mut(self.descriptor_mut(id)) as u64;
        self.context.scratch[..2].copy_from_slice(&[descriptor, offset]);
        if self.strays.is_empty() {
            self.context.lookups[cache] = descriptor;
        }
    }

    /// DPC++ hands the leader's private addresses to the rest of a hierarchical kernel's group. As on
    /// a GPU, each work-item finds its own variable there.
    fn in_own_frame(&self, item: u16, address: u64) -> u64 {
        let offset = address.wrapping_sub(self.frames.address());
        let is_leaders = offset < self.run.variant.tables.frame_bytes;
        let is_sycl = self.run.kernel.module.language == Language::Sycl;
        if is_sycl && is_leaders { address + self.frame(item) } else { address }
    }

    /// The address may lie in another object, so the caches can't be trusted from now on.
    pub(super) fn note_stray(&mut self, address: u64, object: ObjectId) {
        if object != ObjectId::NULL {
            self.strays.insert(address, object);
            self.context.lookups = [self.context.objects; LOOKUP_CACHES];
        }
    }

    pub(super) fn descriptor_mut(&mut self, id: ObjectId) -> &mut Descriptor {
        match self.descriptors.get_mut(id.as_u32() as usize) {
            Some(descriptor) => descriptor,
            None => &mut self.found.get_mut(&id).expect("ids come from descriptors").0,
        }
    }

    /// Where objects overlap or touch, the largest that holds the address is the safest guess.
    fn known_at(&self, item: u16, address: u64) -> Option<ObjectId> {
        let nearest = self.found_at.range(..=address).next_back().map(|(_, &id)| self.object(id).0);
        let all = self.descriptors.iter().chain(nearest);
        let placed = all.filter(|it| it.base != 0 || it.in_frame != 0);
        let offsets = placed.map(|it| (it, address.wrapping_sub(self.absolute(it, it.base, item))));
        let best = offsets
            .filter(|(it, offset)| *offset <= it.bytes)
            .max_by_key(|(it, offset)| (*offset < it.bytes, it.bytes));
        best.map(|(descriptor, _)| ObjectId::from_u32(descriptor.id as u32))
    }

    pub(super) fn discover(&mut self, address: u64) -> Option<ObjectId> {
        let object = self.run.discover(address)?;
        let id = ObjectId::from_u32(object.descriptor.id as u32);
        self.found_at.insert(object.descriptor.base, id);
        self.found.entry(id).or_insert((Box::new(object.descriptor), object));
        Some(id)
    }
}

impl Run<'_> {
    fn discover(&self, address: u64) -> Option<Arc<Object>> {
        let program = self.launch.program;
        let (region, root, space) = match program.global_at(address) {
            Some(id) => {
                (program.region(id)?, Some(Root::Global(id)), program.module().globals[id].space)
            }
            None => (self.launch.addresses.find(address)?, None, Space::Global),
        };
        let (Found { objects: found, by_address }, base) =
            (&mut *self.found.lock(), region.address());
        if let Some(&known) = by_address.get(&base) {
            return Some(found[known].clone());
        }
        let id = ObjectId::from_u32((self.objects.len() + found.len()) as u32);
        let granule = self.plan.found_granule.filter(|_| space == Space::Global);
        let subject = Subject { root, space, binding: Binding::to(region, 0) };
        let object =
            Object::new(id, subject, ObjectPlan { granule, ..Default::default() }, &self.watcher)
                .map_err(|error| self.fail(error))
                .ok()?;
        by_address.insert(base, found.len());
        found.push(Arc::new(object));
        found.last().cloned()
    }
}
