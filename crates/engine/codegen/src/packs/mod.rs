//! Translates vectorized code into Cranelift's IR. The code abandons a pack by returning.

mod lanes;
mod memory;
mod vectors;

use clscope_abi::LANES;
use clscope_ir::{Block, Comparison, Edge, ExitKind, Function, Inst, Machine, Op, Type, Value};
use clscope_passes::{Cfg, varying};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use cranelift_entity::SecondaryMap;
use cranelift_frontend::FunctionBuilder;

use super::translate::Translator;
use super::{Target, machine_type};
use lanes::{LaneForm, Lanes, vector_type};

struct PackTranslator<'a, 'b> {
    /// Translates the instructions whose operands are the same in all lanes.
    single: Translator<'a, 'b>,
    function: &'a Function,
    varies: SecondaryMap<Value, bool>,
    logs_stores: bool,
    lanes: SecondaryMap<Value, Option<Lanes>>,
    /// The offset of each context word that the pack writes, with the stack slot that holds the
    /// word's value as of the last commit.
    shared_words: Vec<(i32, ir::StackSlot)>,
    abandon: ir::Block,
}

pub(super) fn translate(b: &mut FunctionBuilder, target: &Target, function: &Function) {
    let cfg = Cfg::new(function);
    let single = Translator::new(b, target, function);
    let mut packer = PackTranslator {
        abandon: single.body.b.create_block(),
        varies: varying(function, &cfg),
        logs_stores: function
            .insts()
            .any(|(_, it)| matches!(it.op, Op::Machine(Machine::Store(_)))),
        lanes: SecondaryMap::new(),
        shared_words: Vec::new(),
        single,
        function,
    };
    cfg.order[1..].iter().for_each(|&block| packer.declare(block));
    cfg.order.iter().for_each(|&block| packer.block(block));
    let abandon = packer.abandon;
    packer.b().set_cold_block(abandon);
    packer.b().switch_to_block(abandon);
    packer.restore_shared_words();
    b.ins().return_(&[]);
}

