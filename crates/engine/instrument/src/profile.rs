//! Emits the code that records the addresses that each work-item uses, for the profiler.

use clscope_abi::field;
use clscope_ir::{BinaryOp, Value};
use clscope_profile::{Position, Word};

use crate::address::{Address, element};
use crate::instrumenter::Instrumenter;

impl Instrumenter<'_> {
    /// Writes the operands that the profiler wants from this instruction into the work-item's record.
    pub(crate) fn record(&mut self, inst: Value) {
        let Some(probes) = self.tables.probes.clone() else { return };
        let Some((first, words)) = probes.words.get(&inst) else { return };
        let records = self.fixed(self.context, field!(Context.records));
        let record =
            Address(element(&mut self.b, records, self.item, 8 * probes.record_words as u64), 0);
        for (&word, index) in words.iter().zip(*first as u64..) {
            let bits = match word {
                Word::Pointer(pointer) => self.position(pointer),
                Word::Integer(integer) => self.get(integer).value,
            };
            record.plus(8 * index).store(&mut self.b, bits);
        }
    }

    fn position(&mut self, old: Value) -> Value {
        let pointer = self.get(old);
        let (space, id) = match self.only_object(old) {
            Some(id) => {
                (self.word(self.kernel.objects.all[id].space as u64), self.word(id.as_u32().into()))
            }
            None => (
                self.fixed(pointer.descriptor(), field!(Descriptor.space)),
                self.fixed(pointer.descriptor(), field!(Descriptor.id)),
            ),
        };
        let space = self.b.binary_with(BinaryOp::Shl, space, Position::SPACE_SHIFT);
        let id = self.b.binary_with(BinaryOp::Shl, id, Position::OFFSET_BITS);
        let object = self.b.binary(BinaryOp::Or, space, id);
        let mask = (1 << Position::OFFSET_BITS) - 1;
        let offset = self.b.binary_with(BinaryOp::And, pointer.value, mask);
        self.b.binary(BinaryOp::Or, object, offset)
    }
}
