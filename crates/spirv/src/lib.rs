//! Reads SPIR-V and its debug information into the IR.
