"""Transposes a matrix in three ways. usage: transpose.py [SIDE [REPEATS]]"""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

n = int(sys.argv[1]) if len(sys.argv) > 1 else 256
repeats = int(sys.argv[2]) if len(sys.argv) > 2 else 1
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_name("transpose.cl").read_text()).build()

matrix = np.random.default_rng(0).random((n, n), np.float32)
result = np.empty_like(matrix)
source, target = (cl.Buffer(context, cl.mem_flags.READ_WRITE, matrix.nbytes) for _ in range(2))
cl.enqueue_copy(queue, source, matrix)
for name, rows in [("naive", n), ("tiled", n // 4), ("padded", n // 4)]:
    kernel = cl.Kernel(program, name)
    for _ in range(repeats):
        kernel(queue, (n, rows), (32, 8), source, target, np.int32(n))
    cl.enqueue_copy(queue, result, target)
    assert (result == matrix.T).all()
