//! The types of values: the program's own, and those that expressions make.

use std::sync::Arc;

use clscope_ir::DebugInfo;
use clscope_ir::debug::{Encoding, SourceType, SourceTypeId};
use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub bytes: u8,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

#[derive(Clone, Debug)]
pub enum Ty {
    Void,
    Scalar(Scalar),
    Vector(Scalar, u64),
    Pointer(Arc<Ty>),
    /// The element type, the length, and the stride in bytes.
    Array(Arc<Ty>, u64, u64),
    Source(SourceTypeId),
}

impl Scalar {
    pub const BOOL: Scalar = Scalar { bytes: 1, encoding: Encoding::Bool };
    pub const CHAR: Scalar = Scalar { bytes: 1, encoding: Encoding::Signed };
    pub const INT: Scalar = Scalar { bytes: 4, encoding: Encoding::Signed };
    pub const UINT: Scalar = Scalar { bytes: 4, encoding: Encoding::Unsigned };
    pub const LONG: Scalar = Scalar { bytes: 8, encoding: Encoding::Signed };
    pub const ULONG: Scalar = Scalar { bytes: 8, encoding: Encoding::Unsigned };
    pub const HALF: Scalar = Scalar { bytes: 2, encoding: Encoding::Float };
    pub const FLOAT: Scalar = Scalar { bytes: 4, encoding: Encoding::Float };
    pub const DOUBLE: Scalar = Scalar { bytes: 8, encoding: Encoding::Float };

    pub fn name(self) -> &'static str {
        let names = match self.encoding {
            Encoding::Bool => ["bool"; 4],
            Encoding::Signed => ["char", "short", "int", "long"],
            Encoding::Unsigned => ["uchar", "ushort", "uint", "ulong"],
            Encoding::Float => ["", "half", "float", "double"],
        };
        names[self.bytes.ilog2() as usize]
    }

    fn named(name: &str) -> Option<Scalar> {
        let (is_unsigned, name) = match name.split_once(' ') {
            Some((sign @ ("signed" | "unsigned"), rest)) => (sign == "unsigned", rest),
            _ => (false, name),
        };
        let name = match name {
            "signed" | "int32_t" => "int",
            "unsigned" | "uint32_t" => "uint",
            "short int" | "int16_t" => "short",
            "long int" | "long long" | "ptrdiff_t" | "intptr_t" | "int64_t" => "long",
            "size_t" | "uintptr_t" | "uint64_t" => "ulong",
            other => other,
        };
        let encodings = [Encoding::Bool, Encoding::Signed, Encoding::Unsigned, Encoding::Float];
        let all = encodings.into_iter().flat_map(|encoding| {
            [1, 2, 4, 8].into_iter().map(move |bytes| Scalar { bytes, encoding })
        });
        let found = { all }.find(|scalar| !name.is_empty() && scalar.name() == name)?;
        Some(if is_unsigned { Scalar { encoding: Encoding::Unsigned, ..found } } else { found })
    }

    pub fn is_float(self) -> bool {
        self.encoding == Encoding::Float
    }

    pub fn decode(self, bits: u64) -> Number {
        let unused = 64 - 8 * u32::from(self.bytes);
        match (self.encoding, self.bytes) {
            (Encoding::Float, 8) => Number::Float(f64::from_bits(bits)),
            (Encoding::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (Encoding::Float, _) => Number::Float(f16::from_bits(bits as u16).into()),
            (Encoding::Signed, _) => Number::Integer((((bits << unused) as i64) >> unused).into()),
            _ => Number::Integer((bits << unused >> unused).into()),
        }
    }

    /// The bits of a number after a cast to this type.
    pub fn encode(self, number: Number) -> u64 {
        match (self.encoding, self.bytes) {
            (Encoding::Float, 8) => number.float().to_bits(),
            (Encoding::Float, 4) => (number.float() as f32).to_bits().into(),
            (Encoding::Float, _) => f16::from_f64(number.float()).to_bits().into(),
            (Encoding::Bool, _) => number.is_true().into(),
            _ => number.integer() as u64 & u64::MAX >> (64 - 8 * u32::from(self.bytes)),
        }
    }

    pub fn convert(self, number: Number) -> Number {
        self.decode(self.encode(number))
    }

    pub fn promoted(self) -> Scalar {
        if self.is_float() || self.bytes >= 4 { self } else { Scalar::INT }
    }

    /// C's usual arithmetic conversions.
    pub fn common(self, other: Scalar) -> Scalar {
        let rank = |it: &Scalar| (it.is_float(), it.bytes, it.encoding == Encoding::Unsigned);
        std::cmp::max_by_key(self.promoted(), other.promoted(), rank)
    }
}

