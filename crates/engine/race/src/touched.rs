//! Marks the pages of a race shadow that hold new records, so that finding a launch's footprint
//! costs in proportion to what it touched, and not to the size of its buffers.

use std::ops::Range;

use clscope_base::Block;

/// A byte for each page of a shadow. One that is not zero means that an access began in the page.
pub struct TouchedPages {
    marks: Block,
    /// The address of the shadow's first record, and the bytes of each.
    first: u64,
    record_bytes: u64,
}

impl TouchedPages {
    pub const PAGE_BITS: u64 = 12;
    /// The most granules of an access that marks the page of its first granule alone.
    pub const MAX_GRANULES: u64 = 16;

    pub(crate) fn new(first: u64, record_bytes: u64, count: u64) -> Option<TouchedPages> {
        let marks = Block::sparse(((count * record_bytes) >> Self::PAGE_BITS) + 2)?;
        Some(TouchedPages { marks, first, record_bytes })
    }

    /// A record's mark is at this address plus the record's address shifted by `PAGE_BITS`.
    pub fn base(&self) -> u64 {
        self.marks.address().wrapping_sub(self.first >> Self::PAGE_BITS)
    }

    fn page(&self, index: u64) -> u64 {
        let address = self.first + index * self.record_bytes;
        (address >> Self::PAGE_BITS) - (self.first >> Self::PAGE_BITS)
    }

    fn first_index(&self, page: u64) -> u64 {
        let address = (page + (self.first >> Self::PAGE_BITS)) << Self::PAGE_BITS;
        address.saturating_sub(self.first) / self.record_bytes
    }

    #[inline]
    pub(crate) fn mark(&self, index: u64) {
        // Threads would contend for a mark that each of them kept storing.
        let page = self.page(index);
        if self.marks.read(page, 1) == 0 {
            self.marks.write(page, 1, 1);
        }
    }

    /// Clears the marks of these granules, and gives in order those that may have been accessed.
    pub fn take(&self, granules: Range<u64>) -> impl Iterator<Item = u64> {
        let pages = self.page(granules.start)..self.page(granules.end) + 1;
        let mut end = granules.start;
        self.marks.others_than(0, pages).flat_map(move |page| {
            self.marks.write(page, 1, 0);
            let start = self.first_index(page).max(end);
            end = (self.first_index(page + 1) + Self::MAX_GRANULES).min(granules.end);
            start..end
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_each_granule_near_a_mark_once_and_in_order() {
        // The first page holds 496 records, and each later one 512.
        let touched = TouchedPages::new(0x7080, 8, 100_000).unwrap();
        [10, 495, 496, 99_999].into_iter().for_each(|index| touched.mark(index));
        let expected = (5..1024).chain(99_824..100_000);
        assert!(touched.take(5..100_000).eq(expected));
        assert_eq!(touched.take(0..100_000).count(), 0);
    }
}
