//! What one launch gives for one of the kernel's objects.

use std::sync::Arc;

use clscope_builtins::image::ImageLayout;

use crate::block::Block;
use crate::launch::Region;

#[derive(Clone, Default)]
pub struct Binding {
    /// Global or constant memory, unless the pointer is null or stray.
    pub region: Option<Region>,
    /// How far into the object the pointer starts; for a stray pointer, its address.
    pub start: u64,
    pub bytes: u64,
    pub image: Option<ImageLayout>,
    /// The allocation's shadow, unless all of it is defined.
    pub definedness: Option<Arc<Block>>,
}

impl Binding {
    pub fn to(region: Region, start: u64) -> Binding {
        let definedness = region.allocation.definedness();
        Binding { bytes: region.bytes, region: Some(region), start, image: None, definedness }
    }

    pub fn stray(address: u64) -> Binding {
        Binding { start: address, ..Binding::default() }
    }

    /// Where the pointer starts, in its allocation.
    pub fn position(&self) -> u64 {
        self.region.as_ref().map_or(0, |region| region.offset).wrapping_add(self.start)
    }

    pub fn is_live(&self, test: impl Fn(&Region) -> bool) -> bool {
        self.region.as_ref().is_some_and(|region| !region.freed && test(region))
    }

    pub fn shares_memory_with(&self, other: &Binding) -> bool {
        let both = self.region.as_ref().zip(other.region.as_ref());
        both.is_some_and(|(a, b)| Arc::ptr_eq(&a.allocation, &b.allocation))
    }
}
