//! Runs one group's work-items from each suspension to the next.

mod divergence;
mod exchange;
mod execute;
mod packs;
mod rendezvous;
mod requests;
mod scheduler;
mod stack;
mod sub_group;
mod tier;
mod trial;
mod work_items;

pub(crate) use packs::Experience;
pub use scheduler::{Group, Progress};
