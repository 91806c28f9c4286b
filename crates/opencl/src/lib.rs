//! The OpenCL library that the ICD loader loads into the user's process.
//!
//! `api` validates and translates C calls; `core` holds the objects and runs commands.

mod api;
mod core;
