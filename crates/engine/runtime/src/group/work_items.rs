//! Where each work-item of a group is waiting, and the operands that it passed there.

use std::ops::Range;

use clscope_abi::{Context, FINISHED, NOT_BEGUN, Reason, Scalar, Step, Suspension};
use clscope_base::PaddedSlice;
use clscope_instrument::Tables;
use clscope_race::Scope;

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

    pub fn step(&self, state: u32) -> &'a Step<Suspension> {
        &self.tables.suspensions[state as usize - 1]
    }

    /// Where a work-item is waiting. None if it has not begun, or has finished.
    pub fn position(&self, item: usize) -> Option<Position> {
        let step = self.tables.suspensions.get((self.states[item] as usize).checked_sub(1)?)?;
        Some(Position::at(step, item as u16))
    }

    pub fn waits(&self, memory: &GroupMemory, item: usize) -> Waits {
        if self.states[item] == FINISHED {
            return Waits::Never;
        }
        let Suspension { counters, reason } = self.step(self.states[item]).what;
        match reason {
            Reason::Spin => Waits::Spinning,
            Reason::AsyncCopy { .. } | Reason::AsyncWait => Waits::ForGroup,
            _ if Scope::of_execution(self.operand(memory, item, counters)) == Scope::Group => {
                Waits::ForGroup
            }
            Reason::Barrier => Waits::ForSubGroup { uniform: true },
            Reason::Collective(collective) => Waits::ForSubGroup { uniform: collective.uniform },
        }
    }

    /// The offset in `GroupMemory::frames` of one word of a suspension's operands or results.
    #[inline]
    pub fn exchanged(&self, memory: &GroupMemory, item: usize, index: usize) -> u64 {
        memory.frame(item as u16) + self.tables.exchange + 8 * index as u64
    }

    #[inline]
    pub fn operand(&self, memory: &GroupMemory, item: usize, index: usize) -> u64 {
        let known = self.step(self.states[item]).operands[index];
        known.unwrap_or_else(|| memory.frames.read(self.exchanged(memory, item, index), 8))
    }

    /// The operands of a work-item's suspension, without the loop counters before them.
    pub fn operands(&self, memory: &GroupMemory, item: usize) -> Operands {
        let step = self.step(self.states[item]);
        let skipped = step.what.counters;
        Operands::new(&step.operands[skipped..], |at| self.operand(memory, item, skipped + at))
    }

    /// Sets one of the results of a work-item's suspension.
    #[inline]
    pub fn give(&self, memory: &GroupMemory, item: usize, index: usize, scalar: Scalar) {
        for (word, bits) in scalar.words().into_iter().enumerate() {
            memory.frames.write(self.exchanged(memory, item, 3 * index + word), 8, bits);
        }
    }
}
