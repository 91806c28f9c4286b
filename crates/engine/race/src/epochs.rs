//! Hands out the epochs of global memory, and says whose an epoch is.
//!
//! Epochs grow from launch to launch, so the cells of an earlier launch need no clearing.

use std::ops::Range;

use parking_lot::RwLock;

/// What a group takes at a time once it has used its first epochs.
const EXTENSION: u32 = 256;

pub struct Epochs {
    pub first: u32,
    /// Each group starts with 2 to this power.
    shift: u32,
    extensions_from: u32,
    /// The group that took each extension.
    extensions: RwLock<Vec<u32>>,
}

impl Epochs {
    /// A launch that starts no later than this has room.
    pub const LATEST_FIRST: u32 = 1 << 30;

    /// There are at most 2 to the 30 groups.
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

    /// None once the numbers have run out.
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
