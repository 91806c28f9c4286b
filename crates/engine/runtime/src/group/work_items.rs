//! Where each work-item of a group is waiting, and the operands that it passed there.

use std::ops::Range;

use clscope_abi::{Context, FINISHED, NOT_BEGUN, Reason, Step, Suspension, Turn};
use clscope_base::{Lanes, PaddedSlice, equal_words};
use clscope_instrument::Tables;
use clscope_ir::Block;
use clscope_race::Scope;

use super::exchange::Exchange;
use crate::checker::{GroupMemory, Position};
use crate::operands::Operands;

pub(super) struct WorkItems<'a> {
    tables: &'a Tables,
    /// For each work-item, the number of the suspension that it waits at.
    pub states: PaddedSlice<u32>,
    local_ids: Vec<[u16; 4]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Waits {
    /// The work-item has finished.
    Never,
    Spinning,
    /// The work-item waits only for the lanes that lock step runs first.
    ForTurn,
    /// `uniform` means that every work-item of the sub-group must arrive.
    ForSubGroup {
        uniform: bool,
    },
    ForGroup,
}

impl<'a> WorkItems<'a> {
    pub fn new(tables: &'a Tables) -> WorkItems<'a> {
        WorkItems { tables, states: PaddedSlice::new(NOT_BEGUN, 0), local_ids: Vec::new() }
    }

    /// Resets the states for a group of this size, and writes their address into the context.
    pub fn start(&mut self, context: &mut Context, size: [u64; 3]) {
        if size != context.local_size {
            context.local_size = size;
            let [x, y, z] = size.map(|size| size as u16);
            self.local_ids.clear();
            for (z, y) in (0..z).flat_map(|z| (0..y).map(move |y| (z, y))) {
                self.local_ids.extend((0..x).map(|x| [x, y, z, 0]));
            }
            self.states = PaddedSlice::new(NOT_BEGUN, self.local_ids.len());
            (context.local_ids, context.states) =
                (self.local_ids.as_ptr() as u64, self.states.as_mut_ptr() as u64);
        }
        // Only a kernel that suspends ever changes a state, so most launches skip the fill.
        if self.states[0] != NOT_BEGUN {
            self.states.fill(NOT_BEGUN);
        }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.states.len()
    }

    /// The work-items of a scope that wait at this suspension.
    pub fn at(&self, scope: Range<usize>, state: u32) -> impl Iterator<Item = usize> {
        scope.filter(move |&item| self.states[item] == state)
    }

    /// The lanes of a sub-group that wait at this suspension. There must be one.
    #[inline]
    pub fn lanes_at(&self, sub_group: Range<usize>, state: u32) -> Lanes {
        let mask = equal_words(&self.states[sub_group.clone()], state);
        Lanes { first: sub_group.start, size: sub_group.len(), mask }
    }

    /// Whether all the work-items of a scope are in one state.
    #[inline]
    pub fn are_together(&self, scope: Range<usize>) -> bool {
        let states = &self.states[scope];
        states.iter().fold(0, |differ, &it| differ | (it ^ states[0])) == 0
    }

    /// Whether these lanes wait in different blocks.
    pub fn have_parted(&self, lanes: Lanes) -> bool {
        let block = |item| self.position(item).map(|it| it.point.block);
        let first = lanes.span().start;
        let alike = self.lanes_at(lanes.sub_group(), self.states[first]);
        lanes.mask & !alike.mask != 0 && lanes.items().any(|item| block(item) != block(first))
    }

    /// The block at whose start a suspension is, if any.
    pub fn started_block(&self, state: u32) -> Option<Block> {
        let step = self.tables.suspensions.get((state as usize).checked_sub(1)?)?;
        matches!(step.what.reason, Reason::Turn { starts_block: true }).then_some(step.point.block)
    }

    #[inline]
    pub fn turn(&self, state: u32) -> Turn {
        self.tables.turns[state as usize - 1]
    }

    #[inline]
    pub fn step(&self, state: u32) -> &'a Step<Suspension> {
        &self.tables.suspensions[state as usize - 1]
    }

    /// Where a work-item is waiting. None if it has not begun, or has finished.
    pub fn position(&self, item: usize) -> Option<Position> {
        let step = self.tables.suspensions.get((self.states[item] as usize).checked_sub(1)?)?;
        Some(Position::at(step, item as u16))
    }

    #[inline]
    pub fn waits(&self, memory: &GroupMemory, item: usize) -> Waits {
        if self.states[item] == FINISHED {
            return Waits::Never;
        }
        let Suspension { counters, reason } = self.step(self.states[item]).what;
        match reason {
            Reason::Spin => Waits::Spinning,
            Reason::Turn { .. } => Waits::ForTurn,
            Reason::AsyncCopy { .. } | Reason::AsyncWait => Waits::ForGroup,
            _ if Scope::of_execution(self.operand(memory, item, counters)) == Scope::Group => {
                Waits::ForGroup
            }
            Reason::Barrier => Waits::ForSubGroup { uniform: true },
            Reason::Collective(collective) => Waits::ForSubGroup { uniform: collective.uniform },
        }
    }

    #[inline]
    pub fn operand(&self, memory: &GroupMemory, item: usize, index: usize) -> u64 {
        Exchange::new(memory, self.step(self.states[item]), item).operand(0, index)
    }

    /// The operands of a work-item's suspension, without the loop counters before them.
    pub fn operands(&self, memory: &GroupMemory, item: usize) -> Operands {
        let step = self.step(self.states[item]);
        let skipped = step.what.counters;
        Operands::new(&step.operands[skipped..], |at| self.operand(memory, item, skipped + at))
    }
}
