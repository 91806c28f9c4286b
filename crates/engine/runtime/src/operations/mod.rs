//! The operations that take more than one plain load or store, each made of checked accesses.

mod async_copies;
mod atomics;
mod copies;
mod images;
mod printing;

pub(crate) use async_copies::AsyncCopies;
pub(crate) use atomics::atomic;
pub(crate) use copies::{copy, fill};
pub(crate) use images::image;
pub(crate) use printing::{printf, string};
