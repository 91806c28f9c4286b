//! The building blocks of checks: guards, cold blocks and requests to the run-time.

use clscope_abi::{Request, Step, field};
use clscope_ir::{BinaryOp, Block, Machine, Op, Type, Value};

use crate::address::{Address, fixed};
use crate::instrumenter::Instrumenter;
use crate::lowered::{Lowered, Shadow};

impl Instrumenter<'_> {
    pub(crate) fn fixed(&mut self, record: Value, offset: i32) -> Value {
        fixed(&mut self.b, record, offset)
    }

    pub(crate) fn word(&mut self, bits: u64) -> Value {
        self.b.constant(Type::I64, bits)
    }

    /// Marks the current block as code that a pack must not run.
    pub(crate) fn forbid_packs(&mut self) {
        self.b.effect(Op::Machine(Machine::Alone), &[]);
    }

    pub(crate) fn cold_block(&mut self) -> Block {
        self.block_cold_unless(false)
    }

    pub(crate) fn block_cold_unless(&mut self, is_expected: bool) -> Block {
        let block = self.b.new_block();
        self.b.function[block].cold = !is_expected;
        block
    }

    /// Stores a word in a field of the context, which all the group's work-items share.
    pub(crate) fn note(&mut self, field: i32, word: Value) {
        self.b.effect(Op::Machine(Machine::Note(field)), &[self.context, word]);
    }

    /// Continues in a new block if the condition holds, and branches to `otherwise` if not.
    pub(crate) fn guard(&mut self, condition: Value, otherwise: Block) {
        if self.b.known(condition) != Some(1) {
            let next = self.b.new_block();
            self.b.branch(condition, next, otherwise);
            self.b.block = next;
        }
    }

    /// Branches to `done` if the condition holds, and continues in a new block if not.
    pub(crate) fn skip_if(&mut self, condition: Value, done: Block) {
        let fails = self.b.not(condition);
        self.guard(fails, done);
    }

    /// Jumps to a block where several paths merge, and continues there.
    pub(crate) fn join(&mut self, block: Block) {
        self.b.jump(block, &[]);
        self.b.block = block;
    }

    /// Emits code that runs only in the rare case that the condition fails.
    pub(crate) fn unless(&mut self, condition: Value, rare: impl FnOnce(&mut Self)) {
        if self.b.known(condition) != Some(1) {
            let (cold, next) = (self.cold_block(), self.b.new_block());
            self.b.branch(condition, next, cold);
            self.b.block = cold;
            rare(self);
            self.join(next);
        }
    }

    pub(crate) fn combine(&mut self, op: BinaryOp, values: &[Value]) -> Value {
        values[1..].iter().fold(values[0], |all, &value| self.b.binary(op, all, value))
    }

    pub(crate) fn scratch(&self) -> Address {
        Address(self.context, field!(Context.scratch))
    }

    /// The number that race records use for the current source location, or 0 if it has none.
    pub(crate) fn site(&self) -> u16 {
        self.tables.sites.binary_search(&self.b.loc).unwrap_or(0) as u16
    }

    /// Stores each operand that is not a constant in its word of `area`, and describes the step.
    pub(crate) fn step<T>(&mut self, what: T, area: Address, operands: &[Value]) -> Step<T> {
        let known: Vec<_> = operands.iter().map(|&operand| self.b.known(operand)).collect();
        for (index, &operand) in
            (0..).zip(operands).filter(|(index, _)| known[*index as usize].is_none())
        {
            let bits = self.b.reinterpret(operand, self.b.ty(operand).as_integer());
            let bits = self.b.resize(bits, Type::I64, false);
            area.plus(8 * index).store(&mut self.b, bits);
        }
        Step { what, loc: self.b.loc, point: self.point, site: self.site(), operands: known }
    }

    pub(crate) fn request(&mut self, request: Request, operands: &[Value]) {
        let step = self.step(request, self.scratch(), operands);
        let number = self.tables.requests.len() as u32;
        self.tables.requests.push(step);
        self.b.effect(Op::Machine(Machine::Request(number)), &[self.item]);
    }

    /// The three operands that pass a value to the run-time. A pointer is passed as its address.
    pub(crate) fn scalar_operands(&mut self, scalar: &Lowered) -> [Value; 3] {
        [self.stored_form(scalar), self.undefined_bits(scalar), scalar.shadow.origin]
    }

    /// Loads a scalar result that the run-time has left in `area`. A pointer comes as an address.
    pub(crate) fn scalar_result(&mut self, area: Address, index: u64, ty: Type) -> Lowered {
        let ty = if ty == Type::Ptr { Type::I64 } else { ty };
        let at = area.plus(24 * index);
        let value = at.load(&mut self.b, ty);
        let bits = Some(at.plus(8).load(&mut self.b, ty.as_integer()));
        let shadow = Shadow { bits, origin: at.plus(16).load(&mut self.b, Type::I32) };
        Lowered { shadow, ..self.defined(value) }
    }
}
