//! Where a value's undefined bits came from: an `I32` that is 0 if there are none.

use clscope_base::ObjectId;

/// The bits have only been moved since; nothing was computed from them.
pub const MOVED: u32 = 1 << 31;
/// The user is sure to see findings about this object. Where origins meet the highest is kept, so
/// a suppressed one never stands in for one that is shown.
const SHOWN: u32 = 1 << 30;
/// The compiler made the value, and no variable is known.
pub const NAMELESS: u32 = 1;

pub fn of(object: ObjectId, is_shown: bool) -> u32 {
    MOVED | if is_shown { SHOWN } else { 0 } | (object.as_u32() + 1)
}

pub fn object(origin: u32) -> ObjectId {
    ObjectId::from_u32((origin & !(MOVED | SHOWN)).saturating_sub(1))
}
