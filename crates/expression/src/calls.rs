//! The functions that an expression may call. None runs the kernel's code.

use clscope_ir::debug::Encoding;

use crate::types::{Number, Scalar, Ty};
use crate::{Evaluator, Ids, Result, Value};

type Function = fn(f64) -> f64;

const MATH: [(&str, Function); 10] = [
    ("fabs", f64::abs),
    ("sqrt", f64::sqrt),
    ("floor", f64::floor),
    ("ceil", f64::ceil),
    ("round", f64::round),
    ("exp", f64::exp),
    ("log", f64::ln),
    ("log2", f64::log2),
    ("sin", f64::sin),
    ("cos", f64::cos),
];

impl Ids {
    /// A work-item function's value in each dimension, and its value for a dimension beyond those.
    fn by_dimension(&self, function: &str) -> Option<([u64; 3], u64)> {
        Some(match function {
            "get_global_id" => (self.global_id, 0),
            "get_local_id" => (self.local_id, 0),
            "get_group_id" | "get_group" => (self.group_id, 0),
            "get_global_offset" => (self.global_offset, 0),
            "get_global_size" | "get_global_range" => (self.global_size, 1),
            "get_local_size" | "get_local_range" => (self.local_size, 1),
            "get_enqueued_local_size" => (self.enqueued_local_size, 1),
            "get_num_groups" | "get_group_range" => (self.group_count, 1),
            _ => return None,
        })
    }

    fn single(&self, function: &str) -> Option<u64> {
        let (size, items) = (self.sub_group_size.max(1), self.local_size.iter().product::<u64>());
        Some(match function {
            "get_work_dim" => self.dimensions,
            "get_global_linear_id" => self.global_linear_id,
            "get_local_linear_id" => self.local_linear_id,
            "get_max_sub_group_size" => size,
            "get_sub_group_size" => size.min(items - self.local_linear_id / size * size),
            "get_num_sub_groups" => items.div_ceil(size),
            "get_sub_group_id" => self.local_linear_id / size,
            "get_sub_group_local_id" => self.local_linear_id % size,
            _ => return None,
        })
    }
}

impl Evaluator<'_> {
    pub(crate) fn call(&mut self, name: &str, arguments: Vec<Value>) -> Result<Value> {
        if name.starts_with("get_") {
            return self.work_item_function(name, &arguments);
        }
        let named = |prefix| name.strip_prefix(prefix).and_then(Ty::builtin);
        if let Some(ty) = named("convert_").or_else(|| named("")) {
            return self.cast(ty, arguments);
        }
        let mut numbers = Vec::new();
        for argument in arguments {
            let operand = self.as_operand(argument)?;
            numbers.push(self.load(&operand)?);
        }
        let test = |number: Option<Number>, holds: fn(f64) -> bool| {
            Value::number(Scalar::INT, number.map(|it| Number::Integer(holds(it.float()).into())))
        };
        let math = MATH.into_iter().find(|(own, _)| *own == name);
        Ok(match (name, &numbers[..], named("as_"), math) {
            (_, &[(from, x)], Some(Ty::Scalar(to)), _) if from.bytes == to.bytes => {
                Value::number(to, x.map(|x| to.decode(from.encode(x))))
            }
            (_, &[(ty, x)], _, Some((_, function))) => {
                let ty = if ty.is_float() { ty } else { Scalar::DOUBLE };
                Value::number(ty, x.map(|x| Number::Float(function(x.float()))))
            }
            ("abs", &[(ty, x)], ..) if ty.is_float() => {
                Value::number(ty, x.map(|x| Number::Float(x.float().abs())))
            }
            ("abs", &[(ty, x)], ..) => {
                let ty = Scalar { encoding: Encoding::Unsigned, ..ty };
                Value::number(ty, x.map(|x| Number::Integer(x.integer().abs())))
            }
            ("isnan", &[(_, x)], ..) => test(x, f64::is_nan),
            ("isinf", &[(_, x)], ..) => test(x, f64::is_infinite),
            ("isfinite", &[(_, x)], ..) => test(x, f64::is_finite),
            ("min" | "max" | "fmin" | "fmax", &[(a_ty, a), (b_ty, b)], ..) => {
                let (ty, least) = (a_ty.common(b_ty), name.ends_with("min"));
                let choose = |(a, b): (Number, Number)| match (ty.convert(a), ty.convert(b)) {
                    (Number::Integer(a), Number::Integer(b)) => {
                        Number::Integer(if least { a.min(b) } else { a.max(b) })
                    }
                    _ if least => Number::Float(a.float().min(b.float())),
                    _ => Number::Float(a.float().max(b.float())),
                };
                Value::number(ty, a.zip(b).map(choose))
            }
            _ => return Err(format!("the debugger can't call `{name}` with these arguments")),
        })
    }

    /// Calls a function such as `get_global_id`. With no argument it returns every dimension, as in
    /// SYCL.
    pub(crate) fn work_item_function(&mut self, name: &str, arguments: &[Value]) -> Result<Value> {
        let ids = self.target.ids().ok_or("no work-item is stopped")?;
        let size_t = |value: u64| Value::integer(Scalar::ULONG, value);
        match (ids.by_dimension(name), arguments) {
            (Some((all, beyond)), [dimension]) => {
                let dimension = self.whole_number(dimension, "the dimension")? as usize;
                Ok(size_t(all.get(dimension).copied().unwrap_or(beyond)))
            }
            (Some((all, _)), []) => {
                let lanes = all.into_iter().take(ids.dimensions as usize).map(size_t);
                Ok(Value::vector(Scalar::ULONG, lanes.collect()))
            }
            _ => {
                let value = ids.single(name).filter(|_| arguments.is_empty()).map(size_t);
                value
                    .ok_or_else(|| format!("the debugger can't call `{name}` with these arguments"))
            }
        }
    }
}
