"""A plain model of sub-groups in lock step, and random kernels that depend on it.

`generator` builds a kernel from `idioms` and random control flow, in the terms of `language`, and
`printer` writes it as OpenCL C. `interpreter` runs each statement for all the active lanes before
the next, with masks that follow the source's structure. `verdict` works out which races that orders
and which results it decides, and `comparison` lists how a run under clscope differs.

The model has no control-flow graph and no scheduler, so it shares no mistake with the engine.
"""
