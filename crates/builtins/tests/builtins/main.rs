//! Evaluates expansions on seeded inputs, beside plain definitions in wider arithmetic.

mod conversions;
mod images;
mod integers;
mod math;
mod printing;
mod signatures;

use clscope_builtins::opencl_std::{self, Instruction};
use clscope_builtins::{Error, Shape};
use clscope_ir::{Builder, Function, Op, Type, Value};

type Operand<'a> = (Type, &'a [u64]);

/// The lanes of an expansion's result, followed by those that it stores. On constant operands the
/// builder folds everything.
fn evaluate(
    operands: &[Operand],
    expand: impl FnOnce(&mut Builder, &[Vec<Value>]) -> Result<Vec<Value>, Error>,
) -> Vec<u64> {
    let mut builder = Builder::new(Function::new("test"));
    let constants =
        |&(ty, lanes): &Operand| lanes.iter().map(|&x| builder.constant(ty, x)).collect();
    let operands: Vec<_> = operands.iter().map(constants).collect();
    let mut lanes = expand(&mut builder, &operands).unwrap();
    let stores = builder.function.insts().filter(|(_, inst)| matches!(inst.op, Op::Store(_)));
    lanes.extend(stores.flat_map(|(_, store)| &store.args[1..]));
    lanes.into_iter().map(|lane| builder.known(lane).unwrap()).collect()
}

fn run(op: Instruction, operands: &[Operand], result: Shape) -> Vec<u64> {
    evaluate(operands, |builder, operands| opencl_std::expand(builder, op, operands, &[], result))
}

/// Random bits, often at or beside a power of two or its negation.
fn awkward_bits(random: &mut fastrand::Rng, ty: Type) -> u64 {
    let near_power = (1u64 << random.u32(..ty.bits())).wrapping_add_signed(random.i64(-2..=2));
    let choices = [random.u64(..), random.u64(..) >> random.u32(..64), near_power, !near_power];
    choices[random.usize(..4)] & ty.mask()
}