impl<'b> PackTranslator<'_, 'b> {
    fn b(&mut self) -> &mut FunctionBuilder<'b> {
        self.single.body.b
    }

    /// The types of the Cranelift values that pass one block parameter.
    fn parts_of(&self, param: Value) -> Vec<ir::Type> {
        let ty = self.function[param].ty;
        match vector_type(ty) {
            _ if !self.varies[param] => vec![machine_type(ty)],
            Some(vector) => vec![vector],
            None => vec![machine_type(ty); LANES],
        }
    }

    fn declare(&mut self, block: Block) {
        let copy = self.b().create_block();
        for &param in &self.function[block].params {
            self.parts_of(param)
                .into_iter()
                .for_each(|ty| _ = self.b().append_block_param(copy, ty));
        }
        self.single.body.blocks[block] = Some(copy);
    }

    fn block(&mut self, block: Block) {
        let (data, copy) = (&self.function[block], self.single.body.block(block));
        self.b().switch_to_block(copy);
        if block == self.function.entry() {
            self.find_shared_words();
        }
        let mut given = self.b().block_params(copy).to_vec().into_iter();
        for &param in &data.params {
            let parts: Vec<_> = given.by_ref().take(self.parts_of(param).len()).collect();
            let ty = self.function[param].ty;
            let lanes = match parts[..] {
                [only] if self.varies[param] => self.of_vector(only, ty),
                [only] => self.of_single(only, ty),
                _ => self.of_each(std::array::from_fn(|lane| parts[lane]), ty),
            };
            self.define(param, lanes);
        }
        for &value in &data.insts {
            self.inst(value).into_iter().for_each(|lanes| self.define(value, lanes));
        }
        if data.exit.kind == ExitKind::Unreachable {
            let abandon = self.abandon;
            self.b().ins().jump(abandon, &[]);
            return;
        }
        let edges: Vec<_> = data.exit.edges.iter().map(|edge| self.edge(edge)).collect();
        self.single.body.leave(&data.exit, &edges);
    }

    fn define(&mut self, value: Value, lanes: Lanes) {
        (self.lanes[value], self.single.body.values[value]) = (Some(lanes), Some(lanes.each[0]));
    }

    fn edge(&mut self, edge: &Edge) -> (ir::Block, Vec<BlockArg>) {
        let mut args = Vec::new();
        for (&param, &arg) in self.function[edge.block].params.iter().zip(&edge.args) {
            let lanes = self.get(arg);
            match lanes.vector {
                _ if !self.varies[param] => args.push(lanes.each[0]),
                Some(vector) => args.push(vector),
                None => args.extend(lanes.each),
            }
        }
        (self.single.body.block(edge.block), args.into_iter().map(Into::into).collect())
    }

    fn inst(&mut self, value: Value) -> Option<Lanes> {
        let inst = &self.function[value];
        let is_single = !inst.args.iter().any(|&arg| self.varies[arg]);
        match inst.op {
            Op::Machine(Machine::Guard(test)) => self.guard(test, inst, is_single),
            Op::Machine(Machine::Commit) => self.commit(inst.args[0]),
            Op::Machine(Machine::Uniform) => return Some(self.uniform(inst.args[0])),
            Op::Machine(Machine::Strided(stride)) => {
                return Some(self.strided(inst.args[0], stride));
            }
            _ if is_single => return self.single.inst(inst).map(|it| self.of_single(it, inst.ty)),
            Op::Machine(Machine::Store(offset)) => self.store(inst, offset, true),
            Op::Machine(Machine::Prefetch(offset)) => self.prefetch(inst.args[0], offset),
            Op::Machine(Machine::UnloggedStore(offset)) => self.store(inst, offset, false),
            Op::Machine(
                Machine::Load(offset) | Machine::Restore(offset) | Machine::Fixed(offset),
            ) => {
                return Some(self.load(inst, offset));
            }
            _ => return Some(self.compute(inst)),
        }
        None
    }

    fn compute(&mut self, inst: &Inst) -> Lanes {
        let args: Vec<Lanes> = inst.args.iter().map(|&arg| self.get(arg)).collect();
        if let Some(vector) = self.on_vectors(inst, &args) {
            return self.of_vector(vector, inst.ty);
        }
        let each = std::array::from_fn(|lane| {
            let args: Vec<ir::Value> = args.iter().map(|arg| arg.each[lane]).collect();
            self.single.body.arithmetic().translate(inst, &args)
        });
        self.of_each(each, inst.ty)
    }

    fn abandon_unless(&mut self, condition: ir::Value) {
        let (next, abandon) = (self.b().create_block(), self.abandon);
        self.b().ins().brif(condition, next, &[], abandon, &[]);
        self.b().switch_to_block(next);
    }

    fn guard(&mut self, test: Comparison, inst: &Inst, is_single: bool) {
        let args = [0, 1].map(|index| self.get(inst.args[index]));
        if let [Some(left), Some(right)] = args.map(|it| it.vector)
            && args.iter().any(|it| matches!(it.form, LaneForm::Vector))
        {
            let holds = self.single.body.arithmetic().compare(test, left, right);
            let lanes = self.b().ins().vhigh_bits(types::I32, holds);
            let all = self.b().ins().icmp_imm_u(IntCC::Equal, lanes, (1 << LANES) - 1);
            return self.abandon_unless(all);
        }
        for lane in 0..if is_single { 1 } else { LANES } {
            let [left, right] = args.map(|it| it.each[lane]);
            let holds = self.single.body.arithmetic().compare(test, left, right);
            self.abandon_unless(holds);
        }
    }

    fn uniform(&mut self, value: Value) -> Lanes {
        let (lanes, ty) = (self.get(value), self.function[value].ty);
        let (Type::Bool, LaneForm::Vector, Some(mask)) = (ty, lanes.form, lanes.vector) else {
            for &other in &lanes.each[1..] {
                let is_equal = self.b().ins().icmp(IntCC::Equal, lanes.each[0], other);
                self.abandon_unless(is_equal);
            }
            return self.of_single(lanes.each[0], ty);
        };
        // Adding 1 clears the middle bits of the mask exactly if all lanes or none are set.
        let set = self.b().ins().vhigh_bits(types::I32, mask);
        let carried = self.b().ins().iadd_imm_u(set, 1);
        let between = self.b().ins().band_imm_u(carried, (1 << LANES) - 2);
        let is_unanimous = self.b().ins().icmp_imm_u(IntCC::Equal, between, 0);
        self.abandon_unless(is_unanimous);
        let is_set = self.b().ins().icmp_imm_u(IntCC::NotEqual, set, 0);
        self.of_single(is_set, ty)
    }
}
