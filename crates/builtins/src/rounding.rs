//! Rounding modes.

pub use spirv::FPRoundingMode as Rounding;

/// The mode with this number, for native functions, which get their operands as integers.
#[inline(always)]
pub fn rounding_from(mode: u32) -> Rounding {
    [Rounding::RTE, Rounding::RTZ, Rounding::RTP, Rounding::RTN][mode as usize % 4]
}
