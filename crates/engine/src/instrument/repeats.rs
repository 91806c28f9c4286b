//! Counts the repeats of a reported bug inline, so that a kernel that hits it in every work-item
//! runs nearly as fast as the mended one.

use clscope_ir::{BinaryOp, Block, Comparison, Type, Value};

use super::Instrumenter;
use super::emit::Address;
use crate::abi::{Repeat, Request, field};

/// In a longer kernel the short cuts would cost more to compile than they are likely to save.
const MOST_VALUES: usize = 3000;

impl Instrumenter<'_> {
    /// A cold block that goes to `slow`, unless the run-time has said that this place with this
    /// `I32` detail repeats a known bug. Then it counts that and runs `carry_on`, which must jump.
    pub(super) fn repeat_or(
        &mut self,
        slow: Block,
        repeat: Repeat,
        detail: impl FnOnce(&mut Self) -> Value,
        carry_on: impl FnOnce(&mut Self),
    ) -> Block {
        if self.kernel.function.values.len() > MOST_VALUES || !self.plan.fast_paths {
            return slow;
        }
        let (resume, start, known) = (self.b.block, self.cold_block(), self.cold_block());
        self.repeats += 1;
        let place = repeat.key(self.repeats);
        self.b.block = start;
        let detail = detail(self);
        let detail = self.b.resize(detail, Type::I64, false);
        let key = self.b.binary_with(BinaryOp::Or, detail, place);
        Address(self.context, field!(Context.offered_repeat)).store(&mut self.b, key);
        let slot = Address(self.context, field!(Context.repeats[2 * Repeat::slot(place)]));
        let armed = slot.load(&mut self.b, Type::I64);
        let matches = self.b.compare(Comparison::Eq, armed, key);
        self.b.branch(matches, known, slow);

        self.b.block = known;
        let count = slot.plus(8).load(&mut self.b, Type::I64);
        let count = self.b.binary_with(BinaryOp::Add, count, 1);
        slot.plus(8).store(&mut self.b, count);
        Address(self.context, field!(Context.offered_repeat)).store_constant(
            &mut self.b,
            Type::I64,
            0,
        );
        carry_on(self);
        self.b.block = resume;
        start
    }

    /// Unless the condition holds, makes a request that only reports.
    pub(super) fn report_unless(&mut self, condition: Value, request: Request, taint: Value) {
        if self.b.known(condition) == Some(1) {
            return;
        }
        let (slow, done) = (self.cold_block(), self.b.new_block());
        let failed = self.repeat_or(slow, Repeat::Fault, |_| taint, |this| this.b.jump(done, &[]));
        self.b.branch(condition, done, failed);
        self.b.block = slow;
        self.request(request, &[taint]);
        self.join(done);
    }
}
