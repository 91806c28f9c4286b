//! Binary operators on numbers, vectors and pointers.

use clscope_ir::debug::Encoding;

use crate::types::{Number, Scalar, Ty};
use crate::value::Place;
use crate::{Evaluator, Result, Value};

const COMPARISONS: [&str; 6] = ["==", "!=", "<", ">", "<=", ">="];

impl Evaluator<'_> {
    /// Applies implicit conversions: an array decays to a pointer, and a SYCL wrapper to its value.
    pub(crate) fn as_operand(&mut self, value: Value) -> Result<Value> {
        if value.ty.scalar(self.debug).is_some() {
            return Ok(value);
        }
        let value = self.as_sycl_number(value)?;
        Ok(match (value.ty.shape(self.debug), value.address()) {
            (Ty::Array(element, ..), address) => Value::pointer(Ty::Pointer(element), address),
            _ => value,
        })
    }

    pub(crate) fn binary(&mut self, operator: &str, left: Value, right: Value) -> Result<Value> {
        let (left, right) = (self.as_operand(left)?, self.as_operand(right)?);
        if let Some((lane, lanes)) = self.lanes(&left).or_else(|| self.lanes(&right)) {
            return self.by_lanes(operator, Ty::Vector(lane, lanes.len() as u64), [left, right]);
        }
        let ((a_ty, a), (b_ty, b)) = (self.load(&left)?, self.load(&right)?);
        let compares = COMPARISONS.contains(&operator);
        if !compares && [&left, &right].iter().any(|side| side.ty.is_pointer(self.debug)) {
            return self.move_pointer(operator, [(left, a), (right, b)]);
        }
        let ty = if matches!(operator, "<<" | ">>") { a_ty.promoted() } else { a_ty.common(b_ty) };
        let result = a.zip(b).map(|(a, b)| apply(operator, ty, a, b)).transpose()?;
        Ok(Value::number(if compares { Scalar::INT } else { ty }, result))
    }

    fn by_lanes(&mut self, operator: &str, ty: Ty, sides: [Value; 2]) -> Result<Value> {
        let [left, right] = sides.map(|side| self.cast(ty.clone(), vec![side]));
        let [(lane, left), (_, right)] =
            [left?, right?].map(|side| self.lanes(&side).expect("it was cast to a vector"));
        // In OpenCL C, a lane of a vector comparison is -1 when true.
        let compares = COMPARISONS.contains(&operator);
        let result = if compares { Scalar { encoding: Encoding::Signed, ..lane } } else { lane };
        let mut lanes = Vec::new();
        for (a, b) in left.iter().zip(&right) {
            let both = self.load(a)?.1.zip(self.load(b)?.1);
            let number = both.map(|(a, b)| apply(operator, lane, a, b)).transpose()?;
            let negate = |it: Number| if compares { Number::Integer(-it.integer()) } else { it };
            lanes.push(Value::number(result, number.map(negate)));
        }
        Ok(Value::vector(result, lanes))
    }

    fn move_pointer(&self, operator: &str, sides: [(Value, Option<Number>); 2]) -> Result<Value> {
        let stride = |value: &Value| match value.ty.shape(self.debug) {
            Ty::Pointer(to) => Some(i128::from(to.size(self.debug).clamp(1, 1 << 60))),
            _ => None,
        };
        let [(left, a), (right, b)] = sides;
        let both = a.zip(b).map(|(a, b)| (a.integer(), b.integer()));
        let is_whole = [a, b].iter().all(|side| !matches!(side, Some(Number::Float(_))));
        let (ty, result) = match (stride(&left), operator, stride(&right)) {
            _ if !is_whole => return Err("a pointer can be moved only by an integer".into()),
            (Some(size), "-", Some(_)) => {
                let distance = both.map(|(a, b)| Number::Integer((a - b) / size));
                return Ok(Value::number(Scalar::LONG, distance));
            }
            (Some(size), "+", None) => (left.ty, both.map(|(a, b)| a + b * size)),
            (Some(size), "-", None) => (left.ty, both.map(|(a, b)| a - b * size)),
            (None, "+", Some(size)) => (right.ty, both.map(|(a, b)| a * size + b)),
            _ => return Err(format!("`{operator}` doesn't apply to these pointers")),
        };
        let address = result.map(|address| Scalar::ULONG.convert(Number::Integer(address)));
        Ok(Value { ty, place: Place::Computed(address) })
    }
}

fn apply(operator: &str, ty: Scalar, a: Number, b: Number) -> Result<Number> {
    let (a, b) = (ty.convert(a), ty.convert(b));
    let order = match (a, b) {
        (Number::Integer(a), Number::Integer(b)) => Some(a.cmp(&b)),
        _ => a.float().partial_cmp(&b.float()),
    };
    let holds = |test: fn(std::cmp::Ordering) -> bool| i128::from(order.is_some_and(test));
    let (x, y, count) = (a.integer(), b.integer(), b.integer() as u32 % (8 * u32::from(ty.bytes)));
    Ok(Number::Integer(match operator {
        "==" => holds(|order| order.is_eq()),
        "!=" => 1 - holds(|order| order.is_eq()),
        "<" => holds(|order| order.is_lt()),
        ">" => holds(|order| order.is_gt()),
        "<=" => holds(|order| order.is_le()),
        ">=" => holds(|order| order.is_ge()),
        _ if ty.is_float() => {
            return Ok(Number::Float(match operator {
                "+" => a.float() + b.float(),
                "-" => a.float() - b.float(),
                "*" => a.float() * b.float(),
                "/" => a.float() / b.float(),
                _ => return Err(format!("`{operator}` needs integers")),
            }));
        }
        "/" | "%" if y == 0 => return Err("division by zero".into()),
        "+" => x + y,
        "-" => x - y,
        "*" => x.wrapping_mul(y),
        "/" => x / y,
        "%" => x % y,
        "&" => x & y,
        "|" => x | y,
        "^" => x ^ y,
        "<<" => x << count,
        _ => x >> count,
    }))
}
