//! Makes lanes wait for each other where lock step needs it, and notes what each has accessed.

use clscope_abi::{Reason, Suspension, Turn, Visit, field};
use clscope_analysis::{Kernel, Polling};
use clscope_ir::{Block, Value};
use clscope_passes::Reconvergence;

use crate::address::{Address, element};
use crate::instrumenter::Instrumenter;
use crate::tables::Tables;

impl Instrumenter<'_> {
    pub(crate) fn wait_at_start(&mut self, block: Block) {
        if self.tables.lockstep.waits_at_start(block) {
            self.wait_for_turn(true);
        }
    }

    /// Waits before the current instruction or exit, if lock step needs that.
    pub(crate) fn wait_before(&mut self) {
        if self.tables.lockstep.waits_before(self.point) {
            self.wait_for_turn(false);
        }
    }

    fn wait_for_turn(&mut self, starts_block: bool) {
        self.suspend(Suspension { counters: 0, reason: Reason::Turn { starts_block } }, &[]);
    }

    /// Notes when and where the work-item makes an instruction's accesses. From these notes the
    /// run-time tells the races that lock step orders from those that it doesn't.
    pub(crate) fn note_visits(&mut self, inst: Value) {
        let accesses = self.tables.lockstep.accesses_of(inst).map(|(at, it)| (at, it.pointer));
        for (index, pointer) in accesses.collect::<Vec<_>>() {
            let saved = self.fixed(self.context, field!(Context.saved));
            let own = element(&mut self.b, saved, self.item, size_of::<Visit>() as u64);
            let visit = |field| Address(own, field).plus(Visit::row(index, self.plan.most_items()));
            let turn = self.fixed(self.context, field!(Context.turn));
            visit(field!(Visit.turn)).store_as(&mut self.b, turn, true);
            if let Some(old) = pointer {
                let pointer = self.get(old);
                let address = self.address(old, &pointer).value(&mut self.b);
                visit(field!(Visit.address)).store_as(&mut self.b, address, true);
            }
        }
    }
}

/// What the scheduler needs to know about each suspension.
pub(crate) fn turns(kernel: &Kernel, tables: &Tables) -> Vec<Turn> {
    let (nest, steps) = (&tables.lockstep.nest, &tables.suspensions);
    let blocks: Vec<Block> = steps.iter().map(|step| step.point.block).collect();
    let always_waits = |index: usize| !matches!(steps[index].what.reason, Reason::Spin);
    let Reconvergence { ranks, anchors } =
        Reconvergence::new(&kernel.cfg, nest, &blocks, always_waits);
    let polling = Polling::new(kernel, &nest.loops);
    let turn = |(rank, &block): (u32, &Block)| Turn {
        rank,
        anchors: None,
        polls: polling.loops.contains(&block),
        may_end_polling: polling.leads_to_write.contains(block),
    };
    let mut turns: Vec<Turn> = ranks.into_iter().zip(&blocks).map(turn).collect();
    for (index, found) in (0..).zip(&nest.loops) {
        anchors.get(&found.header).into_iter().for_each(|&it| turns[it].anchors = Some(index));
    }
    turns
}
