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

/// A work-item, by the linear ids of its group and of itself in that group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct WorkItem {
    pub group: u32,
    pub item: u16,
}

impl WorkItem {
    /// Stands for the whole group when it makes an asynchronous copy.
    pub const COPIER: u16 = 4095;
}

impl Argument {
    /// A scalar among the bytes of a by-value argument.
    pub(crate) fn field(&self, offset: u32, bytes: u64) -> u64 {
        let Argument::Bytes(all) = self else { return 0 };
        let field = all.iter().skip(offset as usize).take(bytes as usize);
        field.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }
}

impl Region {
    pub(crate) fn address(&self) -> u64 {
        self.allocation.address() + self.offset
    }
}

/// The coordinates of a linear index, the first running fastest.
pub(crate) fn coordinates(linear: u64, [x, y, _]: [u64; 3]) -> [u64; 3] {
    if linear < x { [linear, 0, 0] } else { [linear % x, linear / x % y, linear / x / y] }
}

impl NdRange {
    pub const MAX_GROUP_SIZE: u64 = 4000;
    pub const MAX_GROUPS: u64 = 1 << 30;

    pub fn group_counts(&self) -> [u64; 3] {
        std::array::from_fn(|axis| self.global[axis].div_ceil(self.local[axis]))
    }

    pub(crate) fn groups(&self) -> u64 {
        self.group_counts().into_iter().fold(1, u64::saturating_mul)
    }

    /// In a whole group.
    pub(crate) fn group_items(&self) -> u64 {
        self.local.into_iter().fold(1, u64::saturating_mul)
    }

    pub(crate) fn items(&self) -> u64 {
        self.global.into_iter().fold(1, u64::saturating_mul)
    }

    pub(crate) fn is_uniform(&self) -> bool {
        (0..3).all(|axis| self.global[axis].is_multiple_of(self.local[axis]))
    }

    /// The size of one group, which at the far edges may be less than `local`.
    pub(crate) fn group_size(&self, group: [u64; 3]) -> [u64; 3] {
        let left = |axis: usize| self.global[axis] - group[axis] * self.local[axis];
        std::array::from_fn(|axis| left(axis).min(self.local[axis]))
    }

    pub(crate) fn global_id(&self, who: WorkItem) -> [u64; 3] {
        let group = coordinates(who.group.into(), self.group_counts());
        let local = coordinates(who.item.into(), self.group_size(group));
        let start = |axis: usize| self.offset[axis].wrapping_add(group[axis] * self.local[axis]);
        std::array::from_fn(|axis| start(axis).wrapping_add(local[axis]))
    }
}
