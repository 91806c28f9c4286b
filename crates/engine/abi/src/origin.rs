//! Where a value's undefined bits came from: an `I32` that is 0 if there are none.

use clscope_base::ObjectId;

/// The bits have only been moved since; nothing was computed from them.
pub const MOVED: u32 = 1 << 31;
/// The compiler made the value, and no variable is known.
pub const NAMELESS: u32 = 1;

pub fn of(object: ObjectId) -> u32 {
    MOVED | (object.as_u32() + 1)
}

pub fn object(origin: u32) -> ObjectId {
    ObjectId::from_u32((origin & !MOVED).saturating_sub(1))
}
