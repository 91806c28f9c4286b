//! The fast paths of copies and fills that involve a private variable, as initializers do.

use clscope_abi::Request;
use clscope_analysis::copy_unit;
use clscope_ir::{Access, BinaryOp, Block, Op, Space, Type, Value};

use crate::access::chunks;
use crate::instrumenter::Instrumenter;
use crate::place::{Exits, Intent};

/// A longer copy or fill is left to the run-time, where the cost of a request no longer matters.
const MAX_BYTES: u64 = 512;

impl Instrumenter<'_> {
    pub(crate) fn copy_or_fill(&mut self, inst: Value, align: u32) {
        let (function, args) = (&self.kernel.function, &self.kernel.function[inst].args);
        let (bytes, is_copy) =
            (function.constant(args[2]), matches!(function[inst].op, Op::Copy { .. }));
        let (slow, done) = (self.cold_block(), self.b.new_block());
        let pointers = &args[..if is_copy { 2 } else { 1 }];
        match bytes.filter(|&bytes| (1..=MAX_BYTES).contains(&bytes) && self.is_unshared(pointers))
        {
            Some(bytes) => {
                self.copy_inline(inst, Access::new(Type::I8, bytes as u32, align), is_copy, slow);
                self.b.jump(done, &[]);
            }
            None => self.b.jump(slow, &[]),
        }
        self.b.block = slow;
        let (operands, unit) = (self.operands(args, |_| true), copy_unit(align, bytes));
        let request =
            if is_copy { Request::Copy { align, unit } } else { Request::Fill { align, unit } };
        self.request(request, &operands);
        self.join(done);
    }

    /// Whether the objects that these pointers reach can neither overlap nor race.
    fn is_unshared(&self, pointers: &[Value]) -> bool {
        let ids: Option<Vec<_>> = pointers.iter().map(|&it| self.only_object(it)).collect();
        ids.is_some_and(|ids| {
            ids.iter().any(|&id| self.kernel.objects.all[id].space == Space::Private)
                && ids.iter().all(|&id| self.plan.object(id).granule.is_none())
                && ids.get(1) != ids.first()
        })
    }

    fn copy_inline(&mut self, inst: Value, access: Access, is_copy: bool, slow: Block) {
        let args = &self.kernel.function[inst].args;
        let [to, source] = [0, 1].map(|index| self.get(args[index]));
        let scalars: Vec<Value> = if is_copy {
            self.guard_place(args[1], &source, access, Intent::READ, Exits::only(slow));
            self.with_shadow(args[1], &source, |this, it| {
                this.guard_bits(it, access.bytes(), slow)
            });
            let from = self.address(args[1], &source);
            chunks(access.bytes()).map(|(at, ty)| from.plus(at).load(&mut self.b, ty)).collect()
        } else {
            self.guard_defined(std::slice::from_ref(&source), slow);
            let byte = self.b.resize(source.value, Type::I64, false);
            let word = self.b.binary_with(BinaryOp::Mul, byte, 0x0101_0101_0101_0101);
            chunks(access.bytes()).map(|(_, ty)| self.b.resize(word, ty, false)).collect()
        };
        self.guard_place(args[0], &to, access, Intent::WRITE, Exits::only(slow));
        self.write(inst, &to, &scalars, None, slow);
    }
}
