//! Allocates the epochs of global memory to groups, and maps an epoch back to its group.
//!
//! Epochs grow from launch to launch, so the cells of an earlier launch need no clearing.

use std::ops::Range;

use parking_lot::RwLock;

/// The number of epochs that a group is given each time it has used up its range.
const EXTENSION: u32 = 256;

pub struct Epochs {
    pub first: u32,
    /// The base-2 logarithm of the number of epochs that each group starts with.
    shift: u32,
    extensions_from: u32,
    /// The group that took each extension.
    extensions: RwLock<Vec<u32>>,
}

impl Epochs {
    /// The highest first epoch that leaves a launch enough epoch numbers.
    pub const LATEST_FIRST: u32 = 1 << 30;

    /// `groups` is at most 2^30. `groups_advance` says whether a group may need more than one
    /// epoch.
    pub fn new(first: u32, groups: u32, groups_advance: bool) -> Epochs {
        let shift =
            if groups_advance { groups.leading_zeros().saturating_sub(2).min(5) } else { 0 };
        Epochs {
            first,
            shift,
            extensions_from: first + (groups << shift),
            extensions: RwLock::default(),
        }
    }

    pub fn start(&self, group: u32) -> Range<u32> {
        self.first + (group << self.shift)..self.first + ((group + 1) << self.shift)
    }

    /// Gives a group a further range of epochs. None once the numbers have run out.
    pub fn extend(&self, group: u32) -> Option<Range<u32>> {
        let mut extensions = self.extensions.write();
        let start = self.extensions_from + extensions.len() as u32 * EXTENSION;
        start.checked_add(2 * EXTENSION)?;
        extensions.push(group);
        Some(start..start + EXTENSION)
    }

    #[inline]
    pub fn group(&self, epoch: u32) -> u32 {
        match epoch.checked_sub(self.extensions_from) {
            None => (epoch - self.first) >> self.shift,
            Some(past) => self.extensions.read()[(past / EXTENSION) as usize],
        }
    }

    /// The first epoch of the next launch.
    pub fn end(&self) -> u32 {
        self.extensions_from + self.extensions.read().len() as u32 * EXTENSION
    }
}
