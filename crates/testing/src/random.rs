//! Seeded random functions that the interpreter can run. Nothing in them is folded, and they favour
//! the constants and shapes that the simplifier has rules for.

use clscope_ir::Type::{self, Bool, F32, F64, I8, I16, I32, I64, Ptr, Void};
use clscope_ir::{Access, BinaryOp, Block, Builder, Comparison, Conversion, Edge, ExitKind, Fault};
use clscope_ir::{Function, Loc, Op, Value, Variable, VariableId};
use fastrand::Rng;

use crate::interpret::{BUFFER_BYTES, interpret};
use crate::operations::{BINARY, COMPARISONS, INTEGERS, NUMBERS, UNARY};

const PARAMETERS: [Type; 8] = [I64, I32, I32, I16, I8, Bool, F32, F64];
const VARIABLES: u32 = 3;

/// One block of arithmetic, which returns every value that it computes.
pub fn random_expressions(seed: u64) -> Function {
    let mut generator = Generator::new(seed);
    for _ in 0..12 {
        let ty = generator.any_type();
        generator.value(ty, 4);
    }
    generator.b.exit(ExitKind::Return, &generator.available, Vec::new());
    generator.b.function
}

/// Branches, loops and memory accesses, all inside one outer loop, as in an instrumented kernel.
pub fn random_function(seed: u64) -> Function {
    let mut generator = Generator::new(seed);
    for _ in 0..VARIABLES {
        let (name, bytes, declared) = (String::new(), BUFFER_BYTES as u64, Loc::default());
        let variable = Variable { name, bytes, align: 8, copies: 1, source_type: None, declared };
        let id = generator.b.function.variables.push(variable);
        generator.emit(Op::Begin(id), &[], Void);
        if generator.random.u8(..4) != 0 {
            generator.move_whole(Op::Argument(0), Op::Variable(id));
        }
    }
    let trips = generator.b.binary_with(BinaryOp::And, generator.available[0], 3);
    generator.counted_loop(trips, 3);
    // The trace then shows what every variable ends with.
    for id in generator.b.function.variables.keys() {
        generator.move_whole(Op::Variable(id), Op::Argument(0));
    }
    let results = [I32, I64].map(|ty| generator.value(ty, 1));
    generator.b.exit(ExitKind::Return, &results, Vec::new());
    generator.b.function
}

/// Panics unless `changed` is valid, and behaves like the random function `original` on some inputs.
#[track_caller]
pub fn assert_same_behaviour(original: &Function, changed: &Function) {
    changed.validate().unwrap_or_else(|invalid| panic!("{invalid}, made from\n{original}"));
    let mut random = Rng::with_seed(original.values.len() as u64);
    for _ in 0..6 {
        let arguments = PARAMETERS.map(|ty| awkward_bits(&mut random, ty));
        let [before, after] = [original, changed].map(|function| interpret(function, &arguments));
        assert_eq!(before, after, "on {arguments:x?},\n{original}\nbecame\n{changed}");
    }
}

/// Random bits that are often zero, one, all ones, or near a power of two.
fn awkward_bits(random: &mut Rng, ty: Type) -> u64 {
    let power = 1u64 << random.u32(..ty.bits());
    let choices = [0, 1, u64::MAX, power, power - 1, random.u64(..8), random.u64(..)];
    random.choice(choices).unwrap() & ty.mask()
}

struct Generator {
    b: Builder,
    random: Rng,
    /// The numbers and `Bool`s whose definitions dominate the current block.
    available: Vec<Value>,
    /// The counters of the enclosing loops, which are below 4.
    counters: Vec<Value>,
}

impl Generator {
    fn new(seed: u64) -> Generator {
        let mut b = Builder::new(Function::new(format!("seed_{seed}")));
        let available = PARAMETERS.map(|ty| b.function.add_param(b.block, ty)).to_vec();
        Generator { b, random: Rng::with_seed(seed), available, counters: Vec::new() }
    }

    fn pick<T: Copy>(&mut self, all: &[T], is_wanted: impl Fn(T) -> bool) -> Option<T> {
        self.random.choice(all.iter().copied().filter(|&it| is_wanted(it)).collect::<Vec<_>>())
    }

