//! The pure LLVM intrinsics that optimised modules keep as imports.

use clscope_ir::{Builder, Type, Value};

use crate::call::{self, Call, Lanes, is_integer, is_real};
use crate::convert::{Rounding, float_to_integer};
use crate::integer::{self, Checked};
use crate::opencl_std::{self, Instruction};
use crate::term::Sign::{self, Signed, Unsigned};
use crate::term::Term;
use crate::{Error, Shape, float, require};

/// `name` is the full name, such as `llvm.usub.sat.i32`. For a `with.overflow` function, `result`
/// describes the numeric result, and the returned lanes end with the `Bool` overflow flags.
pub fn expand(
    builder: &mut Builder,
    name: &str,
    operands: &[Vec<Value>],
    result: Shape,
) -> Result<Vec<Value>, Error> {
    let name = name.strip_prefix("llvm.").ok_or(Error::Unsupported)?;
    let is_type = |word: &str| word.get(1..).is_some_and(|rest| rest.starts_with(char::is_numeric));
    let words: Vec<_> = name.split('.').take_while(|word| !is_type(word)).collect();
    call::expand(builder, operands, result, |call| apply(call, &words.join(".")))
}

fn apply<'a>(call: &Call<'a>, name: &str) -> Lanes<'a> {
    let same_as = |op| opencl_std::apply(call, op, None);
    // These intrinsics' last operand only says which inputs give poison, so it is ignored.
    let without_flag = |op| opencl_std::apply(&call.split_last(Type::Bool)?.0, op, None);
    match name {
        "abs" => without_flag(Instruction::s_abs),
        "ctlz" => without_flag(Instruction::clz),
        "cttz" => without_flag(Instruction::ctz),
        "ctpop" => same_as(Instruction::popcount),
        "smax" => same_as(Instruction::s_max),
        "smin" => same_as(Instruction::s_min),
        "umax" => same_as(Instruction::u_max),
        "umin" => same_as(Instruction::u_min),
        "sadd.sat" => same_as(Instruction::s_add_sat),
        "ssub.sat" => same_as(Instruction::s_sub_sat),
        "uadd.sat" => same_as(Instruction::u_add_sat),
        "usub.sat" => same_as(Instruction::u_sub_sat),
        "bitreverse" => call.integers(|[x]| integer::reverse(x, 1)),
        "bswap" => call.integers(|[x]| integer::reverse(x, 8)),
        "fshl" => call.integers(integer::funnel_left),
        "fshr" => call.integers(integer::funnel_right),
        "expect" => call.map(|_| true, |[x, _]| x),
        "scmp" => three_way(call, Signed),
        "ucmp" => three_way(call, Unsigned),
        "sadd.with.overflow" => with_overflow(call, Signed, integer::checked_add),
        "smul.with.overflow" => with_overflow(call, Signed, integer::checked_mul),
        "ssub.with.overflow" => with_overflow(call, Signed, integer::checked_sub),
        "uadd.with.overflow" => with_overflow(call, Unsigned, integer::checked_add),
        "umul.with.overflow" => with_overflow(call, Unsigned, integer::checked_mul),
        "usub.with.overflow" => with_overflow(call, Unsigned, integer::checked_sub),

        "ceil" => same_as(Instruction::ceil),
        "copysign" => same_as(Instruction::copysign),
        "cos" => same_as(Instruction::cos),
        "exp" => same_as(Instruction::exp),
        "exp10" => same_as(Instruction::exp10),
        "exp2" => same_as(Instruction::exp2),
        "fabs" => same_as(Instruction::fabs),
        "floor" => same_as(Instruction::floor),
        "fma" | "fmuladd" => same_as(Instruction::fma),
        "ldexp" => same_as(Instruction::ldexp),
        "log" => same_as(Instruction::log),
        "log10" => same_as(Instruction::log10),
        "log2" => same_as(Instruction::log2),
        "maxnum" => same_as(Instruction::fmax),
        "minnum" => same_as(Instruction::fmin),
        "nearbyint" | "rint" | "roundeven" => same_as(Instruction::rint),
        "pow" => same_as(Instruction::pow),
        "powi" => same_as(Instruction::pown),
        "round" => same_as(Instruction::round),
        "sin" => same_as(Instruction::sin),
        "sqrt" => same_as(Instruction::sqrt),
        "tan" => same_as(Instruction::tan),
        "trunc" => same_as(Instruction::trunc),
        "maximum" => call.floats(float::maximum),
        "minimum" => call.floats(float::minimum),
        "arithmetic.fence" | "canonicalize" => call.float_bits(|[x]| x),
        "fptosi.sat" => saturated(call, Signed),
        "fptoui.sat" => saturated(call, Unsigned),
        "is.fpclass" => {
            let (call, classes) = call.split_last(Type::I32)?;
            let classes = classes.builder().known(classes.value).ok_or(Error::WrongOperands)?;
            call.of_floats(|[x]| float::is_in_classes(x, classes))
        }

        "vector.reduce.add" => reduce(call, |x, y| x + y),
        "vector.reduce.and" => reduce(call, |x, y| x & y),
        "vector.reduce.mul" => reduce(call, |x, y| x * y),
        "vector.reduce.or" => reduce(call, |x, y| x | y),
        "vector.reduce.smax" => reduce(call, |x, y| integer::max(Signed, x, y)),
        "vector.reduce.smin" => reduce(call, |x, y| integer::min(Signed, x, y)),
        "vector.reduce.umax" => reduce(call, |x, y| integer::max(Unsigned, x, y)),
        "vector.reduce.umin" => reduce(call, |x, y| integer::min(Unsigned, x, y)),
        "vector.reduce.xor" => reduce(call, |x, y| x ^ y),
        _ => Err(Error::Unsupported),
    }
}

fn with_overflow<'a>(
    call: &Call<'a>,
    sign: Sign,
    operation: fn(Sign, Term<'a>, Term<'a>) -> Checked<'a>,
) -> Lanes<'a> {
    let accepted = |types| is_integer(call.ty) && types == [call.ty; 2];
    let pairs = call.map(accepted, |[x, y]| operation(sign, x, y))?;
    let (results, flags): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    Ok([results, flags].concat())
}

fn three_way<'a>(call: &Call<'a>, sign: Sign) -> Lanes<'a> {
    let less = |x, y| integer::less(sign, x, y).resize(call.ty, Unsigned);
    let accepted = |[x, y]: [Type; 2]| is_integer(call.ty) && is_integer(x) && x == y;
    call.map(accepted, |[x, y]| less(y, x) - less(x, y))
}

fn saturated<'a>(call: &Call<'a>, sign: Sign) -> Lanes<'a> {
    let accepted = |[x]: [Type; 1]| is_integer(call.ty) && is_real(x);
    call.map(accepted, |[x]| float_to_integer(x, sign, call.ty, Rounding::RTZ, true))
}

fn reduce<'a>(call: &Call<'a>, step: fn(Term<'a>, Term<'a>) -> Term<'a>) -> Lanes<'a> {
    let [lanes] = call.vectors()?;
    require(is_integer(lanes[0].ty))?;
    Ok(lanes.iter().copied().reduce(step).into_iter().collect())
}