impl Number {
    pub fn integer(self) -> i128 {
        match self {
            Number::Integer(value) => value,
            Number::Float(value) => value as i128,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Number::Integer(value) => value as f64,
            Number::Float(value) => value,
        }
    }

    pub fn is_true(self) -> bool {
        self.float() != 0.0
    }
}

impl Ty {
    /// The built-in type of OpenCL C with this name.
    pub fn builtin(name: &str) -> Option<Ty> {
        let element = name.trim_end_matches(|c: char| c.is_ascii_digit());
        match name[element.len()..].parse() {
            _ if name == "void" => Some(Ty::Void),
            Ok(lanes @ (2 | 3 | 4 | 8 | 16)) => Some(Ty::Vector(Scalar::named(element)?, lanes)),
            _ => Scalar::named(name).map(Ty::Scalar),
        }
    }

    pub fn array(debug: &DebugInfo, element: Ty, count: u64) -> Ty {
        let stride = element.size(debug);
        Ty::Array(element.into(), count, stride)
    }

    /// The type's structure, with typedefs resolved. Only records, enums and opaque types stay
    /// `Source`.
    pub fn shape(&self, debug: &DebugInfo) -> Ty {
        let &Ty::Source(id) = self else { return self.clone() };
        match *debug.resolve(id) {
            SourceType::Scalar { bytes, encoding, .. } => {
                Ty::Scalar(Scalar { bytes: bytes as u8, encoding })
            }
            SourceType::Pointer { to, .. } => Ty::Pointer(to.map_or(Ty::Void, Ty::Source).into()),
            SourceType::Array { element, count } => Ty::array(debug, Ty::Source(element), count),
            SourceType::Vector { element, count } => match Ty::Source(element).shape(debug) {
                Ty::Scalar(element) => Ty::Vector(element, count),
                _ => self.clone(),
            },
            _ => self.clone(),
        }
    }

    pub fn source<'a>(&self, debug: &'a DebugInfo) -> Option<&'a SourceType> {
        let &Ty::Source(id) = self else { return None };
        Some(debug.resolve(id))
    }

    /// How a number, an enum or a pointer is stored.
    pub fn scalar(&self, debug: &DebugInfo) -> Option<Scalar> {
        match (self, self.source(debug)) {
            (&Ty::Scalar(scalar), _) => Some(scalar),
            (Ty::Pointer(_), _) | (_, Some(SourceType::Pointer { .. })) => Some(Scalar::ULONG),
            (_, Some(&SourceType::Scalar { bytes, encoding, .. })) => {
                Some(Scalar { bytes: bytes as u8, encoding })
            }
            (_, Some(&SourceType::Enum { bytes, .. })) => {
                Some(Scalar { bytes: bytes.next_power_of_two() as u8, encoding: Encoding::Signed })
            }
            _ => None,
        }
    }

    pub fn is_pointer(&self, debug: &DebugInfo) -> bool {
        matches!(
            (self, self.source(debug)),
            (Ty::Pointer(_), _) | (_, Some(SourceType::Pointer { .. }))
        )
    }

    pub fn size(&self, debug: &DebugInfo) -> u64 {
        match *self {
            Ty::Void => 1,
            Ty::Scalar(scalar) => scalar.bytes.into(),
            Ty::Vector(lane, lanes) => u64::from(lane.bytes) * if lanes == 3 { 4 } else { lanes },
            Ty::Pointer(_) => 8,
            Ty::Array(_, count, stride) => count.saturating_mul(stride),
            Ty::Source(id) => debug.size_of(id),
        }
    }

    pub fn name(&self, debug: &DebugInfo) -> String {
        match self {
            Ty::Void => "void".into(),
            Ty::Scalar(scalar) => scalar.name().into(),
            Ty::Vector(lane, lanes) => format!("{}{lanes}", lane.name()),
            Ty::Pointer(to) => to.name(debug) + "*",
            Ty::Array(element, count, _) => {
                let element = element.name(debug);
                let (name, bounds) = element.split_at(element.find('[').unwrap_or(element.len()));
                format!("{name}[{count}]{bounds}")
            }
            &Ty::Source(id) => debug.type_name(id),
        }
    }
}
