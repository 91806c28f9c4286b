//! What the OpenCL builtin functions compute.
