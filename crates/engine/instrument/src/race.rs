//! The fast paths of the race check. They handle a granule that is untouched, that only this
//! work-item has touched, or whose record already subsumes this access.
//!
//! These paths depend on the order of work-items, so a pack may only count a race's repeats here.

use clscope_abi::{Repeat, field};
use clscope_ir::{BinaryOp, Block, Comparison, Op, Type, Value};
use clscope_race::{AccessKind, Pruning, Record};

use crate::address::Address;
use crate::instrumenter::Instrumenter;
use crate::tracked::{RaceExits, TrackedAccess};

impl Instrumenter<'_> {
    /// Loads a granule's cell. Returns the cell's address, its record, and whether that is stale.
    fn cell(
        &mut self,
        tracked: TrackedAccess,
        at: u64,
        check_compact_record: impl FnOnce(&mut Self) -> Address,
    ) -> (Address, Value, Value) {
        let cell = match tracked.is_compact {
            true => check_compact_record(self),
            false => Address(tracked.first_cell, (at / tracked.granule * 8) as i32),
        };
        let held = cell.load(&mut self.b, Type::I64);
        let stale = self.fixed(self.context, field!(Context.stale[tracked.memory]));
        (cell, held, self.b.compare(Comparison::ULt, held, stale))
    }

    fn record_as(&mut self, tracked: TrackedAccess, kind: AccessKind) -> Value {
        self.b.binary_with(BinaryOp::Add, tracked.record, kind.bits())
    }

    /// Whether a record has this kind and the current epoch, ignoring its bits below `from_bit`.
    /// The work-item must match too if `from_bit` is at most [`Record::ITEM`].
    fn matches(
        &mut self,
        held: Value,
        tracked: TrackedAccess,
        kind: AccessKind,
        from_bit: u64,
    ) -> Value {
        let least = if from_bit > Record::ITEM { tracked.epoch } else { tracked.item_record };
        let excess = self.b.binary(BinaryOp::Sub, held, least);
        let excess = self.b.binary_with(BinaryOp::Sub, excess, kind.bits());
        self.b.compare_with(Comparison::ULt, excess, 1 << from_bit)
    }

    /// Emits the block that counts a repeated race. The access is a repeat if the cell's record has
    /// the same kind and site as before, and nothing can have ordered that record before the
    /// access.
    fn count_repeated_race(
        &mut self,
        tracked: TrackedAccess,
        held: Value,
        slow: Block,
        carry_on: Block,
    ) -> Block {
        let detail = |this: &mut Self| {
            let [from, span] = [
                field!(Context.ordered_from[tracked.memory]),
                field!(Context.ordered_span[tracked.memory]),
            ]
            .map(|field| Address(this.context, field).load(&mut this.b, Type::I64));
            let distance = this.b.binary(BinaryOp::Sub, held, from);
            let difference = this.b.binary(BinaryOp::Xor, held, tracked.item_record);
            let who = this.b.binary_with(BinaryOp::And, difference, !Record::ANONYMOUS);
            let doubts = [
                this.b.compare(Comparison::ULt, distance, span),
                this.b.compare_with(Comparison::Eq, who, 0),
                this.b.compare_with(Comparison::Eq, held, Record::LOCKED),
            ];
            let detail = this.b.binary_with(BinaryOp::And, held, Record::ANONYMOUS);
            this.detail_unless(detail, &doubts)
        };
        self.repeat_or(slow, Repeat::Race, detail, |this| this.b.jump(carry_on, &[]))
    }

    /// Continues only if the atomic has device scope and the records of earlier atomics subsume it.
    pub(crate) fn guard_subsumed_atomic(
        &mut self,
        tracked: TrackedAccess,
        ty: Type,
        has_wide_scope: bool,
        slow: Block,
    ) {
        let applies = self.b.boolean(has_wide_scope && tracked.memory.spans_groups());
        self.guard(applies, slow);
        for at in (0..ty.bytes()).step_by(tracked.granule as usize) {
            let (_, held, stale) =
                self.cell(tracked, at, |this| this.skip_compact_record(tracked, at, slow));
            self.skip_if(stale, slow);
            let is_wide = self.is_summary(held, AccessKind::WideAtomic.bits());
            self.guard(is_wide, slow);
        }
    }

    fn is_summary(&mut self, held: Value, summary: u64) -> Value {
        let bits = self.b.binary_with(BinaryOp::And, held, Record::KIND_AND_SCOPE);
        self.b.compare_with(Comparison::Eq, bits, summary)
    }

    /// Records the read of one lane, `at` bytes into the access. A lane counts at most one race.
    pub(crate) fn record_lane_read(
        &mut self,
        tracked: TrackedAccess,
        at: u64,
        ty: Type,
        slow: Block,
    ) {
        let done = self.b.new_block();
        for part in (0..ty.bytes()).step_by(tracked.granule as usize) {
            self.record_read(tracked, at + part, done, slow);
        }
        self.join(done);
    }

    /// Records the write of one lane, `at` bytes into the access, and stores it granule by granule.
    pub(crate) fn store_lane(
        &mut self,
        tracked: TrackedAccess,
        address: Address,
        at: u64,
        lane: Value,
        slow: Block,
    ) {
        let (ty, raced, done) = (
            self.b.ty(lane),
            self.block_cold_unless(self.expects(Repeat::Race)),
            self.b.new_block(),
        );
        for part in (0..ty.bytes()).step_by(tracked.granule as usize) {
            let value =
                match Type::integer(tracked.granule).filter(|_| tracked.granule < ty.bytes()) {
                    Some(narrow) => {
                        let bits = self.b.reinterpret(lane, ty.as_integer());
                        self.b.emit(Op::Slice(part as u8), &[bits], narrow)
                    }
                    None => lane,
                };
            self.record_write(tracked, at + part, (address.plus(at + part), value), raced, slow);
        }
        self.b.jump(done, &[]);
        self.b.block = raced;
        address.plus(at).store(&mut self.b, lane);
        self.join(done);
    }

    fn record_read(&mut self, tracked: TrackedAccess, at: u64, raced: Block, slow: Block) {
        let (touched, done) = (self.b.new_block(), self.b.new_block());
        let to = RaceExits { done, raced, slow };
        let (cell, held, stale) =
            self.cell(tracked, at, |this| this.read_compact_record(tracked, at, to));
        self.guard(stale, touched);
        self.replace_record(tracked, cell, held, tracked.record, slow);
        self.b.jump(done, &[]);

        self.b.block = touched;
        let pruning = self.plan.pruning(self.kernel, tracked.memory);
        let mut harmless = vec![
            (
                AccessKind::Read,
                if pruning == Pruning::Sequential { Record::KIND } else { Record::ITEM },
            ),
            (AccessKind::Rewrite, Record::ITEM),
        ];
        harmless.extend(
            (pruning == Pruning::Interleaved).then_some((AccessKind::SharedRead, Record::SCOPE)),
        );
        for (kind, from_bit) in harmless {
            let matches = self.matches(held, tracked, kind, from_bit);
            self.skip_if(matches, done);
        }
        if pruning == Pruning::Interleaved {
            self.record_second_reader(tracked, cell, held, done, slow);
        }
        let mut wide = self.b.boolean(false);
        if pruning != Pruning::None && tracked.memory.spans_groups() {
            wide = self.is_summary(held, AccessKind::WideRead.bits());
        }
        let doubtful = self.count_repeated_race(tracked, held, slow, raced);
        self.b.branch(wide, done, doubtful);
        self.b.block = done;
        self.forbid_packs();
    }

    /// Handles a granule that one other work-item or sub-group has only read in this epoch. Each of
    /// its two records is then a read, and the first has a summary.
    fn record_second_reader(
        &mut self,
        tracked: TrackedAccess,
        cell: Address,
        held: Value,
        done: Block,
        slow: Block,
    ) {
        let (other, shared) = (self.b.new_block(), Record::SUB_GROUP_READ | Record::MORE);
        let difference = self.b.binary(BinaryOp::Xor, held, tracked.item_record);
        let lane_bits = Record::ITEM + u64::from(self.plan.sub_group_size.ilog2());
        let unless_shared = self.b.binary_with(BinaryOp::Xor, difference, shared);
        let is_subsumed = self.b.compare_with(Comparison::ULt, unless_shared, 1 << lane_bits);
        self.skip_if(is_subsumed, done);
        let least = self.b.binary(BinaryOp::UMin, difference, unless_shared);
        let is_only_read = self.b.compare_with(Comparison::ULt, least, Record::MORE);
        self.guard(is_only_read, other);

        if tracked.memory.spans_groups() {
            let locked = self.word(Record::LOCKED);
            self.replace_record(tracked, cell, held, locked, slow);
        }
        let to_second = self.fixed(tracked.descriptor, field!(Descriptor.to_second));
        let second = self.b.binary(BinaryOp::Add, cell.0, to_second);
        Address(second, cell.1).store(&mut self.b, tracked.record);
        let is_neighbour = self.b.compare_with(Comparison::ULt, difference, 1 << lane_bits);
        let summaries =
            [shared, AccessKind::SharedRead.bits() | Record::MORE].map(|it| self.word(it));
        let summary = self.b.select(is_neighbour, summaries[0], summaries[1]);
        let first = self.b.binary_with(BinaryOp::And, held, !Record::KIND_AND_SCOPE);
        let first = self.b.binary(BinaryOp::Or, first, summary);
        cell.store(&mut self.b, first);
        self.b.jump(done, &[]);
        self.b.block = other;
    }

    /// Emits a block that skips a store if two groups have already stored that same value there.
    fn when_same_value_stored(
        &mut self,
        held: Value,
        address: Address,
        value: Value,
        done: Block,
        otherwise: Block,
    ) -> Block {
        let (resume, start) = (self.b.block, self.block_cold_unless(self.expects(Repeat::Race)));
        self.b.block = start;
        let (is_wide, next) = (self.is_summary(held, Record::WIDE_STORE), self.cold_block());
        self.b.branch(is_wide, next, otherwise);
        self.b.block = next;
        let is_equal = self.holds_already(address, value);
        self.b.branch(is_equal, done, otherwise);
        self.b.block = resume;
        start
    }

    /// Records the write of one granule, and stores it. Another thread may compare the value that
    /// it stores with this one, so the cell stays locked until the value is in memory.
    fn record_write(
        &mut self,
        tracked: TrackedAccess,
        at: u64,
        (address, value): (Address, Value),
        raced: Block,
        slow: Block,
    ) {
        let [touched, again, done] = [(); 3].map(|()| self.b.new_block());
        let to = RaceExits { done, raced, slow };
        let check_compact_record =
            |this: &mut Self| this.write_compact_record(tracked, at, (address, value), to);
        let (cell, held, stale) = self.cell(tracked, at, check_compact_record);
        self.guard(stale, touched);
        if tracked.memory.spans_groups() {
            let locked = self.word(Record::LOCKED);
            self.replace_record(tracked, cell, held, locked, slow);
        }
        address.store(&mut self.b, value);
        let write = self.record_as(tracked, AccessKind::Write);
        cell.store(&mut self.b, write);
        self.b.jump(done, &[]);

        self.b.block = touched;
        let rewritten = self.matches(held, tracked, AccessKind::Rewrite, Record::ITEM);
        self.skip_if(rewritten, again);
        let read = self.matches(held, tracked, AccessKind::Read, Record::ITEM);
        let mut doubtful = self.count_repeated_race(tracked, held, slow, raced);
        if tracked.memory.spans_groups() {
            doubtful = self.when_same_value_stored(held, address, value, done, doubtful);
        }
        self.guard(read, doubtful);
        let rewrite = self.record_as(tracked, AccessKind::Rewrite);
        self.replace_record(tracked, cell, held, rewrite, slow);
        self.join(again);
        address.store(&mut self.b, value);
        self.join(done);
        self.forbid_packs();
    }
}
