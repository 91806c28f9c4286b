//! The operations that have no fast path, because the run-time always carries them out.

use clscope_abi::{Reason, Request, SPIN_LIMIT, Suspension, field};
use clscope_analysis::Role;
use clscope_ir::sync::CollectiveOp;
use clscope_ir::{BinaryOp, Block, Comparison, Fault, Machine, Op, Type, Value};

use crate::address::Address;
use crate::instrumenter::Instrumenter;
use crate::lowered::Lowered;

impl Instrumenter<'_> {
    /// The operands that pass `args` to the run-time. A value that is no pointer is passed with its
    /// definedness if `as_scalar` accepts its index, and as one word otherwise.
    pub(crate) fn operands(
        &mut self,
        args: &[Value],
        as_scalar: impl Fn(usize) -> bool,
    ) -> Vec<Value> {
        let mut operands = Vec::new();
        for (index, &arg) in args.iter().enumerate() {
            let lowered = self.get(arg);
            match lowered.object {
                Some(_) => operands.extend(self.pointer_operands(arg)),
                None if as_scalar(index) => operands.extend(self.scalar_operands(&lowered)),
                None => operands.push(lowered.value),
            }
        }
        operands
    }

    /// Emits a request that carries out a whole instruction, with all its operands.
    pub(crate) fn delegate(&mut self, inst: Value, request: Request) {
        let operands = self.operands(&self.kernel.function[inst].args, |_| true);
        self.request(request, &operands);
    }

    pub(crate) fn check(&mut self, fault: Fault, condition: Value) {
        let condition = self.get(condition);
        let (holds, defined) = (self.b.not(condition.value), self.is_defined(&condition));
        // An undefined divisor is reported as such, while an overflow of undefined values is
        // ignored.
        let passes = if fault == Fault::DivisionByZero {
            self.b.binary(BinaryOp::And, holds, defined)
        } else {
            let undefined = self.b.not(defined);
            self.b.binary(BinaryOp::Or, holds, undefined)
        };
        self.report_unless(passes, Request::Fault(fault), condition.shadow.origin);
    }

    pub(crate) fn rendezvous(
        &mut self,
        block: Block,
        value: Value,
        reason: Reason,
    ) -> Vec<Lowered> {
        let inst = &self.kernel.function[value];
        let (ty, count) = match reason {
            Reason::Collective(it) if it.op == CollectiveOp::Ballot => (Type::I32, 4),
            Reason::Collective(it) => (it.ty, it.lanes.into()),
            Reason::AsyncCopy { .. } => (Type::I64, 1),
            Reason::Barrier | Reason::AsyncWait | Reason::Spin | Reason::Turn { .. } => {
                (Type::Void, 0)
            }
        };
        let loops = self.kernel.sync.counted_loops.iter().zip(&self.counters);
        let enclosing = loops.filter(|(found, _)| found.blocks.contains(&block));
        let mut operands: Vec<Value> =
            enclosing.map(|(_, &slot)| self.slots.get(&mut self.b, slot)).collect();
        let counters = operands.len();
        operands.extend(
            self.operands(&inst.args, |index| index > 0 && matches!(reason, Reason::Collective(_))),
        );
        // The results overwrite the operands, so the area must be large enough for both.
        operands.resize(operands.len().max(3 * count as usize), self.word(0));
        self.suspend(Suspension { counters, reason }, &operands);
        (0..count).map(|index| self.result_of(value, self.exchange(), index, ty)).collect()
    }

    fn exchange(&self) -> Address {
        Address(self.frame, self.tables.exchange as i32)
    }

    pub(crate) fn suspend(&mut self, suspension: Suspension, operands: &[Value]) {
        let step = self.step(suspension, self.exchange(), operands);
        self.tables.suspensions.push(step);
        self.b.effect(Op::Machine(Machine::Suspend(self.tables.suspensions.len() as u32)), &[]);
    }

    /// Emits the head of a loop, which counts the iteration, answers a poll for the launch's
    /// progress, and yields now and then if the loop may be waiting for another work-item.
    pub(crate) fn begin_iteration(&mut self, header: Block) {
        let (kernel, block) = (self.kernel, &self.kernel.function[header]);
        let places = [block.exit.loc]
            .into_iter()
            .chain(block.insts.iter().map(|&it| kernel.function[it].loc));
        self.b.loc = places
            .into_iter()
            .find(|&loc| kernel.locations[loc].line != 0)
            .unwrap_or(block.exit.loc);
        if let Some(index) =
            kernel.sync.counted_loops.iter().position(|found| found.header == header)
        {
            let count = self.slots.get(&mut self.b, self.counters[index]);
            let count = self.b.binary_with(BinaryOp::Add, count, 1);
            self.slots.set(&self.b, self.counters[index], count);
        }
        let interrupt = self.fixed(self.context, field!(Context.interrupt));
        let asked = Address(interrupt, 0).load(&mut self.b, Type::I32);
        let quiet = self.b.compare_with(Comparison::Eq, asked, 0);
        if kernel.role == Role::Interruptible {
            self.return_unless(quiet);
        } else if kernel.role == Role::Checked && !kernel.sync.barrier_loops.contains(&header) {
            self.unless(quiet, |this| this.request(Request::Poll, &[]));
        }
        if kernel.sync.spin_loops.contains(&header) {
            let spins_left = Address(self.context, field!(Context.spins_left));
            let left = spins_left.load(&mut self.b, Type::I64);
            let left = self.b.binary_with(BinaryOp::Sub, left, 1);
            spins_left.store(&mut self.b, left);
            let may_continue = self.b.compare_with(Comparison::Ne, left, 0);
            self.unless(may_continue, |this| {
                spins_left.store_constant(&mut this.b, Type::I64, SPIN_LIMIT);
                this.suspend(Suspension { counters: 0, reason: Reason::Spin }, &[]);
            });
        }
    }
}
