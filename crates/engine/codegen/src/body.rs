//! Translates values, blocks and exits into Cranelift's IR.

use clscope_ir::{Block, Edge, Exit, ExitKind, Function, Op, Type, Value};
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_entity::SecondaryMap;
use cranelift_frontend::{FunctionBuilder, Switch};

use crate::arithmetic::Arithmetic;

/// The state of one function's translation.
pub struct Body<'a, 'b> {
    pub b: &'a mut FunctionBuilder<'b>,
    pub isa: &'a OwnedTargetIsa,
    pub function: &'a Function,
    pub values: SecondaryMap<Value, Option<ir::Value>>,
    pub blocks: SecondaryMap<Block, Option<ir::Block>>,
}

pub fn machine_type(ty: Type) -> ir::Type {
    match ty {
        Type::Void | Type::Bool | Type::I8 => types::I8,
        Type::I16 => types::I16,
        Type::I32 => types::I32,
        Type::I64 | Type::Ptr => types::I64,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
    }
}

impl<'b> Body<'_, 'b> {
    pub fn arithmetic(&mut self) -> Arithmetic<'_, 'b> {
        Arithmetic { b: self.b, isa: self.isa, function: self.function }
    }

    pub fn block(&mut self, block: Block) -> ir::Block {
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

    pub fn value(&mut self, value: Value) -> ir::Value {
        let undefined = matches!(self.function[value].op, Op::Undef(_)).then_some(0);
        match (self.function.constant(value).or(undefined), self.function[value].ty) {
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

    fn edge(&mut self, edge: &Edge) -> (ir::Block, Vec<BlockArg>) {
        (self.block(edge.block), edge.args.iter().map(|&arg| self.value(arg).into()).collect())
    }

    pub fn exit(&mut self, exit: &Exit) {
        let edges: Vec<_> = exit.edges.iter().map(|edge| self.edge(edge)).collect();
        self.leave(exit, &edges);
    }

    /// Translates an exit whose edges have been translated already.
    pub fn leave(&mut self, exit: &Exit, edges: &[(ir::Block, Vec<BlockArg>)]) {
        let tested = exit.args.first().map(|&arg| self.value(arg));
        match (&exit.kind, tested, edges) {
            (ExitKind::Jump, _, [(block, args)]) => _ = self.b.ins().jump(*block, args),
            (ExitKind::Branch, Some(tested), [(yes, yes_args), (no, no_args)]) => {
                self.b.ins().brif(tested, *yes, yes_args, *no, no_args);
            }
            (ExitKind::Switch(cases), Some(tested), _) => self.switch(tested, cases, edges),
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
