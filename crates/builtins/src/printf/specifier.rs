//! One conversion of a format: `%[flags][width][.precision][vN][length]conversion`.

use clscope_ir::Type;

use super::{MAX_WIDTH, Mismatch};

/// The length modifiers, each before any that is its prefix. `ll`, `z`, `j` and `t` are for C++.
const LENGTHS: [(&str, Type); 8] = [
    ("hh", Type::I8),
    ("hl", Type::I32),
    ("h", Type::I16),
    ("ll", Type::I64),
    ("l", Type::I64),
    ("z", Type::I64),
    ("j", Type::I64),
    ("t", Type::I64),
];

pub struct Specifier<'a> {
    pub text: &'a [u8],
    flags: &'a [u8],
    width: usize,
    pub precision: Option<usize>,
    pub lanes: usize,
    pub length: Option<Type>,
    pub conversion: u8,
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        taken
    }

    fn skip(&mut self, text: &str) -> bool {
        self.0.strip_prefix(text.as_bytes()).inspect(|rest| self.0 = rest).is_some()
    }

    fn number(&mut self) -> usize {
        let digits = self.take_while(u8::is_ascii_digit).iter();
        digits.fold(0, |high, digit| (high * 10 + usize::from(digit - b'0')).min(MAX_WIDTH + 1))
    }
}

impl<'a> Specifier<'a> {
    /// Reads the specifier at the start of `format`.
    pub fn parse(format: &'a [u8]) -> Result<Self, Mismatch> {
        let mut cursor = Cursor(&format[1..]);
        let flags = cursor.take_while(|byte| b"-+ #0".contains(byte));
        let width = cursor.number();
        let precision = cursor.skip(".").then(|| cursor.number());
        let vector = cursor.skip("v").then(|| cursor.number());
        let length = LENGTHS.iter().find(|(name, _)| cursor.skip(name)).map(|&(_, ty)| ty);
        let conversion = cursor.0.first().copied().unwrap_or(0);
        let text = &format[..format.len() - cursor.0.len().saturating_sub(1)];
        let lanes = vector.unwrap_or(1);
        let specifier = Specifier { text, flags, width, precision, lanes, length, conversion };
        let is_number = specifier.takes_float() || b"diouxX".contains(&conversion);
        let is_valid = match vector {
            Some(lanes) => is_number && matches!(lanes, 2 | 3 | 4 | 8 | 16),
            None => is_number || b"csp%".contains(&conversion),
        };
        if !is_valid {
            Err(Mismatch::Malformed(specifier.written()))
        } else if width.max(precision.unwrap_or(0)) > MAX_WIDTH {
            Err(Mismatch::TooWide(specifier.written()))
        } else {
            Ok(specifier)
        }
    }

    pub fn written(&self) -> String {
        self.text.escape_ascii().to_string()
    }

    pub fn takes_float(&self) -> bool {
        b"aAeEfFgG".contains(&self.conversion)
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    pub fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.has(b'+'), self.has(b' ')) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    pub fn pad_text(&self, text: &[u8], out: &mut Vec<u8>) {
        let spaces = vec![b' '; self.width.saturating_sub(text.len())];
        let parts = if self.has(b'-') { [text, &spaces] } else { [&spaces, text] };
        out.extend(parts.concat());
    }

    /// Pads a number to the width. With the `0` flag, zeros go between the prefix and the digits.
    pub fn pad_number(&self, prefix: &str, digits: &str, allow_zeros: bool, out: &mut Vec<u8>) {
        let zeros = allow_zeros && self.has(b'0') && !self.has(b'-');
        let width = if zeros { self.width.saturating_sub(prefix.len()) } else { 0 };
        self.pad_text(format!("{prefix}{digits:0>width$}").as_bytes(), out);
    }
}
