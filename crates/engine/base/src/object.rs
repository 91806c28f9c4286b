//! The ids of the buffers, variables and images that a launch uses.

use cranelift_entity::entity_impl;

/// The objects that the kernel names come first. Objects that a launch discovers through loaded
/// pointers are numbered after them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(u32);
entity_impl!(ObjectId, "object");

impl ObjectId {
    pub const NULL: ObjectId = ObjectId(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}
