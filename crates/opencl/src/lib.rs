//! The OpenCL library that programs load.
