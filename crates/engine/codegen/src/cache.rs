//! Machine code on disk. An entry's key is a hash of the instrumented function, of this build of
//! clscope and of the processor's features. The code depends on nothing else, so none is stale.

use std::hash::{Hash, Hasher};

use clscope_compiler::CacheEntry;
use clscope_ir::{BlockData, Edge, Exit, Function, Inst, Op};
use cranelift_codegen::isa::TargetIsa;

use crate::Form;
use crate::linux::{build_id, image_address};
use crate::relocatable::Relocatable;

/// A function with fewer values is compiled about as fast as a file is written.
const WORTH_KEEPING: usize = 150;

#[derive(Clone, Copy)]
pub(crate) struct Key(blake3::Hash);

pub(crate) struct Entry(CacheEntry);

impl Key {
    /// None if the function's code is not to be kept.
    pub fn of(function: &Function, form: Form) -> Option<Key> {
        let build = build_id().filter(|_| function.values.len() >= WORTH_KEEPING)?;
        let mut key = KeyHasher::default();
        (build, form, function.values.len(), function.blocks.len()).hash(&mut key);
        for Inst { op, args, ty, loc: _ } in function.values.values() {
            // The library is loaded at another address in each run.
            let native = match op {
                Op::Native(it) => Ok((&raw const **it).addr() as u64 - image_address()),
                _ => Err(op),
            };
            (native, args, ty).hash(&mut key);
        }
        for BlockData { params, insts, exit, cold } in function.blocks.values() {
            let Exit { kind, args, edges, loc: _ } = exit;
            (params, insts, cold, kind, args, edges.len()).hash(&mut key);
            edges.iter().for_each(|Edge { block, args }| (block, args).hash(&mut key));
        }
        Some(Key(key.finalize()))
    }

    pub fn entry(self, isa: &dyn TargetIsa) -> Entry {
        let mut key = KeyHasher::default();
        (self.0, isa.flags(), isa.isa_flags_hash_key()).hash(&mut key);
        Entry(CacheEntry::new("code", key.finalize()))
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

/// Gathers the many short writes of `Hash`, since BLAKE3 is fast only on long ones.
#[derive(Default)]
struct KeyHasher {
    hasher: blake3::Hasher,
    pending: Vec<u8>,
}

impl KeyHasher {
    fn finalize(mut self) -> blake3::Hash {
        self.hasher.update(&self.pending).finalize()
    }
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
