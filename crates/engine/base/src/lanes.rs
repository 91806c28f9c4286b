//! A set of the work-items of one sub-group.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Lanes {
    /// The local linear id of the sub-group's first work-item, and the number of its work-items.
    pub first: usize,
    pub size: usize,
    /// A bit for each lane. At least one is set.
    pub mask: u128,
}

impl Lanes {
    /// Some consecutive work-items of a sub-group.
    #[inline]
    pub fn within(sub_group: Range<usize>, items: Range<usize>) -> Lanes {
        let mask = u128::MAX >> (128 - items.len()) << (items.start - sub_group.start);
        Lanes { first: sub_group.start, size: sub_group.len(), mask }
    }

    #[inline]
    pub fn sub_group(self) -> Range<usize> {
        self.first..self.first + self.size
    }

    #[inline]
    pub fn count(self) -> usize {
        self.mask.count_ones() as usize
    }

    #[inline]
    pub fn is_whole(self) -> bool {
        self.mask == u128::MAX >> (128 - self.size)
    }

    /// The shortest range that holds all the work-items.
    #[inline]
    pub fn span(self) -> Range<usize> {
        let (start, end) = (self.mask.trailing_zeros(), 128 - self.mask.leading_zeros());
        self.first + start as usize..self.first + end as usize
    }

    #[inline]
    pub fn items(self) -> impl Iterator<Item = usize> {
        self.span().filter(move |item| self.mask >> (item - self.first) & 1 != 0)
    }
}
