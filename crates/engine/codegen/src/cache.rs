//! Machine code on disk. An entry's key is a hash of all that Cranelift is given, so no change to
//! a kernel, to its checks or to the processor can leave one stale.

use std::hash::{Hash, Hasher};

use clscope_compiler::CacheEntry;
use cranelift_codegen::ir;
use cranelift_codegen::isa::TargetIsa;

use crate::relocatable::Relocatable;

/// This changes whenever [`Relocatable`] does.
const FORMAT: u32 = 1;
/// A function with fewer instructions is compiled about as fast as a file is written.
const WORTH_KEEPING: usize = 200;

#[derive(Clone, Copy)]
pub(crate) struct Key(blake3::Hash);

pub(crate) struct Entry(CacheEntry);

impl Key {
    /// None if the function is too short to keep. Its callees must have been imported.
    pub fn of(function: &ir::Function) -> Option<Key> {
        (function.dfg.num_insts() >= WORTH_KEEPING).then(|| Key(hash(&function.stencil)))
    }

    pub fn entry(self, isa: &dyn TargetIsa) -> Entry {
        let target = (isa.triple(), isa.flags(), isa.isa_flags_hash_key());
        Entry(CacheEntry::new("code", hash((FORMAT, cranelift_codegen::VERSION, target, self.0))))
    }
}

impl Entry {
    pub fn load(&self) -> Option<Relocatable> {
        postcard::from_bytes(&self.0.load()?).ok()
    }

    pub fn store(&self, code: &Relocatable) {
        postcard::to_allocvec(code).iter().for_each(|bytes| self.0.store(bytes));
    }
}

fn hash(value: impl Hash) -> blake3::Hash {
    let mut key = KeyHasher::default();
    value.hash(&mut key);
    key.hasher.update(&key.pending).finalize()
}

/// Gathers the many short writes of `Hash`, since BLAKE3 is fast only on long ones.
#[derive(Default)]
struct KeyHasher {
    hasher: blake3::Hasher,
    pending: Vec<u8>,
}

impl Hasher for KeyHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        const BATCH: usize = 1 << 16;
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= BATCH {
            self.hasher.update(&self.pending[..BATCH]);
            self.pending.drain(..BATCH);
        }
    }

    fn finish(&self) -> u64 {
        unreachable!("a key needs the whole hash")
    }
}
