//! Core SPIR-V instructions that expand to more than one IR operation.

use clscope_ir::{Builder, Type, Value};
use spirv::Op;

use crate::call::{self, Call, Lanes, is_integer};
use crate::float::{self, is_nan};
use crate::term::{Sign, Term};
use crate::{Error, Shape, geometric, integer, math, require};

/// Expands `FRem`, `FMod`, `Dot`, `IsNan`, `IsInf`, `IsFinite`, `IsNormal`, `SignBitSet`,
/// `LessOrGreater`, `Ordered`, `Unordered`, `BitReverse`, `BitFieldInsert`, `BitFieldSExtract`,
/// `BitFieldUExtract` and `QuantizeToF16`.
pub fn expand(
    builder: &mut Builder,
    op: Op,
    operands: &[Vec<Value>],
    result: Shape,
) -> Result<Vec<Value>, Error> {
    call::expand(builder, operands, result, |call| apply(call, op))
}

fn apply<'a>(call: &Call<'a>, op: Op) -> Lanes<'a> {
    let is_field =
        |base, offset, count| base == call.ty && [base, offset, count].map(is_integer) == [true; 3];
    let extract = |sign| {
        let accepted = |[base, offset, count]: [Type; 3]| is_field(base, offset, count);
        call.map(accepted, |operands| integer::extract_field(sign, operands))
    };
    match op {
        Op::FRem => call.binary(math::FMOD),
        Op::FMod => call.floats(floored_remainder),
        Op::Dot => geometric::dot(call),
        Op::IsNan => call.of_floats(|[x]| is_nan(x)),
        Op::IsInf => call.of_floats(|[x]| float::is_infinite(x)),
        Op::IsFinite => call.of_floats(|[x]| float::is_finite(x)),
        Op::IsNormal => call.of_floats(|[x]| float::is_normal(x)),
        Op::SignBitSet => call.of_floats(|[x]| x.top_bit()),
        Op::LessOrGreater => call.of_floats(|operands| {
            let [x, y] = operands.map(Term::widen);
            x.below(y) | x.above(y)
        }),
        Op::Ordered => call.of_floats(|[x, y]| !(is_nan(x) | is_nan(y))),
        Op::Unordered => call.of_floats(|[x, y]| is_nan(x) | is_nan(y)),
        Op::BitReverse => call.integers(|[x]| integer::reverse(x, 1)),
        Op::BitFieldSExtract => extract(Sign::Signed),
        Op::BitFieldUExtract => extract(Sign::Unsigned),
        Op::BitFieldInsert => call.map(
            |[base, field, offset, count]| field == base && is_field(base, offset, count),
            integer::insert_field,
        ),
        Op::QuantizeToF16 => {
            require(call.ty == Type::F32)?;
            call.floats(|[x]| {
                let half = x.narrow(Type::I16);
                half.replace_if((half & 0x7C00).equals(0), half & 0x8000).widen()
            })
        }
        _ => Err(Error::Unsupported),
    }
}

/// The remainder that has the divisor's sign.
fn floored_remainder([x, y]: [Term; 2]) -> Term {
    let rest = math::FMOD.call(&[x, y]);
    rest.replace_if(rest.differs(0.0) & rest.top_bit().differs(y.top_bit()), rest + y)
        .with_sign_of(y)
}
