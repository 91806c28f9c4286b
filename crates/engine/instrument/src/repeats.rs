//! Counts the repeats of a reported bug inline, so that a kernel that hits the bug in every
//! work-item runs nearly as fast as a correct one.

use clscope_abi::{Repeat, Request, field};
use clscope_ir::{BinaryOp, Block, Comparison, Type, Value};

use crate::address::Address;
use crate::instrumenter::Instrumenter;
use crate::resume::Width;

impl Instrumenter<'_> {
    pub(crate) fn has_rare_paths(&self) -> bool {
        self.plan.rare_paths && self.routine.is_none()
    }

    /// Emits a block that counts a repeat and then runs `carry_on`, which must end in a jump. The
    /// block goes to `slow` until the run-time has marked this site and `I32` detail as a known
    /// bug.
    pub(crate) fn repeat_or(
        &mut self,
        slow: Block,
        repeat: Repeat,
        detail: impl FnOnce(&mut Self) -> Value,
        carry_on: impl FnOnce(&mut Self),
    ) -> Block {
        if !self.has_rare_paths() {
            return slow;
        }
        self.repeats += 1;
        let place = repeat.key(self.repeats);
        let is_expected = self.counted.contains(&place);
        let [start, known] = [(); 2].map(|()| self.block_cold_unless(is_expected));
        let resume = std::mem::replace(&mut self.b.block, start);
        let detail = detail(self);
        let detail = self.b.resize(detail, Type::I64, false);
        let key = self.b.binary_with(BinaryOp::Or, detail, place);
        self.offer(key);
        let slot = field!(Context.repeats[2 * Repeat::slot(place)]);
        let armed = Address(self.context, slot).load(&mut self.b, Type::I64);
        let matches = self.b.compare(Comparison::Eq, armed, key);
        self.b.branch(matches, known, slow);

        self.b.block = known;
        let count = Address(self.context, slot + 8).load(&mut self.b, Type::I64);
        let count = self.b.binary_with(BinaryOp::Add, count, self.width.items());
        self.note(slot + 8, count);
        let none = self.word(0);
        self.offer(none);
        carry_on(self);
        self.b.block = resume;
        start
    }

    /// The repeat slot of the site that [`Self::repeat_or`] is emitting.
    pub(crate) fn latest_repeat_slot(&self) -> usize {
        Repeat::slot(Repeat::Fault.key(self.repeats))
    }

    /// Gives `detail`, or [`Repeat::NEVER_COUNTED`] if any of the conditions in `doubts` holds.
    pub(crate) fn detail_unless(&mut self, detail: Value, doubts: &[Value]) -> Value {
        let (any, never) = (
            self.combine(BinaryOp::Or, doubts),
            self.b.constant(self.b.ty(detail), Repeat::NEVER_COUNTED.into()),
        );
        self.b.select(any, never, detail)
    }

    /// Tells the run-time the repeat key of the coming request. Packs make no requests.
    fn offer(&mut self, key: Value) {
        if self.width == Width::Scalar {
            self.note(field!(Context.offered_repeat), key);
        }
    }

    /// Whether this is pack code that counts the repeats of some bug of this kind.
    pub(crate) fn expects(&self, repeat: Repeat) -> bool {
        self.counted.iter().any(|&place| repeat.is_kind_of(place))
    }

    /// Emits a request that only reports a bug, which runs if the condition fails.
    pub(crate) fn report_unless(&mut self, condition: Value, request: Request, origin: Value) {
        if self.b.known(condition) == Some(1) {
            return;
        }
        let (slow, done) = (self.cold_block(), self.b.new_block());
        let failed = self.repeat_or(slow, Repeat::Fault, |_| origin, |this| this.b.jump(done, &[]));
        self.b.branch(condition, done, failed);
        self.b.block = slow;
        self.request(request, &[origin]);
        self.join(done);
    }
}
