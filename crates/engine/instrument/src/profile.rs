//! Emits the code that logs the blocks and addresses that each work-item visits, for the profiler.

use std::mem::offset_of;

use clscope_abi::{Request, field};
use clscope_ir::{BinaryOp, Block, Comparison, Type, Value};
use clscope_profile::{Lane, Position, Word};

use crate::address::{Address, element};
use crate::instrumenter::Instrumenter;

impl Instrumenter<'_> {
    /// Appends the block's record to the work-item's log, and returns the record's address.
    pub(crate) fn begin_record(&mut self, block: Block) -> Option<Address> {
        let probes = self.tables.probes.clone()?;
        let number = probes.numbers[block];
        let lanes = self.fixed(self.context, field!(Context.lanes));
        let lane = element(&mut self.b, lanes, self.item, size_of::<Lane>() as u64);
        let [cursor, limit] =
            [offset_of!(Lane, cursor), offset_of!(Lane, limit)].map(|at| Address(lane, at as i32));
        let (place, limit) =
            (cursor.load(&mut self.b, Type::I64), limit.load(&mut self.b, Type::I64));
        let has_room = self.b.compare(Comparison::ULe, place, limit);
        self.unless(has_room, |this| this.request(Request::LogFull, &[]));

        let record = Address(cursor.load(&mut self.b, Type::I64), 0);
        let next = record.plus(8 * probes.blocks[number as usize].words as u64).value(&mut self.b);
        cursor.store(&mut self.b, next);
        record.store_constant(&mut self.b, Type::I64, number.into());
        Some(record)
    }

    /// Writes the operands that the profiler wants from this instruction into its block's record.
    pub(crate) fn record(&mut self, record: Option<Address>, inst: Value) {
        let (Some(record), Some(probes)) = (record, self.tables.probes.clone()) else { return };
        let Some((first, words)) = probes.words.get(&inst) else { return };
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
