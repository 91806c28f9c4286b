//! Compiles kernels to checked machine code and runs them.
