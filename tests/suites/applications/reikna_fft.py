"""FFTs, a matrix product, a reduction, a scan, a transpose and random numbers, against NumPy."""

import numpy as np
from reikna import cluda
from reikna.algorithms import Reduce, Scan, Transpose, predicate_sum
from reikna.cbrng import CBRNG
from reikna.fft import FFT
from reikna.linalg import MatrixMul

api = cluda.ocl_api()
thread, rng = api.Thread(api.get_platforms()[0].get_devices()[0]), np.random.default_rng(0)
up = thread.to_device


def check(computation, want, *inputs):
    out = thread.array(want.shape, inputs[0].dtype)
    computation.compile(thread)(out, *inputs)
    np.testing.assert_allclose(out.get(), want, atol=1e-4 * abs(want).max())


for shape in (256, 256), (1000,), (16, 16, 32):
    z = (rng.random(shape) + 1j * rng.random(shape) - 0.5 - 0.5j).astype("F")
    check(FFT(up(z)), np.fft.fftn(z), up(z))
a, b = rng.random((300, 200), "f"), rng.random((200, 250), "f")
check(MatrixMul(up(a), up(b)), a @ b, up(a), up(b))
check(Transpose(up(a)), a.T, up(a))
check(Reduce(up(a), predicate_sum(a.dtype), axes=(1,)), a.sum(1), up(a))
check(Scan(up(a), predicate_sum(a.dtype)), a.cumsum().reshape(a.shape), up(a))
out = up(a)
normal = CBRNG.normal_bm(out, 1, seed=1)
normal.compile(thread)(up(normal.create_counters()), out)
assert abs(out.get().std() - 1) < 0.02
