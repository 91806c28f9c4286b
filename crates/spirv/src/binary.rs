//! Splits SPIR-V's binary form into words and instructions.

use spirv::Op;

use crate::{Result, malformed, require};

pub type Id = u32;

pub const HEADER_WORDS: usize = 5;

pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks::<4>();
    let read = match chunks.first() {
        Some(&magic) if u32::from_le_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_le_bytes,
        Some(&magic) if u32::from_be_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_be_bytes,
        _ => return Err(malformed("it does not start with SPIR-V's magic number")),
    };
    require(rest.is_empty() && chunks.len() >= HEADER_WORDS, "it is cut short")?;
    Ok(chunks.iter().copied().map(read).collect())
}

pub fn instructions(words: &[u32]) -> Result<Vec<Inst<'_>>> {
    let (mut rest, mut all) = (&words[HEADER_WORDS..], Vec::new());
    while let Some(&first) = rest.first() {
        let count = (first >> 16) as usize;
        if count == 0 && rest.iter().all(|&padding| padding == 0) {
            break;
        }
        require((1..=rest.len()).contains(&count), "an instruction has a wrong length")?;
        all.push(Inst::new(first & 0xFFFF, &rest[1..count]));
        rest = &rest[count..];
    }
    Ok(all)
}

#[derive(Clone, Copy)]
pub struct Inst<'a> {
    /// `Nop` also stands for any opcode that the `spirv` crate does not know.
    pub op: Op,
    pub opcode: u32,
    pub words: &'a [u32],
}

impl<'a> Inst<'a> {
    pub fn new(opcode: u32, words: &'a [u32]) -> Inst<'a> {
        Inst { op: Op::from_u32(opcode).unwrap_or(Op::Nop), opcode, words }
    }

    pub fn name(self) -> String {
        match Op::from_u32(self.opcode) {
            Some(op) => format!("Op{op:?}"),
            None => format!("the SPIR-V instruction with opcode {}", self.opcode),
        }
    }

    pub fn word(self, index: usize) -> Result<u32> {
        self.get(index).ok_or_else(|| malformed(format!("{} lacks an operand", self.name())))
    }

    pub fn get(self, index: usize) -> Option<u32> {
        self.words.get(index).copied()
    }

    pub fn rest(self, from: usize) -> &'a [u32] {
        self.words.get(from..).unwrap_or_default()
    }

    /// The same instruction without its first words.
    pub fn skip(self, count: usize) -> Inst<'a> {
        Inst { words: self.rest(count), ..self }
    }

    pub fn string(self, from: usize) -> String {
        let bytes = self.rest(from).iter().flat_map(|word| word.to_le_bytes());
        String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into()
    }
}

/// A literal number of one word or two.
pub fn literal(words: &[u32]) -> u64 {
    words.iter().take(2).rev().fold(0, |high, &word| high << 32 | u64::from(word))
}
