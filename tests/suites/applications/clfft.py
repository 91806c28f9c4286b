"""clFFT transforms of several shapes, against NumPy."""

import numpy as np
import pyopencl as cl
import pyopencl.array as array
from gpyfft.fft import FFT

queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
rng = np.random.default_rng(0)
for shape, kind in [
    ((1024,), "F"),
    ((256, 256), "F"),
    ((1000,), "D"),
    ((1 << 18,), "F"),
    ((120, 210), "f"),
]:
    x = (rng.random(shape) - 0.5).astype(kind)
    want = np.fft.rfftn(x) if kind == "f" else np.fft.fftn(x)
    out = array.empty(queue, want.shape, kind.upper())
    plan = FFT(
        queue.context, queue, array.to_device(queue, x), out, axes=tuple(reversed(range(x.ndim)))
    )
    plan.enqueue()[0].wait()
    error = abs(out.get() - want).max() / abs(want).max()
    print(shape, kind, error, flush=True)
    assert error < 1e-4
