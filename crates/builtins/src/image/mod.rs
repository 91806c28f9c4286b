//! Image formats, addressing and filtering.

use clscope_ir::ImageShape;

/// Unused sizes are 1. An array's layers lie `slice_pitch` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLayout {
    pub shape: ImageShape,
    /// The `CL_*` number of the host API, as is `channel_type`.
    pub channel_order: u32,
    pub channel_type: u32,
    pub width: u64,
    pub height: u64,
    pub depth: u64,
    pub layers: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}
