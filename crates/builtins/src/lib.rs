//! What the OpenCL builtin functions compute.

pub mod image;
