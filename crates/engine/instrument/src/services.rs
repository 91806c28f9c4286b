//! Operations that the run-time always carries out, at once or while the work-item waits.

use clscope_abi::{PATIENCE, Reason, Request, Suspension, field};
use clscope_analysis::Role;
use clscope_ir::sync::CollectiveOp;
use clscope_ir::{BinaryOp, Block, Comparison, Fault, Machine, Op, Type, Value};
use clscope_passes::Root;

use crate::emit::Address;
use crate::{Instrumenter, Lowered};

impl Instrumenter<'_> {
    /// Pointers as pointers, and the rest as scalars or as bare values.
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

    fn results(&mut self, inst: Value, area: Address, ty: Type, count: u64) -> Vec<Lowered> {
        (0..count).map(|index| self.result_of(inst, area, index, ty)).collect()
    }

    pub(crate) fn service(&mut self, value: Value) -> Vec<Lowered> {
        let inst = &self.kernel.function[value];
        let (request, ty, count) = match inst.op {
            Op::Fence if self.plan.synchronises => (Request::Fence, Type::Void, 0),
            Op::AssertionFailed => (Request::AssertionFailed, Type::Void, 0),
            Op::Printf(ref arguments) => (Request::Printf(arguments.clone()), Type::I32, 1),
            _ => {
                match inst.op {
                    Op::Copy { align } | Op::Fill { align } => self.copy_or_fill(value, align),
                    Op::Begin(id) => self.begin(Root::Variable(id)),
                    Op::End(id) => self.set_death_flag(Root::Variable(id), true),
                    Op::Check(fault) => self.check(fault, inst.args[0]),
                    Op::Machine(Machine::Request(probe)) => self.probe(probe),
                    _ => {}
                }
                return Vec::new();
            }
        };
        let operands = self.operands(&inst.args, |_| true);
        self.request(request, &operands);
        self.results(value, self.scratch(), ty, count)
    }

    fn check(&mut self, fault: Fault, condition: Value) {
        let condition = self.get(condition);
        let (holds, defined) = (self.b.not(condition.value), self.is_defined(&condition));
        // An undefined divisor is a finding of its own; an undefined overflow is none.
        let passes = if fault == Fault::DivisionByZero {
            self.b.binary(BinaryOp::And, holds, defined)
        } else {
            let undefined = self.b.not(defined);
            self.b.binary(BinaryOp::Or, holds, undefined)
        };
        self.report_unless(passes, Request::Fault(fault), condition.shadow.origin);
    }

    pub(crate) fn rendezvous(&mut self, block: Block, value: Value) -> Vec<Lowered> {
        let inst = &self.kernel.function[value];
        let (reason, ty, count) = match inst.op {
            Op::Collective(it) if it.op == CollectiveOp::Ballot => {
                (Reason::Collective(it), Type::I32, 4)
            }
            Op::Collective(it) => (Reason::Collective(it), it.ty, it.lanes.into()),
            Op::AsyncCopy { element } => (Reason::AsyncCopy { element }, Type::I64, 1),
            Op::AsyncWait => (Reason::AsyncWait, Type::Void, 0),
            _ => (Reason::Barrier, Type::Void, 0),
        };
        let loops = self.kernel.waiting.counted.iter().zip(&self.counters);
        let enclosing = loops.filter(|(found, _)| found.blocks.contains(&block));
        let mut operands: Vec<Value> =
            enclosing.map(|(_, &slot)| self.slots.get(&mut self.b, slot)).collect();
        let counters = operands.len();
        operands.extend(
            self.operands(&inst.args, |index| index > 0 && matches!(reason, Reason::Collective(_))),
        );
        // Results take the operands' place.
        operands.resize(operands.len().max(3 * count as usize), self.word(0));
        self.suspend(Suspension { counters, reason }, &operands);
        self.results(value, self.exchange(), ty, count)
    }

    fn exchange(&self) -> Address {
        Address(self.frame, self.tables.exchange as i32)
    }

    fn suspend(&mut self, suspension: Suspension, operands: &[Value]) {
        let step = self.step(suspension, self.exchange(), operands);
        self.tables.suspensions.push(step);
        self.b.effect(Op::Machine(Machine::Suspend(self.tables.suspensions.len() as u32)), &[]);
    }

    /// A loop says where it is when asked, and gives way if it may be waiting for someone.
    pub(crate) fn begin_iteration(&mut self, header: Block) {
        let (kernel, block) = (self.kernel, &self.kernel.function[header]);
        let places = [block.exit.loc]
            .into_iter()
            .chain(block.insts.iter().map(|&it| kernel.function[it].loc));
        self.b.loc = places
            .into_iter()
            .find(|&loc| kernel.locations[loc].line != 0)
            .unwrap_or(block.exit.loc);
        if let Some(index) = kernel.waiting.counted.iter().position(|found| found.header == header)
        {
            let count = self.slots.get(&mut self.b, self.counters[index]);
            let count = self.b.binary_with(BinaryOp::Add, count, 1);
            self.slots.set(&self.b, self.counters[index], count);
        }
        let interrupt = self.fixed(self.context, field!(Context.interrupt));
        let asked = Address(interrupt, 0).load(&mut self.b, Type::I32);
        let quiet = self.b.compare_with(Comparison::Eq, asked, 0);
        if kernel.role == Role::Skimmed {
            self.return_unless(quiet);
        } else if kernel.role == Role::Checked && !kernel.waiting.in_step.contains(&header) {
            self.unless(quiet, |this| this.request(Request::Poll, &[]));
        }
        if kernel.waiting.spins.contains(&header) {
            let patience = Address(self.context, field!(Context.patience));
            let left = patience.load(&mut self.b, Type::I64);
            let left = self.b.binary_with(BinaryOp::Sub, left, 1);
            patience.store(&mut self.b, left);
            let patient = self.b.compare_with(Comparison::Ne, left, 0);
            self.unless(patient, |this| {
                patience.store_constant(&mut this.b, Type::I64, PATIENCE);
                this.suspend(Suspension { counters: 0, reason: Reason::Spin }, &[]);
            });
        }
    }
}