    fn any<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())]
    }

    fn any_type(&mut self) -> Type {
        self.any(&PARAMETERS)
    }

    /// Appends an instruction without the builder's folding.
    fn emit(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let value = self.b.function.create(op, args, ty, Loc::default());
        self.b.function[self.b.block].insts.push(value);
        self.available.extend((ty != Void && ty != Ptr).then_some(value));
        value
    }

    /// A constant, an earlier value, or an expression of at most this depth.
    fn value(&mut self, ty: Type, depth: u32) -> Value {
        let choice = self.random.u8(..if depth == 0 { 3 } else { 8 });
        if choice == 0 {
            return self.b.constant(ty, awkward_bits(&mut self.random, ty));
        }
        if choice < 3 {
            let mut earlier = self.available.clone();
            earlier.retain(|&value| self.b.ty(value) == ty);
            // Recent values are favoured, so that an operation often meets its own operands again.
            return self
                .any(&earlier[earlier.len().saturating_sub(if choice == 1 { 3 } else { 99 })..]);
        }
        let (op, operands) = self.operation(ty);
        let depths = [depth - 1, self.random.u32(..depth), 0, 0];
        let args: Vec<_> =
            operands.iter().zip(depths).map(|(&ty, it)| self.value(ty, it)).collect();
        self.emit(op, &args, ty)
    }

    /// An operation that gives `ty`, and the types of its operands.
    fn operation(&mut self, ty: Type) -> (Op, Vec<Type>) {
        use BinaryOp::{Add, And, Or, Sub, Xor};
        let is_float = ty.is_float();
        let found = match self.random.u8(..10) {
            0 => Some((Op::Select, vec![Bool, ty, ty])),
            1..=3 if ty == Bool => Some((Op::Binary(self.any(&[And, Or, Xor])), vec![ty; 2])),
            _ if ty == Bool => {
                let from = self.any_type();
                let test = self.pick(COMPARISONS, |it| it.takes_floats() == from.is_float());
                test.map(|test| (Op::Compare(test), vec![from; 2]))
            }
            1 => (self.pick(UNARY, |it| it.takes_floats() == is_float))
                .map(|op| (Op::Unary(op), vec![ty])),
            2 | 3 => self.conversion(ty),
            4 if !is_float => self.pick(INTEGERS, |it| it.bits() >= ty.bits()).map(|from| {
                (Op::Slice(self.random.u64(..=from.bytes() - ty.bytes()) as u8), vec![from])
            }),
            5 if !is_float => Type::integer(ty.bytes() / 2).map(|half| (Op::Concat, vec![half; 2])),
            6 | 7 if !is_float => {
                Some((Op::Binary(self.any(&[Add, Sub, And, Or, Xor])), vec![ty; 2]))
            }
            _ => (self.pick(BINARY, |it| it.takes_floats() == is_float))
                .map(|op| (Op::Binary(op), vec![ty; 2])),
        };
        found.unwrap_or_else(|| self.operation(ty))
    }

    fn conversion(&mut self, to: Type) -> Option<(Op, Vec<Type>)> {
        use Conversion::*;
        let from = self.pick(&PARAMETERS, |it| it != to)?;
        let choices: &[_] = match (from.is_float(), to.is_float()) {
            _ if from.as_integer() == to.as_integer() && self.random.bool() => &[Bitcast],
            (false, false) if from.bits() > to.bits() => &[Truncate],
            (false, false) => &[ZeroExtend, SignExtend],
            (true, true) => &[FloatResize],
            (false, true) if from != Bool => &[SignedToFloat, UnsignedToFloat],
            (true, false) if to.bits() >= 32 => &[FloatToSigned, FloatToUnsigned],
            _ => return None,
        };
        Some((Op::Convert(self.any(choices)), vec![from]))
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.u32(2 * depth / 3..=2 * depth) {
            match self.random.u8(..if depth == 0 { 8 } else { 12 }) {
                0..=5 => self.access(),
                6 => self.copy_or_fill(),
                7 => {
                    let fails = self.value(Bool, 2);
                    self.emit(Op::Check(Fault::DivisionByZero), &[fails], Void);
                }
                8 => {
                    let trips = self.b.constant(I64, self.random.u64(1..=4));
                    self.counted_loop(trips, depth - 1);
                }
                _ => self.conditional(depth - 1),
            }
        }
    }

    /// A pointer to `bytes` bytes with this alignment, in the buffer or in a variable.
    fn pointer(&mut self, in_buffer: bool, bytes: u64, align: u64) -> Value {
        let variable = VariableId::from_u32(self.random.u32(..VARIABLES));
        let base =
            self.emit(if in_buffer { Op::Argument(0) } else { Op::Variable(variable) }, &[], Ptr);
        let last = (BUFFER_BYTES as u64 - bytes) / align;
        let offset = match self.counters.last() {
            Some(&counter) if last >= 3 && self.random.u8(..8) == 0 => {
                self.b.binary_with(BinaryOp::Mul, counter, align)
            }
            _ => self.b.constant(I64, align * self.random.u64(..=last.min(3))),
        };
        self.emit(Op::Offset, &[base, offset], Ptr)
    }

    fn access(&mut self) {
        let (ty, in_buffer) = (self.any(NUMBERS), self.random.u8(..3) == 0);
        let access = Access::new(ty, self.random.u32(1..=2), ty.bytes() as u32);
        let mut args = vec![self.pointer(in_buffer, access.bytes(), ty.bytes())];
        if self.random.bool() {
            args.extend((0..access.lanes).map(|_| self.value(ty, 2)));
            self.emit(Op::Store(access), &args, Void);
        } else {
            let load = self.emit(Op::Load(access), &args, Void);
            let lanes = (0..access.lanes).map(|lane| self.emit(Op::Part(lane), &[load], ty));
            let lanes: Vec<_> = lanes.collect();
            // Storing the lanes in the buffer makes what was loaded visible in the trace.
            let seen = self.pointer(true, access.bytes(), ty.bytes());
            self.emit(Op::Store(access), &[&[seen], &lanes[..]].concat(), Void);
        }
    }

    fn copy_or_fill(&mut self) {
        let align = self.any(&[1, 8]);
        let count = self.random.u64(1..=12).next_multiple_of(align);
        let (to, bytes) = (self.pointer(false, count, align), self.b.constant(I64, count));
        let (op, source) = match self.random.u8(..3) {
            0 => (Op::Fill { align: align as u32 }, self.b.constant(I8, self.random.u64(..))),
            _ => (Op::Copy { align: align as u32 }, self.pointer(false, count, align)),
        };
        self.emit(op, &[to, source, bytes], Void);
    }

    /// Copies a whole variable to or from the buffer, as one vector.
    fn move_whole(&mut self, from: Op, to: Op) {
        let (from, to) = (self.emit(from, &[], Ptr), self.emit(to, &[], Ptr));
        let access = Access::new(I64, BUFFER_BYTES as u32 / 8, 8);
        let lanes = self.b.load(from, access);
        self.b.store(to, access, &lanes);
    }

    /// Starts a block whose parameters have these types.
    fn enter(&mut self, block: Block, types: &[Type]) -> Vec<Value> {
        self.b.block = block;
        let params: Vec<_> = types.iter().map(|&ty| self.b.function.add_param(block, ty)).collect();
        self.available.extend(&params);
        params
    }

    /// A branch or a switch whose arms each pass one value to the block where they join.
    fn conditional(&mut self, depth: u32) {
        let (kind, tested, count) = match self.random.u8(..4) {
            0 => (ExitKind::Switch(vec![0, 1]), self.value(I8, 1), 3),
            _ => (ExitKind::Branch, self.value(Bool, 2), 2),
        };
        let arms: Vec<_> = (0..count).map(|_| self.b.new_block()).collect();
        self.b.exit(kind, &[tested], arms.iter().map(|&arm| arm.into()).collect());
        let (join, ty, outer) = (self.b.new_block(), self.any_type(), self.available.len());
        for arm in arms {
            self.enter(arm, &[]);
            self.b.function[arm].cold = self.random.u8(..5) == 0;
            self.statements(depth);
            let result = self.value(ty, 2);
            self.b.jump(join, &[result]);
            self.available.truncate(outer);
        }
        self.enter(join, &[ty]);
    }

    /// A loop that runs `trips` times, but at least once, and carries one value.
    fn counted_loop(&mut self, trips: Value, depth: u32) {
        let (header, after, ty) = (self.b.new_block(), self.b.new_block(), self.any_type());
        let first = [self.b.constant(I64, 0), self.value(ty, 0)];
        self.b.jump(header, &first);
        let counter = self.enter(header, &[I64, ty])[0];
        self.counters.push(counter);
        self.statements(depth);
        self.access();
        self.counters.pop();
        let args = vec![self.b.binary_with(BinaryOp::Add, counter, 1), self.value(ty, 2)];
        let goes_on = self.b.compare(Comparison::ULt, args[0], trips);
        self.b.branch(goes_on, Edge { block: header, args }, after);
        self.enter(after, &[]);
    }
}
