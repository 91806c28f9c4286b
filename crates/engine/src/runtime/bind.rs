//! Gives each of a kernel's objects its memory for one launch.

use std::sync::Arc;

use clscope_ir::Space;
use clscope_passes::Root;

use super::shadows::Watcher;
use crate::abi::{Descriptor, ImageTable};
use crate::findings::Subject;
use crate::kernel::{Binding, Kernel, ObjectId, ObjectPlan, Plan, local_stride};
use crate::memory::Block;
use crate::race::Shadow;
use crate::{Argument, Error, Launch, Region};

pub(super) struct Object {
    pub subject: Subject,
    /// In local memory, its addresses count from those of a group.
    pub descriptor: Descriptor,
    /// Its race cells: the first, and the log of the bytes that each stands for.
    pub watched: Option<(u64, u32)>,
    /// In global memory, where those cells are.
    pub cells: Option<Arc<Shadow>>,
    /// The code finds it through the descriptor.
    _image: Option<Box<ImageTable>>,
}

pub(super) struct Layout {
    pub arguments: Block,
    /// What each group needs.
    pub local_bytes: u64,
    pub local_cells: u64,
}

impl Binding {
    pub(super) fn to(region: Region, start: u64) -> Binding {
        let definedness = region.allocation.definedness();
        Binding { bytes: region.bytes, region: Some(region), start, image: None, definedness }
    }

    fn stray(address: u64) -> Binding {
        Binding { start: address, ..Binding::default() }
    }
}

pub(super) fn bindings(kernel: &Kernel, launch: &Launch) -> Vec<Binding> {
    let bind = |root: Root| match root {
        Root::Argument(index) => match &launch.arguments[index as usize] {
            Argument::Pointer(region, start) => Some(Binding::to(region.clone(), *start)),
            Argument::Image(region, layout) => {
                Some(Binding { image: Some(*layout), ..Binding::to(region.clone(), 0) })
            }
            &Argument::Stray(address) => Some(Binding::stray(address)),
            &Argument::Local(bytes) => Some(Binding { bytes, ..Binding::default() }),
            Argument::Bytes(_) => None,
        },
        Root::Field { index, offset } => {
            let address = launch.arguments[index as usize].field(offset, 8);
            let region = launch.addresses.find(address);
            let start = address - region.as_ref().map_or(0, Region::address);
            Some(region.map_or(Binding::stray(address), |region| Binding::to(region, start)))
        }
        Root::Global(id) => launch.program.region(id).map(|region| Binding::to(region, 0)),
        Root::Null | Root::Variable(_) => None,
    };
    let sized = |bytes: Option<u64>| Binding { bytes: bytes.unwrap_or(0), ..Binding::default() };
    kernel
        .objects
        .all
        .values()
        .map(|object| bind(object.root).unwrap_or(sized(object.bytes)))
        .collect()
}

pub(super) fn objects(
    kernel: &Kernel,
    launch: &Launch,
    plan: &Plan,
    bindings: Vec<Binding>,
    watcher: &Watcher,
) -> Result<(Vec<Object>, Layout), Error> {
    let declared = &kernel.objects;
    let arguments = Block::new(declared.argument_bytes).ok_or(Error::OutOfMemory)?;
    let mut layout = Layout { arguments, local_bytes: declared.local_bytes, local_cells: 0 };
    let mut objects = Vec::with_capacity(bindings.len());
    for ((id, known), binding) in declared.all.iter().zip(bindings) {
        let (bytes, granule) = (binding.bytes, plan.object(id).granule);
        let subject = Subject { root: Some(known.root), space: known.space, binding };
        let mut object = Object::new(id, subject, plan.object(id), watcher)?;
        let descriptor = &mut object.descriptor;
        match (known.space, known.place, known.root) {
            (Space::Private, Some(place), _) => {
                (descriptor.base, descriptor.bits) = (place, place + declared.private_bytes);
                descriptor.in_frame = u64::MAX;
                let limit = if known.death_flag.is_some() { 0 } else { bytes };
                (descriptor.readable, descriptor.writable) = (limit, limit);
            }
            (Space::Local, place, _) => {
                descriptor.base = place.unwrap_or(layout.local_bytes);
                descriptor.bits = descriptor.base + local_stride(bytes);
                layout.local_bytes = layout.local_bytes.max(descriptor.bits + local_stride(bytes));
                (descriptor.readable, descriptor.writable) = (bytes, bytes);
                object.watched = granule.map(|granule| (layout.local_cells, granule.ilog2()));
                layout.local_cells += granule.map_or(0, |granule| bytes.div_ceil(granule.into()));
            }
            (_, Some(place), Root::Argument(index)) => {
                if let Argument::Bytes(given) = &launch.arguments[index as usize] {
                    layout.arguments.write_all(place, &given[..given.len().min(bytes as usize)]);
                }
                (descriptor.base, descriptor.readable) =
                    (layout.arguments.address() + place, bytes);
            }
            _ => {}
        }
        objects.push(object);
    }
    Ok((objects, layout))
}

impl Object {
    /// Complete only for global and constant memory.
    pub fn new(
        id: ObjectId,
        subject: Subject,
        plan: ObjectPlan,
        watcher: &Watcher,
    ) -> Result<Object, Error> {
        let Binding { bytes, start, ref region, ref definedness, .. } = subject.binding;
        let (id, space) = (id.as_u32().into(), subject.space as u64);
        let mut descriptor = Descriptor { bytes, start, id, space, ..Descriptor::default() };
        let (mut watched, mut cells) = (None, None);
        if let Some(region) = region {
            descriptor.base = region.address();
            descriptor.bits = definedness.as_ref().map_or(0, |bits| bits.address() + region.offset);
            descriptor.readable = if region.readable && !region.freed { bytes } else { 0 };
            descriptor.writable = if subject.is_writable() && !region.freed { bytes } else { 0 };
            if let Some(granule) = plan.granule.filter(|_| !region.freed) {
                let (all, shift) =
                    watcher.cells_for(&subject, region, granule.ilog2(), plan.is_compact)?;
                descriptor.cells = all.address(region.offset >> shift);
                descriptor.promoted = all.first_cell();
                (watched, cells) = (Some((region.offset >> shift, shift)), Some(all));
            }
        }
        let image = subject.binding.image.as_ref().map(|layout| Box::new(ImageTable::new(layout)));
        descriptor.image = image.as_deref().map_or(0, |table| std::ptr::from_ref(table) as u64);
        Ok(Object { subject, descriptor, watched, cells, _image: image })
    }
}
