//! What the code may take for granted of one object.

use clscope_analysis::Kernel;
use clscope_base::{Binding, Block, ObjectId, Settings};
use clscope_builtins::image::PlainFormat;
use clscope_ir::Space;

const CACHED_BYTES: u64 = 2 << 20;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ObjectPlan {
    /// Some of it may be undefined when the launch starts.
    pub undefined: bool,
    /// The first object that is bound to the same allocation, if there are several.
    pub first_alias: Option<ObjectId>,
    /// It has a race cell for each this many bytes.
    pub granule: Option<u8>,
    /// Compact records stand in for most of those cells.
    pub is_compact: bool,
    /// The pointer doesn't start at the object's start.
    pub interior: bool,
    /// Its base has at least this alignment.
    pub align: u32,
    /// Its flags forbid reads, or writes.
    pub write_only: bool,
    pub read_only: bool,
    /// A write against its flags is dropped, since the memory is the program's own.
    pub drops_writes: bool,
    /// It is gathered from, and too large for the nearer caches.
    pub prefetches: bool,
    /// For an image that has fast paths.
    pub image: Option<PlainFormat>,
}

impl ObjectPlan {
    /// As yet with no race shadow.
    pub(crate) fn new(
        kernel: &Kernel,
        id: ObjectId,
        bindings: &[Binding],
        settings: &Settings,
    ) -> Self {
        let (object, is_optimised) = (&kernel.objects.all[id], !settings.unoptimised);
        let binding = &bindings[id.index()];
        let candidates = kernel.objects.all.keys().take_while(|_| binding.region.is_some());
        let mut aliases =
            candidates.filter(|other| bindings[other.index()].shares_memory_with(binding));
        ObjectPlan {
            first_alias: aliases.next().filter(|_| aliases.next().is_some()),
            undefined: matches!(object.space, Space::Private | Space::Local)
                || binding.definedness.is_some(),
            granule: None,
            is_compact: false,
            interior: binding.start != 0,
            align: if object.space == Space::Local { Block::ALIGN as u32 } else { object.align },
            write_only: binding.is_live(|region| !region.readable),
            read_only: binding.is_live(|region| !region.writable),
            drops_writes: binding.is_live(|region| {
                !region.writable
                    && (object.space != Space::Global || region.allocation.is_borrowed())
            }),
            prefetches: is_optimised
                && (settings.eager || binding.bytes > CACHED_BYTES)
                && kernel.gathers.values().any(|gather| gather.target == id),
            image: binding.image.filter(|_| is_optimised).and_then(|it| it.plain_format()),
        }
    }

    /// For each granule.
    pub fn cell_bytes(self) -> u64 {
        if self.is_compact { 4 } else { 8 }
    }
}
