//! Relocates pointers, since shared memory has other addresses when a launch is replayed. Nothing
//! records which bytes are pointers, so any aligned word that points into a captured allocation is
//! treated as one.

/// The aligned 64-bit words of an argument or an allocation.
pub fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

/// The old address, the size and the new address of each allocation, sorted by old address.
pub(crate) struct Relocations(Vec<(u64, u64, u64)>);

impl Relocations {
    pub fn new(relocations: impl Iterator<Item = (u64, u64, u64)>) -> Relocations {
        let mut relocations: Vec<_> = relocations.collect();
        relocations.sort_unstable();
        Relocations(relocations)
    }

    pub fn reversed(&self) -> Relocations {
        Relocations::new(self.0.iter().map(|&(old, size, new)| (new, size, old)))
    }

    /// Relocates one address. A pointer just past the end of an allocation moves with it.
    pub fn apply(&self, address: u64) -> u64 {
        match self.0[..self.0.partition_point(|it| it.0 <= address)].last() {
            Some(&(old, size, new)) if address - old <= size => new.wrapping_add(address - old),
            _ => address,
        }
    }

    pub fn apply_to_all(&self, bytes: &mut [u8]) {
        for word in bytes.as_chunks_mut().0.iter_mut().take_while(|_| !self.0.is_empty()) {
            *word = self.apply(u64::from_le_bytes(*word)).to_le_bytes();
        }
    }
}
