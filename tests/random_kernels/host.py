"""Runs every kernel of a generated file on the named platform, and prints the results as JSON."""

import json
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

from .kernels import ATOMICS, GROUP, INPUTS, ITEMS


def launch(queue: cl.CommandQueue, kernel: cl.Kernel) -> list[list[int]]:
    inputs = np.random.default_rng(0).integers(1 << 32, size=INPUTS, dtype=np.uint32)
    outputs = [np.zeros(ITEMS, np.uint64), np.zeros(ITEMS, np.uint32)]
    outputs.append(np.zeros(len(ATOMICS), np.uint32))
    copy = cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(queue.context, copy, hostbuf=array) for array in [inputs, *outputs]]
    kernel(queue, (ITEMS,), (GROUP,), *buffers)
    for array, buffer in zip(outputs, buffers[1:], strict=True):
        cl.enqueue_copy(queue, array, buffer)
    return [array.tolist() for array in outputs]


def main(platform_name: str, path: str) -> None:
    platform = next(each for each in cl.get_platforms() if each.name == platform_name)
    context = cl.Context(platform.get_devices()[:1])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, Path(path).read_text()).build("-w -cl-std=CL1.2", cache_dir=False)
    print(json.dumps({each.function_name: launch(queue, each) for each in program.all_kernels()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
