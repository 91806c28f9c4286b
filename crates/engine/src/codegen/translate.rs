//! Blocks, exits and memory operations, from our IR into Cranelift's.

use clscope_ir::{Block, Edge, Exit, ExitKind, Function, Inst, Machine, Op, Type, Value};
use clscope_passes::Cfg;
use cranelift_codegen::ir::{self, AtomicRmwOp, BlockArg, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::SecondaryMap;
use cranelift_frontend::{FunctionBuilder, Switch};
use smallvec::SmallVec;

use super::arithmetic::Arithmetic;
use super::{Target, call, signature};

struct Translator<'a, 'b> {
    b: &'a mut FunctionBuilder<'b>,
    target: &'a Target,
    function: &'a Function,
    context: ir::Value,
    values: SecondaryMap<Value, Option<ir::Value>>,
    blocks: SecondaryMap<Block, Option<ir::Block>>,
}

pub(super) fn machine_type(ty: Type) -> ir::Type {
    match ty {
        Type::Void | Type::Bool | Type::I8 => types::I8,
        Type::I16 => types::I16,
        Type::I32 => types::I32,
        Type::I64 | Type::Ptr => types::I64,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
    }
}

pub(super) fn translate(b: &mut FunctionBuilder, target: &Target, function: &Function) {
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    let context = b.block_params(entry)[0];
    let (values, blocks) = Default::default();
    let mut translator = Translator { b, target, function, context, values, blocks };
    translator.blocks[function.entry()] = Some(entry);
    for block in Cfg::new(function).order {
        let copy = translator.block(block);
        translator.b.switch_to_block(copy);
        for &value in &function[block].insts {
            translator.values[value] = translator.inst(&function[value]);
        }
        translator.exit(&function[block].exit);
    }
}

impl Translator<'_, '_> {
    fn block(&mut self, block: Block) -> ir::Block {
        *self.blocks[block].get_or_insert_with(|| {
            let copy = self.b.create_block();
            for &param in &self.function[block].params {
                self.values[param] =
                    Some(self.b.append_block_param(copy, machine_type(self.function[param].ty)));
            }
            if self.function[block].cold {
                self.b.set_cold_block(copy);
            }
            copy
        })
    }

    fn value(&mut self, value: Value) -> ir::Value {
        match (self.function.constant(value), self.function[value].ty) {
            (Some(bits), Type::F32) => {
                self.b.ins().f32const(ir::immediates::Ieee32::with_bits(bits as u32))
            }
            (Some(bits), Type::F64) => {
                self.b.ins().f64const(ir::immediates::Ieee64::with_bits(bits))
            }
            (Some(bits), ty) => self.b.ins().iconst(machine_type(ty), bits as i64),
            (None, _) => self.values[value].expect("a value is made before it is used"),
        }
    }

    fn inst(&mut self, inst: &Inst) -> Option<ir::Value> {
        let args: SmallVec<[ir::Value; 4]> = inst.args.iter().map(|&arg| self.value(arg)).collect();
        let Op::Machine(op) = inst.op else {
            let arithmetic =
                Arithmetic { b: self.b, isa: &self.target.isa, function: self.function };
            return Some(arithmetic.translate(inst, &args));
        };
        let (ty, checked) = (machine_type(inst.ty), MemFlagsData::new().with_notrap());
        Some(match op {
            Machine::Context => self.context,
            Machine::Fixed(offset) => {
                self.b.ins().load(ty, checked.with_readonly().with_can_move(), args[0], offset)
            }
            Machine::Load(offset) => self.b.ins().load(ty, checked, args[0], offset),
            Machine::CompareSwap => self.b.ins().atomic_cas(checked, args[0], args[1], args[2]),
            Machine::FetchAdd => {
                self.b.ins().atomic_rmw(ty, checked, AtomicRmwOp::Add, args[0], args[1])
            }
            Machine::Store(offset) => {
                self.b.ins().store(checked, args[1], args[0], offset);
                return None;
            }
            Machine::Request(number) => {
                let args =
                    [self.context, self.b.ins().iconst(types::I64, i64::from(number)), args[0]];
                return call(
                    self.b,
                    signature(CallConv::PreserveAll, 3, 0),
                    self.target.gate.address(),
                    &args,
                );
            }
            Machine::Suspend(_) => unreachable!("suspensions have become returns"),
        })
    }

    fn edge(&mut self, edge: &Edge) -> (ir::Block, Vec<BlockArg>) {
        (self.block(edge.block), edge.args.iter().map(|&arg| self.value(arg).into()).collect())
    }

    fn exit(&mut self, exit: &Exit) {
        let tested = exit.args.first().map(|&arg| self.value(arg));
        let edges: Vec<_> = exit.edges.iter().map(|edge| self.edge(edge)).collect();
        match (&exit.kind, tested, &edges[..]) {
            (ExitKind::Jump, _, [(block, args)]) => _ = self.b.ins().jump(*block, args),
            (ExitKind::Branch, Some(tested), [(yes, yes_args), (no, no_args)]) => {
                self.b.ins().brif(tested, *yes, yes_args, *no, no_args);
            }
            (ExitKind::Switch(cases), Some(tested), _) => self.switch(tested, cases, &edges),
            _ => _ = self.b.ins().return_(&[]),
        }
    }

    fn switch(&mut self, tested: ir::Value, cases: &[u64], edges: &[(ir::Block, Vec<BlockArg>)]) {
        let landings: Vec<ir::Block> = edges.iter().map(|_| self.b.create_block()).collect();
        let mut switch = Switch::new();
        for (&case, &landing) in cases.iter().zip(&landings) {
            if !switch.entries().contains_key(&case.into()) {
                switch.set_entry(case.into(), landing);
            }
        }
        switch.emit(self.b, tested, landings[cases.len()]);
        for (landing, (block, args)) in landings.into_iter().zip(edges) {
            self.b.switch_to_block(landing);
            self.b.ins().jump(*block, args);
        }
    }
}
