//! A value with its definedness, as requests pass it.

use crate::origin;

#[derive(Clone, Copy, Default)]
pub struct Scalar {
    pub value: u64,
    /// A set bit marks an undefined bit of `value`.
    pub bits: u64,
    pub origin: u32,
}

impl Scalar {
    pub fn defined(value: u64) -> Scalar {
        Scalar { value, bits: 0, origin: 0 }
    }

    /// A value computed from the operands `from`. It is wholly undefined if any operand is.
    pub fn computed(value: u64, from: &[Scalar]) -> Scalar {
        let origin = from.iter().map(|it| it.origin & !origin::MOVED).max().unwrap_or(0);
        Scalar { value, bits: if origin == 0 { 0 } else { u64::MAX }, origin }
    }

    pub fn words(self) -> [u64; 3] {
        [self.value, self.bits, self.origin.into()]
    }
}
