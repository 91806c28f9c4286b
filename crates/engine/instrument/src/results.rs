//! Merges the results of an operation's fast and slow paths.

use clscope_abi::field;
use clscope_ir::{BinaryOp, Block, Type, Value};

use crate::address::Address;
use crate::instrumenter::Instrumenter;
use crate::lowered::Lowered;
use crate::shadow_needs::Level;

/// The block in which an operation's paths merge, and the type and count of its results.
#[derive(Clone, Copy)]
pub(crate) struct Merge {
    pub ty: Type,
    pub count: u32,
    block: Block,
    level: Level,
}

impl Instrumenter<'_> {
    pub(crate) fn merge_for(&mut self, inst: Value, ty: Type, count: u32) -> Merge {
        Merge { ty, count, block: self.b.new_block(), level: self.needs.levels[inst] }
    }

    pub(crate) fn leave_with(&mut self, merge: Merge, results: &[Lowered]) {
        let mut args = Vec::new();
        for result in results {
            args.push(result.value);
            self.pass_shadow(merge.level, result, &mut args);
        }
        self.b.jump(merge.block, &args);
    }

    pub(crate) fn leave_with_defined(&mut self, merge: Merge, values: &[Value]) {
        let results: Vec<Lowered> = values.iter().map(|&value| self.defined(value)).collect();
        self.leave_with(merge, &results);
    }

    /// Ends the path that counts a repeated bad read. Each result is the made-up `value`, and the
    /// work-item is marked as poisoned.
    pub(crate) fn leave_poisoned(&mut self, merge: Merge, value: Value) {
        let yes = self.word(1);
        self.note(field!(Context.is_poisoned), yes);
        let rows = Address(self.context, field!(Context.poisoned)).load(&mut self.b, Type::I64);
        let row = self.latest_repeat_slot() as u64 * self.plan.most_items();
        let own = Address(self.b.binary(BinaryOp::Add, rows, self.item), 0).plus(row);
        own.store_constant(&mut self.b, Type::I8, 1);
        self.leave_with_defined(merge, &vec![value; merge.count as usize]);
    }

    /// Ends the slow path with the results of its request, and continues in the merge block.
    pub(crate) fn finish_with_answer(&mut self, merge: Merge) -> Vec<Lowered> {
        let answer = |index| self.scalar_result(self.scratch(), index, merge.ty);
        let results: Vec<Lowered> = (0..merge.count.into()).map(answer).collect();
        self.leave_with(merge, &results);
        self.b.block = merge.block;
        let param = |_| {
            let value = self.b.function.add_param(merge.block, merge.ty);
            Lowered {
                shadow: self.shadow_params(merge.block, merge.level, merge.ty),
                ..self.defined(value)
            }
        };
        (0..merge.count).map(param).collect()
    }

    /// Loads one result of a request. Its shadow is dropped if the result is always defined.
    pub(crate) fn result_of(
        &mut self,
        inst: Value,
        area: Address,
        index: u64,
        ty: Type,
    ) -> Lowered {
        let result = self.scalar_result(area, index, ty);
        if self.needs.levels[inst] == Level::Defined { self.defined(result.value) } else { result }
    }
}
