//! A work-item of a launch, and its ids.

use super::{LOCAL, PRIVATE};
use crate::NdRange;
use crate::launch::{WorkItem, coordinates};

/// A work-item, by the linear ids of its group and of itself in that group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Who {
    pub group: u32,
    pub item: u16,
}

impl Who {
    /// It stands for the whole group, which is making an asynchronous copy.
    pub fn is_copier(self) -> bool {
        self.item == WorkItem::COPIER
    }

    /// Whether an address is the same memory to both.
    pub fn shares(self, address: u64, other: Who) -> bool {
        address < PRIVATE || self.group == other.group && (address >= LOCAL || self == other)
    }

    /// The work-item with this global id, if the launch has one.
    pub fn at(range: &NdRange, global: [u64; 3]) -> Option<Who> {
        let ids: [u64; 3] =
            std::array::from_fn(|axis| global[axis].wrapping_sub(range.offset[axis]));
        (0..3).all(|axis| ids[axis] < range.global[axis]).then_some(())?;
        let linear =
            |[x, y, z]: [u64; 3], [width, height, _]: [u64; 3]| x + width * (y + height * z);
        let group = std::array::from_fn(|axis| ids[axis] / range.local[axis]);
        let local = std::array::from_fn(|axis| ids[axis] % range.local[axis]);
        let item = linear(local, range.group_size(group)) as u16;
        Some(Who { group: linear(group, range.group_counts()) as u32, item })
    }

    pub fn group_id(self, range: &NdRange) -> [u64; 3] {
        coordinates(self.group.into(), range.group_counts())
    }

    pub fn local_size(self, range: &NdRange) -> [u64; 3] {
        range.group_size(self.group_id(range))
    }

    pub fn local_id(self, range: &NdRange) -> [u64; 3] {
        coordinates(self.item.into(), self.local_size(range))
    }

    pub fn global_id(self, range: &NdRange) -> [u64; 3] {
        range.global_id(WorkItem { group: self.group, item: self.item })
    }
}
