//! Memory that holds machine code.

use memmap2::{Mmap, MmapMut};

pub struct Code(Mmap);

impl Code {
    pub fn new(bytes: &[u8]) -> std::io::Result<Code> {
        let mut memory = MmapMut::map_anon(bytes.len())?;
        memory.copy_from_slice(bytes);
        memory.make_exec().map(Code)
    }

    pub fn address(&self) -> u64 {
        self.0.as_ptr() as u64
    }
}
