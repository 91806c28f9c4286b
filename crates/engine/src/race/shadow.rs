//! An allocation's race shadow: a cell for each granule, or a ticket for each and cells for a few.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::cells::visit_cell;
use super::tickets::LOCKED;
use super::{Cells, Conflict, Eras, Overflow, Record, Tickets, Visit};
use crate::Error;
use crate::memory::Block;

/// Shadows kept for later launches, which then pay for no fresh pages.
const MOST_POOLED: usize = 8;

pub(crate) struct Shadow {
    cells: Cells,
    /// With these, the cells are used from the first on, as granules are promoted.
    tickets: Option<Block>,
    promoted: AtomicU64,
}

/// What the shadows of one launch have in common.
#[derive(Clone, Copy)]
pub(crate) struct Ledger<'a> {
    pub eras: &'a Eras,
    pub overflow: &'a Overflow,
    pub tickets: Option<&'a Tickets>,
}

#[derive(Default)]
pub(crate) struct ShadowPool {
    spare: Vec<Shadow>,
}

impl Shadow {
    fn new(count: u64, has_tickets: bool) -> Option<Shadow> {
        let tickets = if has_tickets { Some(Block::new(count.checked_mul(4)?)?) } else { None };
        Some(Shadow { cells: Cells::new(count)?, tickets, promoted: AtomicU64::new(0) })
    }

    /// That of a granule's ticket, or else of its cell.
    pub fn address(&self, index: u64) -> u64 {
        self.tickets.as_ref().map_or(self.cells.address(index), |it| it.address() + 4 * index)
    }

    pub fn first_cell(&self) -> u64 {
        self.cells.address(0)
    }

    pub fn promoted(&self) -> u64 {
        self.promoted.load(Relaxed)
    }

    /// As [`Cells::visit`].
    pub fn visit(
        &self,
        index: u64,
        ledger: Ledger,
        visit: Visit,
        act: impl FnOnce() -> bool,
    ) -> Result<Option<Conflict>, Error> {
        let Some((block, tickets)) = self.tickets.as_ref().zip(ledger.tickets) else {
            return Ok(self.cells.visit(index, ledger.overflow, visit, act));
        };
        let slot = block.half_word(index);
        let held = loop {
            let held = slot.load(Acquire);
            if let Some(cell) = tickets.promoted(held) {
                return Ok(self.cells.visit(cell, ledger.overflow, visit, act));
            } else if held != LOCKED
                && slot.compare_exchange(held, LOCKED, Acquire, Relaxed).is_ok()
            {
                break held;
            }
            std::thread::yield_now();
        };
        let cell = [tickets.record(held, ledger.eras).map_or(0, |it| it.0), 0].map(AtomicU64::new);
        let conflict = visit_cell(cell.each_ref(), ledger.overflow, visit, act);
        let records = cell.map(AtomicU64::into_inner);
        let ticket = tickets.ticket(Record(records[0]), ledger.eras);
        let ticket = ticket.or_else(|| self.promote(records, tickets));
        slot.store(ticket.unwrap_or(held), Release);
        ticket.map(|_| conflict).ok_or(Error::OutOfMemory)
    }

    /// A granule's cell, if its history has outgrown that.
    pub fn overflowed_cell(&self, index: u64, ledger: Ledger) -> Option<u64> {
        let cell = match self.tickets.as_ref().zip(ledger.tickets) {
            Some((block, tickets)) => tickets.promoted(block.half_word(index).load(Acquire))?,
            None => index,
        };
        self.cells.has_overflowed(cell).then_some(cell)
    }

    pub fn retire(&self, cell: u64, ledger: Ledger, visit: &Visit) {
        self.cells.retire(cell, ledger.overflow, visit);
    }

    fn promote(&self, records: [u64; 2], tickets: &Tickets) -> Option<u32> {
        let cell = self.promoted.fetch_add(1, Relaxed);
        let ticket =
            u32::try_from(tickets.first_promoted() + cell).ok().filter(|&it| it != LOCKED)?;
        self.cells.set(cell, records);
        Some(ticket)
    }

    /// The strongest access to a granule in this launch, once that is over.
    #[inline]
    pub fn strongest(&self, index: u64, ledger: Ledger) -> Option<Record> {
        let in_cell = |cell| self.cells.strongest(cell, ledger.eras.first, ledger.overflow);
        let Some((block, tickets)) = self.tickets.as_ref().zip(ledger.tickets) else {
            return in_cell(index);
        };
        let held = block.half_word(index).load(Relaxed);
        tickets.promoted(held).map_or_else(|| tickets.record(held, ledger.eras), in_cell)
    }
}

impl ShadowPool {
    pub fn take(&mut self, count: u64, has_tickets: bool) -> Option<Shadow> {
        let fits = |it: &Shadow| {
            (count..=count.saturating_mul(4)).contains(&it.cells.count())
                && it.tickets.is_some() == has_tickets
        };
        match self.spare.iter().rposition(fits) {
            Some(index) => Some(Shadow { promoted: AtomicU64::new(0), ..self.spare.remove(index) }),
            None => {
                // Large shadows that no longer fit would pile up beside the new one.
                self.spare.retain(|it| it.cells.count() < 2 << 20);
                Shadow::new(count, has_tickets)
            }
        }
    }

    pub fn put(&mut self, shadows: impl IntoIterator<Item = Shadow>) {
        self.spare.extend(shadows);
        self.spare.drain(..self.spare.len().saturating_sub(MOST_POOLED));
    }

    /// For when their numbers start over.
    pub fn drop_tickets(&mut self) {
        self.spare.retain(|it| it.tickets.is_none());
    }
}
