"""Smooths a signal with PyOpenCL. The last work-item reads past the end."""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void smooth(global const float *signal, global float *out) {
    size_t i = get_global_id(0);
    out[i] = (signal[i] + signal[i + 1]) / 2;
}
"""

context = cl.create_some_context()
queue = cl.CommandQueue(context)
samples = np.arange(100, dtype=np.float32)
signal = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=samples)
out = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, samples.nbytes)
cl.Program(context, SOURCE).build().smooth(queue, samples.shape, None, signal, out)
cl.enqueue_copy(queue, samples, out)
print(samples[:4])
