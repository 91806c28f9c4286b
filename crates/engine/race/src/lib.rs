//! Data races.
//!
//! The rule: two accesses to one byte by different work-items, one a write, that the OpenCL memory
//! model leaves unordered. The promise: a race is found whichever access ran first, and accesses
//! that are ordered are never reported.
//!
//! Each granule of shared memory remembers earlier accesses as [`Record`]s. A record is stamped
//! with an *epoch*, a number that belongs to one group and grows at its barriers and releases.

mod cells;
mod clock;
pub mod compact;
mod epochs;
mod history;
mod knowledge;
mod overflow;
mod record;
mod release;
mod shadow;

use std::ops::{Index, IndexMut};

pub use cells::Cells;
pub use clock::{Clock, Order};
use clscope_ir::sync::semantics;
pub use compact::CompactFormat;
pub use epochs::Epochs;
pub use history::{Conflict, Pruning, Visit};
pub use overflow::Overflow;
pub use record::{AccessKind, Record, Scope};
pub use release::{AtomicStep, Releases};
pub use shadow::{Ledger, Shadow, ShadowPool};

/// The two memories that work-items share. Barriers and fences order each apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Global,
    Local,
}

#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct PerMemory<T>([T; 2]);

impl Memory {
    pub const BOTH: [Memory; 2] = [Memory::Global, Memory::Local];

    pub fn is_fenced_by(self, semantics: u32) -> bool {
        match self {
            Memory::Global => semantics & (semantics::GLOBAL | semantics::IMAGE) != 0,
            Memory::Local => semantics & semantics::LOCAL != 0,
        }
    }
}

impl<T> PerMemory<T> {
    pub fn from_fn(make: impl FnMut(Memory) -> T) -> PerMemory<T> {
        PerMemory(Memory::BOTH.map(make))
    }
}

impl<T> Index<Memory> for PerMemory<T> {
    type Output = T;
    fn index(&self, memory: Memory) -> &T {
        &self.0[memory as usize]
    }
}

impl<T> IndexMut<Memory> for PerMemory<T> {
    fn index_mut(&mut self, memory: Memory) -> &mut T {
        &mut self.0[memory as usize]
    }
}
