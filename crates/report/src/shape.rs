//! A launch without the contents of its buffers, which is what `verify` proves things about.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramCode {
    /// SPIR-V, to be linked.
    pub objects: Vec<Vec<u8>>,
    pub specializations: Vec<(u32, Vec<u8>)>,
    pub may_be_optimised: bool,
    /// The texts that it was compiled from.
    pub sources: Vec<String>,
}

/// Unused dimensions have sizes of 1 and an offset of 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LaunchShape {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub arguments: Vec<ArgumentShape>,
}

/// A `None` stands for any value or size.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ArgumentShape {
    /// `pointers` holds those among the bytes, by offset.
    Value {
        bytes: Option<Vec<u8>>,
        pointers: Vec<(u32, BufferShape)>,
    },
    Buffer(BufferShape),
    Local(Option<u64>),
    Null,
    /// An image, or a pointer to no live memory.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BufferShape {
    /// Buffers that overlap have the same number, and `start` says where each lies.
    pub memory: u32,
    pub start: u64,
    pub bytes: Option<u64>,
    /// How far into the buffer the pointer points.
    pub offset: u64,
}

impl LaunchShape {
    pub fn group_counts(&self) -> [u64; 3] {
        std::array::from_fn(|axis| self.global[axis].div_ceil(self.local[axis]))
    }

    pub fn items(&self) -> u64 {
        self.global.into_iter().fold(1, u64::saturating_mul)
    }
}
