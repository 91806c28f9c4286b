//! A piece of memory that a watchpoint watches.

use std::sync::Arc;

use clscope_engine::debug::{PRIVATE, Probed, WorkItem, is_same_memory};
use clscope_expression::Ty;

#[derive(Clone)]
pub struct Watch {
    pub address: u64,
    pub bytes: u64,
    pub ty: Ty,
    /// The kernel whose debug information describes `ty`.
    pub kernel: Arc<Probed>,
    /// The launch in which the watch was set. Private and local memory exist only in that launch.
    pub launch: u64,
    /// The work-item whose private memory, or whose group's local memory, is watched.
    pub owner: WorkItem,
}

impl Watch {
    pub fn is_global(&self) -> bool {
        self.address < PRIVATE
    }

    /// Whether a work-item that accesses this address reaches the watched memory.
    pub fn is_seen_by(&self, launch: u64, who: WorkItem) -> bool {
        self.is_global() || launch == self.launch && is_same_memory(self.address, self.owner, who)
    }
}
