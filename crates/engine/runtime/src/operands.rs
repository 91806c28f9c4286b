//! Decodes the operands that generated code has stored for a request or a suspension.

use clscope_abi::Scalar;
use clscope_base::ObjectId;
use smallvec::{SmallVec, smallvec};

#[derive(Clone)]
pub(crate) struct Pointer {
    pub object: ObjectId,
    pub offset: u64,
    pub origin: u32,
    pub windows: SmallVec<[Window; 2]>,
}

#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub start: u64,
    pub bytes: u64,
    pub element: u64,
}

pub(crate) struct Operands {
    words: SmallVec<[u64; 32]>,
    next: usize,
}

/// Whether `bytes` bytes at `offset` lie inside something that is `size` bytes long.
pub(crate) fn fits(offset: u64, bytes: u64, size: u64) -> bool {
    offset <= size && bytes <= size - offset
}

impl Pointer {
    /// The first of the pointer's enclosing arrays that an access of this size does not fit in.
    pub fn window_left_by(&self, bytes: u64) -> Option<&Window> {
        self.windows.iter().find(|it| !fits(self.offset.wrapping_sub(it.start), bytes, it.bytes))
    }

    pub fn plus(&self, bytes: u64) -> Pointer {
        Pointer { offset: self.offset.wrapping_add(bytes), ..self.clone() }
    }
}

impl Operands {
    #[inline]
    pub fn new(known: &[Option<u64>], stored: impl Fn(usize) -> u64) -> Operands {
        let mut operands = Operands { words: smallvec![0; known.len()], next: 0 };
        for (index, (word, known)) in operands.words.iter_mut().zip(known).enumerate() {
            *word = known.unwrap_or_else(|| stored(index));
        }
        operands
    }

    pub fn rest(&self) -> &[u64] {
        &self.words[self.next..]
    }

    pub fn word(&mut self) -> u64 {
        self.next += 1;
        self.words[self.next - 1]
    }

    pub fn scalar(&mut self) -> Scalar {
        Scalar { value: self.word(), bits: self.word(), origin: self.word() as u32 }
    }

    pub fn pointer(&mut self) -> Pointer {
        let (object, offset, origin) =
            (ObjectId::from_u32(self.word() as u32), self.word(), self.word() as u32);
        let windows = (0..self.word()).map(|_| Window {
            start: self.word(),
            bytes: self.word(),
            element: self.word(),
        });
        Pointer { object, offset, origin, windows: windows.collect() }
    }
}
