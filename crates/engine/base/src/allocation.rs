//! One piece of global memory: a buffer, an image, or an SVM or USM allocation.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::block::Block;

pub struct Allocation {
    address: u64,
    bytes: u64,
    /// None where the host program owns the memory.
    storage: Option<Block>,
    /// The host can write the memory without clscope knowing, so every byte counts as defined.
    host_visible: bool,
    /// The definedness shadow, which is dropped once every byte is defined.
    shadow: Mutex<Option<Shadow>>,
}

struct Shadow {
    /// A bit for each bit of the allocation. Set means defined, so that the shadow pages of
    /// unwritten memory take no room.
    bits: Arc<Block>,
    /// Every byte before this offset is defined.
    defined_up_to: u64,
}

impl Shadow {
    fn new(bytes: u64) -> Option<Shadow> {
        Some(Shadow { bits: Arc::new(Block::new(bytes)?), defined_up_to: 0 })
    }
}

impl Allocation {
    /// Allocates undefined memory, aligned for every OpenCL type. None if the system has too
    /// little.
    pub fn new(bytes: u64) -> Option<Arc<Allocation>> {
        Self::owned(bytes, Some(Shadow::new(bytes)?))
    }

    /// Memory that the host can write directly at any time, which counts as defined.
    pub fn host_visible(bytes: u64) -> Option<Arc<Allocation>> {
        Self::owned(bytes, None)
    }

    /// Memory for unchecked kernels, which native tools see as a block of the C heap.
    pub fn plain(bytes: u64) -> Option<Arc<Allocation>> {
        let (storage, shadow) = (Block::plain(bytes)?, Mutex::new(None));
        let (address, storage) = (storage.address(), Some(storage));
        Some(Arc::new(Allocation { address, bytes, storage, host_visible: true, shadow }))
    }

    fn owned(bytes: u64, shadow: Option<Shadow>) -> Option<Arc<Allocation>> {
        let storage = Block::new(bytes)?;
        Some(Arc::new(Allocation {
            address: storage.address(),
            bytes,
            storage: Some(storage),
            host_visible: shadow.is_none(),
            shadow: Mutex::new(shadow),
        }))
    }

    /// Memory of the host program, which counts as defined.
    ///
    /// # Safety
    /// The range must be valid during each launch that is given this allocation.
    #[allow(unsafe_code)]
    pub unsafe fn borrowed(address: u64, bytes: u64) -> Arc<Allocation> {
        let shadow = Mutex::new(None);
        Arc::new(Allocation { address, bytes, storage: None, host_visible: true, shadow })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Marks bytes as defined, because the host has written them or can write them directly.
    pub fn define(&self, range: Range<u64>) {
        let mut shadow = self.shadow.lock();
        match &*shadow {
            Some(known) if range.start <= known.defined_up_to && range.end >= self.bytes => {
                *shadow = None;
            }
            Some(known) => known.bits.fill(range.start, range.end - range.start, u8::MAX),
            None => {}
        }
    }

    /// Records a copy into this allocation, which gives each bit the definedness of its source.
    pub fn define_like(&self, offset: u64, from: &Allocation, from_offset: u64, bytes: u64) {
        let Some(source) = from.definedness() else { return self.define(offset..offset + bytes) };
        if let Some(bits) = self.definedness_to_clear(offset) {
            bits.copy_from(offset, &source, from_offset, bytes);
        }
    }

    pub fn storage(&self) -> Option<&Block> {
        self.storage.as_ref()
    }

    pub fn is_borrowed(&self) -> bool {
        self.storage.is_none()
    }

    /// The definedness shadow. None if every byte is defined.
    pub fn definedness(&self) -> Option<Arc<Block>> {
        let mut shadow = self.shadow.lock();
        let known = shadow.as_mut()?;
        known.defined_up_to = known.bits.skip(known.defined_up_to..self.bytes, u8::MAX);
        if known.defined_up_to == self.bytes {
            *shadow = None;
        }
        shadow.as_ref().map(|known| known.bits.clone())
    }

    /// The definedness shadow, for a caller that may make bits undefined from `offset` on. None for
    /// host-visible memory, which always counts as defined.
    pub fn definedness_to_clear(&self, offset: u64) -> Option<Arc<Block>> {
        let mut shadow = self.shadow.lock();
        if shadow.is_none() && !self.host_visible {
            *shadow = Shadow::new(self.bytes).inspect(|new| new.bits.fill(0, self.bytes, u8::MAX));
        }
        let known = shadow.as_mut()?;
        known.defined_up_to = known.defined_up_to.min(offset);
        Some(known.bits.clone())
    }
}
