//! A slice with padding at both ends, to prevent false sharing.
//!
//! Without padding, a slice that one thread writes often can share a cache line with a table that
//! every thread reads.

use std::ops::{Deref, DerefMut};

use crate::block::Block;

pub struct PaddedSlice<T>(Box<[T]>);

impl<T> PaddedSlice<T> {
    const MARGIN: usize = (Block::ALIGN as usize).div_ceil(size_of::<T>());

    pub fn new(value: T, count: usize) -> PaddedSlice<T>
    where
        T: Clone,
    {
        PaddedSlice(vec![value; count + 2 * Self::MARGIN].into())
    }
}

impl<T> Deref for PaddedSlice<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0[Self::MARGIN..self.0.len() - Self::MARGIN]
    }
}

impl<T> DerefMut for PaddedSlice<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let end = self.0.len() - Self::MARGIN;
        &mut self.0[Self::MARGIN..end]
    }
}
