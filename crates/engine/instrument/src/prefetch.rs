//! Prefetches what a later work-item or iteration will gather from a large buffer.
//!
//! Without checks the processor would run that far ahead by itself, but the checks fill its reorder
//! buffer.

use clscope_abi::field;
use clscope_ir::{BinaryOp, Machine, Op, Value};

use crate::address::{Address, element};
use crate::instrumenter::Instrumenter;

/// The prefetch distance, in entries of the list of indices.
const AHEAD: u64 = 48;

impl Instrumenter<'_> {
    pub(crate) fn prefetch(&mut self, inst: Value) {
        let (kernel, function) = (self.kernel, &self.kernel.function);
        let Some(gather) = kernel.gathers.get(&inst) else { return };
        let (plan, source) = (self.plan.object(gather.target), &function[gather.index]);
        let (Op::Load(access), true) = (&source.op, plan.prefetches) else { return };
        let (mut list, done) = (self.get(source.args[0]), self.b.new_block());
        list.value = self.b.binary_with(BinaryOp::Add, list.value, AHEAD * access.bytes());
        let readable = self.fixed(list.descriptor(), field!(Descriptor.readable));
        let is_in_list = self.fits(list.value, access.bytes(), readable);
        self.guard(is_in_list, done);

        let index = self.address(source.args[0], &list).load(&mut self.b, access.ty);
        let (mut pointer, mut actual) = (self.defined(index), Vec::new());
        for (position, &value) in gather.chain.iter().enumerate() {
            if position > 0 {
                pointer = self.pure(value, &function[value]);
            }
            actual.push((value, self.values[value].replace(pointer.clone())));
        }
        actual.into_iter().for_each(|(value, lowered)| self.values[value] = lowered);

        let old = function[inst].args[0];
        let address = self.address(old, &pointer);
        self.fetch(address);
        if plan.undefined {
            self.with_shadow(old, &pointer, Self::fetch);
        }
        if let Some(granule) = plan.granule {
            let cells = self.fixed(pointer.descriptor(), field!(Descriptor.cells));
            let cell =
                element(&mut self.b, cells, pointer.value, plan.cell_bytes() / u64::from(granule));
            self.fetch(Address(cell, 0));
        }
        self.join(done);
    }

    fn fetch(&mut self, Address(base, offset): Address) {
        self.b.effect(Op::Machine(Machine::Prefetch(offset)), &[base]);
    }
}
