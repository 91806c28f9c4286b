//! The tables by which a sub-group's lanes take turns. In one *turn*, the lanes that wait at one
//! suspension each run until they next suspend.

/// What the scheduler knows about one suspension.
#[derive(Clone, Copy)]
pub struct Turn {
    /// The lanes at the suspension with the lowest rank run first.
    pub rank: u32,
    /// The index of the loop whose iterations this suspension separates.
    pub anchors: Option<u32>,
    /// The suspension is at the head of a loop that only a polled value can end.
    pub polls: bool,
    /// A lane that goes on from here may write what a loop polls.
    pub may_end_polling: bool,
}

/// For about how many iterations a full sub-group's lanes may stay in a spin loop while another
/// lane waits for them to leave it. `is_awaited` says that they seem to wait for that very lane.
pub fn patience(is_awaited: bool) -> u32 {
    if is_awaited { 1 << 10 } else { 1 << 20 }
}

/// One work-item's latest execution of one access. The visits are a table at the start of the saved
/// values, with a row for each access that needs lock step.
#[repr(C)]
pub struct Visit {
    pub turn: u64,
    pub address: u64,
}

impl Visit {
    /// The offset of an access's row, which has a visit for each of `items` work-items.
    pub fn row(access: usize, items: u64) -> u64 {
        // The odd cache line keeps the rows out of each other's cache sets.
        access as u64 * ((items * size_of::<Visit>() as u64).next_multiple_of(128) + 64)
    }
}
