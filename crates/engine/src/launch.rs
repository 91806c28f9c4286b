//! What the caller says about one launch of a kernel.

use std::sync::Arc;

use clscope_builtins::image::ImageLayout;
use clscope_report::Site;

use crate::{Allocation, Program};

pub struct Launch<'a> {
    pub program: &'a Program,
    /// An index into the module's kernels.
    pub kernel: usize,
    pub range: NdRange,
    /// One for each parameter, of its kind and size.
    pub arguments: &'a [Argument],
    pub addresses: &'a dyn AddressSpace,
    /// Record which bytes it touches, which is slower.
    pub wants_footprints: bool,
}

/// Unused dimensions have sizes of 1 and an offset of 0. No size is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// It need not divide `global`. A group has at most [`NdRange::MAX_GROUP_SIZE`] work-items.
    pub local: [u64; 3],
}

#[derive(Clone)]
pub enum Argument {
    /// A by-value argument, or the four bytes of a sampler.
    Bytes(Vec<u8>),
    /// A pointer this many bytes into a region.
    Pointer(Region, u64),
    /// Null, or an address that is in no region.
    Stray(u64),
    /// This many bytes of local memory.
    Local(u64),
    Image(Region, ImageLayout),
}

/// The part of an allocation that a pointer may reach, and how.
#[derive(Clone)]
pub struct Region {
    pub allocation: Arc<Allocation>,
    pub offset: u64,
    pub bytes: u64,
    pub readable: bool,
    pub writable: bool,
    /// Any access is a use after free; the memory itself is not touched.
    pub freed: bool,
    /// What reports call it, such as "sub-buffer" or "device allocation".
    pub noun: &'static str,
    pub history: Option<Arc<dyn History>>,
}

/// Where the host made and freed a region. It is asked only for a report.
pub trait History: Send + Sync {
    fn sites(&self) -> Vec<Site>;
}

/// Finds the memory behind a pointer that a kernel loads, or is given inside a struct.
pub trait AddressSpace: Sync {
    /// The shared allocation, live or freed, that holds this address or ends at it.
    fn find(&self, address: u64) -> Option<Region>;
}

impl NdRange {
    pub const MAX_GROUP_SIZE: u64 = 4000;
    pub const MAX_GROUPS: u64 = 1 << 31;

    pub fn group_counts(&self) -> [u64; 3] {
        std::array::from_fn(|axis| self.global[axis].div_ceil(self.local[axis]))
    }
}
