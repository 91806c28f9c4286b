//! Appends instructions to a function, folding what is already known.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::arithmetic::float_bits;
use crate::{Access, BinaryOp, Block, BlockData, Comparison, Conversion, Edge, Exit, ExitKind};
use crate::{Function, Loc, Native, Op, Type, UnaryOp, Value};

pub struct Builder {
    pub function: Function,
    /// The block to which instructions are appended.
    pub block: Block,
    /// The source location that new instructions get.
    pub loc: Loc,
    constants: FxHashMap<(Type, u64), Value>,
}

impl Builder {
    /// Starts at the end of the entry block.
    pub fn new(function: Function) -> Builder {
        let block = function.entry();
        Builder { function, block, loc: Loc::default(), constants: FxHashMap::default() }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    /// The bits of a value, if it is a constant.
    pub fn known(&self, value: Value) -> Option<u64> {
        self.function.constant(value)
    }

    /// Appends an instruction, or returns a constant or an existing value that equals it.
    pub fn emit(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        if let Op::Const(bits) = op {
            return self.constant(ty, bits);
        }
        if op.is_literal() {
            return self.function.create(op, args, ty, self.loc);
        }
        self.simplify(&op, args, ty).unwrap_or_else(|| {
            let value = self.function.create(op, args, ty, self.loc);
            self.function[self.block].insts.push(value);
            value
        })
    }

    /// Adds an instruction that has no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.emit(op, args, Type::Void);
    }

    /// Adds an instruction that has several results.
    pub fn parts(&mut self, op: Op, args: &[Value], types: &[Type]) -> Vec<Value> {
        let producer = self.emit(op, args, Type::Void);
        (0..).zip(types).map(|(index, &ty)| self.emit(Op::Part(index), &[producer], ty)).collect()
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        let create = || self.function.create(Op::Const(bits), &[], ty, Loc::default());
        *self.constants.entry((ty, bits)).or_insert_with(create)
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, float_bits(ty, value))
    }

    pub fn boolean(&mut self, value: bool) -> Value {
        self.constant(Type::Bool, value.into())
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.emit(Op::Undef(None), &[], ty)
    }

    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.emit(Op::Unary(op), &[a], self.ty(a))
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), &[a, b], self.ty(a))
    }

    /// `binary` with a constant right operand.
    pub fn binary_with(&mut self, op: BinaryOp, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.binary_with(BinaryOp::Xor, a, u64::MAX)
    }

    pub fn compare(&mut self, test: Comparison, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(test), &[a, b], Type::Bool)
    }

    /// `compare` with a constant right operand.
    pub fn compare_with(&mut self, test: Comparison, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.compare(test, a, b)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.emit(Op::Select, &[condition, yes, no], self.ty(yes))
    }

    pub fn native(&mut self, native: &'static Native, args: &[Value]) -> Value {
        self.emit(Op::Native(native), args, native.result)
    }

    pub fn convert(&mut self, how: Conversion, a: Value, to: Type) -> Value {
        if self.ty(a) == to { a } else { self.emit(Op::Convert(how), &[a], to) }
    }

    /// Extends or truncates an integer.
    pub fn resize(&mut self, a: Value, to: Type, signed: bool) -> Value {
        let how = match (self.ty(a).bits() > to.bits(), signed) {
            (true, _) => Conversion::Truncate,
            (false, true) => Conversion::SignExtend,
            (false, false) => Conversion::ZeroExtend,
        };
        self.convert(how, a, to)
    }

    /// The same bytes as another type of the same size.
    pub fn reinterpret(&mut self, a: Value, to: Type) -> Value {
        match (self.ty(a), to) {
            (from, _) if from == to => a,
            (Type::Bool, _) => self.convert(Conversion::ZeroExtend, a, to),
            (_, Type::Bool) => self.compare_with(Comparison::Ne, a, 0),
            (Type::Ptr, _) => {
                let address = self.convert(Conversion::PtrToInt, a, Type::I64);
                self.reinterpret(address, to)
            }
            (_, Type::Ptr) => {
                let address = self.reinterpret(a, Type::I64);
                self.convert(Conversion::IntToPtr, address, to)
            }
            _ => self.convert(Conversion::Bitcast, a, to),
        }
    }

    /// Moves a pointer by a constant number of bytes.
    pub fn offset_by(&mut self, pointer: Value, bytes: u64) -> Value {
        let bytes = self.constant(Type::I64, bytes);
        self.emit(Op::Offset, &[pointer, bytes], Type::Ptr)
    }

    pub fn load(&mut self, pointer: Value, access: Access) -> Vec<Value> {
        self.parts(Op::Load(access), &[pointer], &vec![access.ty; access.lanes as usize])
    }

    pub fn store(&mut self, pointer: Value, access: Access, lanes: &[Value]) {
        self.effect(Op::Store(access), &[&[pointer], lanes].concat());
    }

    pub fn new_block(&mut self) -> Block {
        self.function.blocks.push(BlockData::default())
    }

    /// Ends the current block.
    pub fn exit(&mut self, kind: ExitKind, args: &[Value], edges: Vec<Edge>) {
        let args = SmallVec::from_slice(args);
        self.function[self.block].exit = Exit { kind, args, edges, loc: self.loc };
    }

    pub fn jump(&mut self, block: Block, args: &[Value]) {
        self.exit(ExitKind::Jump, &[], vec![Edge { block, args: args.to_vec() }]);
    }

    pub fn branch(&mut self, condition: Value, yes: impl Into<Edge>, no: impl Into<Edge>) {
        match self.known(condition) {
            Some(0) => self.exit(ExitKind::Jump, &[], vec![no.into()]),
            Some(_) => self.exit(ExitKind::Jump, &[], vec![yes.into()]),
            None => self.exit(ExitKind::Branch, &[condition], vec![yes.into(), no.into()]),
        }
    }
}
