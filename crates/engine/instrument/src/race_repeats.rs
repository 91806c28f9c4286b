//! Counts the repeats of a race inline.

use clscope_abi::{Repeat, field};
use clscope_ir::{BinaryOp, Block, Comparison, Type, Value};
use clscope_race::{AccessKind, Pruning, Record};

use crate::address::Address;
use crate::instrumenter::Instrumenter;
use crate::race::LoadedCell;
use crate::tracked::{RaceExits, TrackedAccess};

impl Instrumenter<'_> {
    /// Emits the block that counts a repeated race. `writes` says whether the access is a store.
    pub(crate) fn count_repeated_race(
        &mut self,
        tracked: TrackedAccess,
        it: LoadedCell,
        writes: bool,
        to: RaceExits,
    ) -> Block {
        let is_ordered = std::cell::Cell::new(None);
        let detail = |this: &mut Self| {
            let mut detail = this.detail_of_unordered_race(tracked, it.held);
            if !writes {
                detail = this.detail_if_mixed(tracked, it.held, detail);
            }
            if tracked.cluster.in_lockstep && tracked.has_whole_lanes {
                let (applies, ordered) = (
                    this.counts_as_ordered(tracked, it.held, writes),
                    this.word(Repeat::IN_LOCKSTEP.into()),
                );
                detail = this.b.select(applies, ordered, detail);
                is_ordered.set(Some(applies));
            }
            detail
        };
        self.repeat_or(to.slow, Repeat::Race, detail, |this| {
            // To other sub-groups, the accesses that lock step orders are as one work-item's. So
            // the latest store stands for them all.
            if let Some(is_ordered) = is_ordered.get() {
                this.guard(is_ordered, to.raced);
                let store = if writes { tracked.record } else { it.held };
                let store = this.b.binary_with(BinaryOp::And, store, !Record::KIND_AND_SCOPE);
                let rewrite = this.b.binary_with(BinaryOp::Or, store, AccessKind::Rewrite.bits());
                this.forbid_packs();
                this.replace_record(tracked, it.cell, it.held, rewrite, to.slow);
            }
            this.b.jump(to.raced, &[]);
        })
    }

    /// Emits the block that counts an atomic's repeated race with plain reads.
    pub(crate) fn count_mixed_atomic(
        &mut self,
        tracked: TrackedAccess,
        held: Value,
        to: RaceExits,
    ) -> Block {
        if !tracked.cluster.is_mixed {
            return to.slow;
        }
        let detail = |this: &mut Self| {
            let never = this.word(Repeat::NEVER_COUNTED.into());
            this.detail_if_mixed(tracked, held, never)
        };
        self.repeat_or(to.slow, Repeat::Race, detail, |this| this.b.jump(to.raced, &[]))
    }

    /// The access is a repeat if the cell's record has the same kind and site as before, and
    /// nothing can have ordered that record before the access.
    fn detail_of_unordered_race(&mut self, tracked: TrackedAccess, held: Value) -> Value {
        let [from, span] = [
            field!(Context.ordered_from[tracked.memory]),
            field!(Context.ordered_span[tracked.memory]),
        ]
        .map(|field| Address(self.context, field).load(&mut self.b, Type::I64));
        let distance = self.b.binary(BinaryOp::Sub, held, from);
        let difference = self.b.binary(BinaryOp::Xor, held, tracked.item_record);
        let who = self.b.binary_with(BinaryOp::And, difference, !Record::ANONYMOUS);
        let doubts = [
            self.b.compare(Comparison::ULt, distance, span),
            self.b.compare_with(Comparison::Eq, who, 0),
            self.b.compare_with(Comparison::Eq, held, Record::LOCKED),
        ];
        let mut detail = self.b.binary_with(BinaryOp::And, held, Record::ANONYMOUS);
        if tracked.memory.spans_groups() {
            let is_own_epoch = self.b.compare_with(Comparison::ULt, difference, 1 << Record::EPOCH);
            let (armed, none) = (self.armed_repeat().load(&mut self.b, Type::I64), self.word(0));
            let within = self.b.binary_with(BinaryOp::And, armed, Repeat::WITHIN_GROUP.into());
            let within = self.b.select(is_own_epoch, within, none);
            detail = self.b.binary(BinaryOp::Or, detail, within);
        }
        self.detail_unless(detail, &doubts)
    }

    /// The address of the key that the current site counts.
    fn armed_repeat(&self) -> Address {
        Address(self.context, field!(Context.repeats[2 * self.latest_repeat_slot()]))
    }

    /// Gives [`Repeat::MIXED`] if the cell's summary says that a read or an atomic is sure to race
    /// with the other kind, and with nothing else.
    fn detail_if_mixed(&mut self, tracked: TrackedAccess, held: Value, otherwise: Value) -> Value {
        if !tracked.cluster.is_mixed {
            return otherwise;
        }
        let tests = [
            self.matches(held, tracked, Record::SHARED_MIX, Record::SCOPE),
            self.is_summary(held, Record::WIDE_MIX),
        ];
        let (is_mixed, mixed) =
            (self.combine(BinaryOp::Or, &tests), self.word(Repeat::MIXED.into()));
        self.b.select(is_mixed, mixed, otherwise)
    }

    /// Whether this site counts the races that lock step orders, and the cell has only records of
    /// this sub-group. A store that follows one from its own site may be in the same turn.
    fn counts_as_ordered(&mut self, tracked: TrackedAccess, held: Value, writes: bool) -> Value {
        let site = self.b.binary_with(BinaryOp::And, held, Record::SITES as u64 - 1);
        let stores = [AccessKind::Write, AccessKind::Rewrite]
            .map(|kind| self.is_by_sub_group(held, tracked, kind.bits()));
        let mut applies = self.combine(BinaryOp::Or, &stores);
        if writes {
            let read_by_lanes = match self.plan.pruning(self.kernel, tracked.memory) {
                Pruning::Lockstep => AccessKind::SharedRead.bits(),
                _ => Record::SUB_GROUP_READ,
            };
            let is_elsewhere = self.b.compare_with(Comparison::Ne, site, self.site().into());
            let tests = [
                self.b.binary(BinaryOp::And, applies, is_elsewhere),
                self.is_by_sub_group(held, tracked, AccessKind::Read.bits()),
                self.is_by_sub_group(held, tracked, read_by_lanes | Record::MORE),
            ];
            applies = self.combine(BinaryOp::Or, &tests);
        }
        let armed = self.armed_repeat().load(&mut self.b, Type::I32);
        let is_armed = self.b.compare_with(Comparison::Eq, armed, Repeat::IN_LOCKSTEP.into());
        self.b.binary(BinaryOp::And, applies, is_armed)
    }
}
