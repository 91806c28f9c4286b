//! The *origin* of a value names the object that its undefined bits came from. An origin is an
//! `I32`, which is 0 if the value is wholly defined.

use clscope_base::ObjectId;

/// Flag: the undefined bits have only been moved, and nothing has been computed from them.
pub const MOVED: u32 = 1 << 31;
/// Flag: no filter hides findings about this object. An operation on two undefined values keeps the
/// higher origin, so a suppressed object never masks one that is shown.
const SHOWN: u32 = 1 << 30;
/// The origin of an undefined value that the compiler made and that belongs to no known variable.
pub const NAMELESS: u32 = 1;

pub fn of(object: ObjectId, is_shown: bool) -> u32 {
    MOVED | if is_shown { SHOWN } else { 0 } | (object.as_u32() + 1)
}

pub fn object(origin: u32) -> ObjectId {
    ObjectId::from_u32((origin & !(MOVED | SHOWN)).saturating_sub(1))
}
