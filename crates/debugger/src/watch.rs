//! A piece of memory that a watchpoint watches.

use std::sync::Arc;

use clscope_engine::debug::{PRIVATE, Probed, WorkItem, is_same_memory};
use clscope_expression::Ty;

#[derive(Clone)]
pub struct Watch {
    pub address: u64,
    pub bytes: u64,
    pub ty: Ty,
    /// Its type is one of this kernel's.
    pub kernel: Arc<Probed>,
    /// Whose private or local memory it is.
    pub launch: u64,
    pub owner: WorkItem,
}

impl Watch {
    pub fn is_global(&self) -> bool {
        self.address < PRIVATE
    }

    pub fn is_seen_by(&self, launch: u64, who: WorkItem) -> bool {
        self.is_global() || launch == self.launch && is_same_memory(self.address, self.owner, who)
    }
}
