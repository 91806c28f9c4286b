//! The IR's own tests. `INSTA_UPDATE=always` rewrites the snapshots.

mod cfg;
mod evaluate;
mod peephole;
mod print;
mod validate;
