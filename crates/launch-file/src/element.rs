//! The scalar types in which values are read and dumped.

use half::f16;

use crate::Error;
use crate::parse::Word;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    pub name: &'static str,
    pub bytes: usize,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

const ELEMENTS: [(&str, usize, Class); 11] = [
    ("char", 1, Class::Signed),
    ("uchar", 1, Class::Unsigned),
    ("short", 2, Class::Signed),
    ("ushort", 2, Class::Unsigned),
    ("int", 4, Class::Signed),
    ("uint", 4, Class::Unsigned),
    ("long", 8, Class::Signed),
    ("ulong", 8, Class::Unsigned),
    ("half", 2, Class::Float),
    ("float", 4, Class::Float),
    ("double", 8, Class::Float),
];

impl Element {
    pub fn named(name: &str) -> Option<Element> {
        let &(name, bytes, class) = ELEMENTS.iter().find(|element| element.0 == name)?;
        Some(Element { name, bytes, class })
    }

    /// The element of a parameter whose type has a name such as `float4*`.
    pub fn of_type(name: &str) -> Option<Element> {
        let name = name.trim_end_matches(|c: char| c == '*' || c == ' ' || c.is_ascii_digit());
        match name.strip_prefix("atomic_").unwrap_or(name) {
            "void" => Element::named("uchar"),
            "size_t" => Element::named("ulong"),
            name => Element::named(&name.replace("unsigned ", "u")),
        }
    }

    /// Reads a number that need not fit the type, as a range's step need not.
    pub fn number(self, word: Word, hex: bool) -> Result<Number, Error> {
        let text = word.text.to_ascii_lowercase();
        let number = if self.class == Class::Float {
            let unsuffixed = text.strip_suffix('f').unwrap_or(&text);
            text.parse().or_else(|_| unsuffixed.parse()).ok().map(Number::Float)
        } else {
            let (sign, digits) = text.strip_prefix('-').map_or((1, &*text), |rest| (-1, rest));
            let radix = if hex || digits.starts_with("0x") { 16 } else { 10 };
            let magnitude = u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), radix);
            magnitude.ok().map(|magnitude| Number::Integer(sign * i128::from(magnitude)))
        };
        number.ok_or_else(|| word.error(format!("{word} is not a value of type `{}`", self.name)))
    }

    pub fn value(self, word: Word, hex: bool) -> Result<Number, Error> {
        let number = self.number(word, hex)?;
        let half = 1i128 << (8 * self.bytes - 1);
        // Hex gives a bit pattern, and -1 is the usual way to set all the bits of a wide type.
        let is_pattern = hex || word.text.contains(['x', 'X']);
        let fits = match (number, self.class) {
            (Number::Float(value), _) => {
                !value.is_finite() || self.float(&self.encode(number)).is_finite()
            }
            (Number::Integer(value), Class::Signed) if !is_pattern => {
                (-half..half).contains(&value)
            }
            (Number::Integer(value), Class::Unsigned) if self.bytes == 1 => {
                (0..256).contains(&value)
            }
            (Number::Integer(value), _) => (-half..2 * half).contains(&value),
        };
        let too_large = || word.error(format!("{word} does not fit in type `{}`", self.name));
        fits.then_some(number).ok_or_else(too_large)
    }

    /// The first `self.bytes` bytes count.
    pub fn encode(self, number: Number) -> [u8; 8] {
        let bits = match (number, self.bytes) {
            (Number::Integer(value), _) => value as u64,
            (Number::Float(value), 2) => f16::from_f64(value).to_bits().into(),
            (Number::Float(value), 4) => (value as f32).to_bits().into(),
            (Number::Float(value), _) => value.to_bits(),
        };
        bits.to_le_bytes()
    }

    pub fn bits(self, bytes: &[u8]) -> u64 {
        bytes[..self.bytes].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn float(self, bytes: &[u8]) -> f64 {
        let bits = self.bits(bytes);
        match self.bytes {
            2 => f16::from_bits(bits as u16).into(),
            4 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }
}
