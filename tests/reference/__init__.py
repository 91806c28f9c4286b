"""A plain reference model of the memory model, and random kernels to hold clscope against it.

`generator` builds a kernel from `scenarios` and `traffic`, in the terms of `language`, and
`printer` writes it as OpenCL C. `interpreter` runs it with the vector clocks of `clocks`, `races`
pairs up its accesses, and `verdict` says what may and what must be reported. `host` runs the same
kernel under clscope, and `comparison` lists the differences.

The model follows docs/findings.md and the OpenCL specification. It shares nothing with the engine
and takes no shortcuts, so keep it slow and obvious.
"""
