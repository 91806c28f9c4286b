//! How far a work-item has got, in terms that order the lanes of a sub-group.
//!
//! The checked engine stops lanes once in each iteration of a loop to keep them together. Here a
//! position counts the iterations instead, so a loop with no contended access runs without a pause.
#![allow(unsafe_code)]

/// One level of a position: an operation, a call or a loop. Generated code keeps these in its
/// frames.
#[repr(C)]
pub(crate) struct Level {
    /// The loop or call around this one. Null at the kernel's entry.
    pub outer: *const Level,
    pub word: u64,
}

/// A level's word starts with the rank of a block, in the order in which lanes reconverge. For a
/// loop, that is its header.
const RANK_SHIFT: u32 = 40;
const IS_LOOP: u64 = 1 << (RANK_SHIFT - 1);

impl Level {
    pub const LAST_RANK: u32 = (u64::MAX >> RANK_SHIFT) as u32;

    /// The word of an operation, which is the `index`th in its block.
    pub fn operation(rank: u32, index: u32) -> u64 {
        u64::from(rank) << RANK_SHIFT | u64::from(index)
    }

    /// The word of a loop that has just been entered. Each iteration adds one.
    pub fn entered_loop(rank: u32) -> u64 {
        u64::from(rank) << RANK_SHIFT | IS_LOOP
    }
}

/// The words of the levels, outermost first. In lock step, the lanes at the least position run
/// first. Code that was not compiled for lock step has only the empty position.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(Vec<u64>);

impl Position {
    /// # Safety
    /// `level` must be null, or the innermost level of a suspended work-item.
    pub unsafe fn read(&mut self, mut level: *const Level) {
        self.0.clear();
        // SAFETY: each level is in a frame that has not returned.
        while let Some(&Level { outer, word }) = unsafe { level.as_ref() } {
            self.0.push(word);
            level = outer;
        }
        self.0.reverse();
    }

    pub fn copy_from(&mut self, other: &Position) {
        self.0.clone_from(&other.0);
    }

    /// The depth of the innermost loop that has had this many iterations.
    pub fn loop_past(&self, iterations: u64) -> Option<usize> {
        self.0.iter().rposition(|word| word & IS_LOOP != 0 && word % IS_LOOP >= iterations)
    }

    /// Whether this is in any iteration of the loop that `other` has at `depth`.
    pub fn shares_loop(&self, other: &Position, depth: usize) -> bool {
        let is_same = |word: &u64| word / IS_LOOP == other.0[depth] / IS_LOOP;
        self.0.get(depth).is_some_and(is_same) && self.0[..depth] == other.0[..depth]
    }
}
