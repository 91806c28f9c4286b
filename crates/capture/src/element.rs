//! The scalar types as which memory is saved and compared.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

use Element::*;

/// With OpenCL's name, NumPy's kind, and the size.
const ALL: [(Element, &str, char, usize); 11] = [
    (Char, "char", 'i', 1),
    (Uchar, "uchar", 'u', 1),
    (Short, "short", 'i', 2),
    (Ushort, "ushort", 'u', 2),
    (Int, "int", 'i', 4),
    (Uint, "uint", 'u', 4),
    (Long, "long", 'i', 8),
    (Ulong, "ulong", 'u', 8),
    (Half, "half", 'f', 2),
    (Float, "float", 'f', 4),
    (Double, "double", 'f', 8),
];

impl Element {
    pub fn names() -> [&'static str; 11] {
        ALL.map(|row| row.1)
    }

    /// The scalar in a type such as `float`, `float4*` or `atomic_uint*`.
    pub fn of_type(name: &str) -> Option<Element> {
        let name = name.trim_end_matches(|c: char| c == '*' || c == ' ' || c.is_ascii_digit());
        let name = name.trim_start_matches("atomic_").replace("unsigned ", "u");
        ALL.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// By NumPy's kind and the size.
    pub(crate) fn of_kind(kind: char, bytes: usize) -> Option<Element> {
        ALL.iter().find(|row| (row.2, row.3) == (kind, bytes)).map(|row| row.0)
    }

    pub fn bytes(self) -> usize {
        ALL[self as usize].3
    }

    pub(crate) fn numpy_type(self) -> String {
        format!("<{}{}", ALL[self as usize].2, self.bytes())
    }

    pub(crate) fn float(self, bytes: &[u8]) -> Option<f64> {
        match self {
            Half => Some(half::f16::from_le_bytes(bytes.try_into().ok()?).into()),
            Float => Some(f32::from_le_bytes(bytes.try_into().ok()?).into()),
            Double => Some(f64::from_le_bytes(bytes.try_into().ok()?)),
            _ => None,
        }
    }

    pub(crate) fn show(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * bytes.len();
        match (self.float(bytes), ALL[self as usize].2) {
            (Some(value), _) if self == Double => format!("{value:?}"),
            (Some(value), _) => format!("{:?}", value as f32),
            (None, 'i') => (((bits << unused) as i64) >> unused).to_string(),
            (None, _) => bits.to_string(),
        }
    }
}
