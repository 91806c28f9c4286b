//! Turns OpenCL C and C++ for OpenCL into SPIR-V with clang and llvm-spirv.
