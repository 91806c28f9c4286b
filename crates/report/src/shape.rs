//! A launch without the contents of its buffers, which is what `verify` proves things about.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramCode {
    /// The SPIR-V modules that are linked to make the program.
    pub objects: Vec<Vec<u8>>,
    pub specializations: Vec<(u32, Vec<u8>)>,
    pub may_be_optimised: bool,
    /// The source texts that the modules were compiled from.
    pub sources: Vec<String>,
}

/// The sizes and arguments of a launch. Unused dimensions have sizes of 1 and an offset of 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LaunchShape {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub arguments: Vec<ArgumentShape>,
}

/// One argument of a launch. `None` stands for any value or size.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ArgumentShape {
    /// An argument passed by value. `pointers` lists the pointers inside it, by byte offset.
    Value {
        bytes: Option<Vec<u8>>,
        pointers: Vec<(u32, BufferShape)>,
    },
    Buffer(BufferShape),
    Local(Option<u64>),
    Null,
    Image(BufferShape, Option<ImageFormat>),
    /// A pointer to no live memory.
    Stray,
}

/// An image's size and format. The channel order and type are the host API's constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImageFormat {
    /// The size along each coordinate, so an array's layers come last. Unused sizes are 1.
    pub size: [u64; 3],
    pub channel_order: u32,
    pub channel_type: u32,
    pub texel_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BufferShape {
    /// Identifies the underlying memory. Buffers that overlap have the same number, and `start` is
    /// each one's offset in that memory.
    pub memory: u32,
    pub start: u64,
    pub bytes: Option<u64>,
    /// How far into the buffer the pointer points.
    pub offset: u64,
}

impl ArgumentShape {
    /// The buffers that the argument points to. An image has none.
    pub fn buffers(&self) -> Vec<BufferShape> {
        match self {
            ArgumentShape::Buffer(buffer) => vec![*buffer],
            ArgumentShape::Value { pointers, .. } => pointers.iter().map(|it| it.1).collect(),
            _ => Vec::new(),
        }
    }
}

impl LaunchShape {
    pub fn group_counts(&self) -> [u64; 3] {
        std::array::from_fn(|axis| self.global[axis].div_ceil(self.local[axis]))
    }

    pub fn group_items(&self) -> u64 {
        self.local.into_iter().fold(1, u64::saturating_mul)
    }

    pub fn items(&self) -> u64 {
        self.global.into_iter().fold(1, u64::saturating_mul)
    }
}
