//! The memory that one launch binds to one of the kernel's objects.

use std::sync::Arc;

use clscope_builtins::image::ImageLayout;

use crate::block::Block;
use crate::launch::Region;

#[derive(Clone, Default)]
pub struct Binding {
    /// The global or constant memory. None for other address spaces, and for a null or stray
    /// pointer.
    pub region: Option<Region>,
    /// The pointer's byte offset into the object. For a stray pointer, which points into no region,
    /// this is the address.
    pub start: u64,
    pub bytes: u64,
    pub image: Option<ImageLayout>,
    /// The allocation's definedness shadow. None if every byte is defined.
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

    /// The pointer's byte offset from the start of the allocation.
    pub fn position(&self) -> u64 {
        self.region.as_ref().map_or(0, |region| region.offset).wrapping_add(self.start)
    }

    /// Whether there is a region that has not been freed and that passes `test`.
    pub fn is_live(&self, test: impl Fn(&Region) -> bool) -> bool {
        self.region.as_ref().is_some_and(|region| !region.freed && test(region))
    }

    pub fn may_be_tainted(&self) -> bool {
        self.definedness.is_some() && self.is_live(|region| region.allocation.is_tainted())
    }

    pub fn shares_memory_with(&self, other: &Binding) -> bool {
        let both = self.region.as_ref().zip(other.region.as_ref());
        both.is_some_and(|(a, b)| Arc::ptr_eq(&a.allocation, &b.allocation))
    }
}
