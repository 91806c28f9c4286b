//! What a debugger hears of as a launch runs.

use clscope_base::WorkItem;
use clscope_ir::Loc;

/// An access that is about to be carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TracedAccess {
    pub address: u64,
    pub bytes: u64,
    pub who: WorkItem,
    pub writes: bool,
    pub is_atomic: bool,
    pub loc: Loc,
    /// In one group, it changes at each barrier that fences this memory.
    pub epoch: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The stretch of this group is about to start.
    BatchStart(u32),
    Probe {
        probe: u32,
        who: WorkItem,
    },
    /// It is about to happen.
    Write {
        address: u64,
        bytes: u64,
        who: WorkItem,
    },
    Access(TracedAccess),
    /// It has waited at a barrier or a collective, and is about to go on.
    Wait {
        who: WorkItem,
        loc: Loc,
    },
    /// The launch's findings may have a new one.
    Finding {
        who: WorkItem,
    },
    /// This group has ended.
    Finished(u32),
    End,
}
