#!/usr/bin/env python3
"""Time the operations that the run-time carries out, and print nanoseconds for each.

usage: clscope check --threads 1 -- bench/services.py [KERNEL...]

Each work-item repeats one operation. The time is the CPU time of the best of three launches, over
the number of operations, or of elements for a copy.
"""

import sys
import time

import numpy as np
import pyopencl as cl

ITEMS, GROUP, REPEATS, SIDE = 1 << 15, 128, 32, 256

SOURCE = """
#define KERNEL(name, step) \\
    kernel void name(global float *in, global float *out, read_only image2d_t bytes, \\
                     read_only image2d_t halves) { \\
        local float tile[GROUP]; \\
        uint id = get_global_id(0), me = get_local_id(0), first = id - me; \\
        float x = in[id]; \\
        for (int i = 0; i < REPEATS; i++) { step; } \\
        out[id] = x; \\
    }
#define COPY(start) event_t done = start; wait_group_events(1, &done); x += tile[me]; \\
    barrier(CLK_LOCAL_MEM_FENCE)
#define AT (float2)(id % SIDE + 0.3f, id / SIDE + i + 0.7f)
#define SAMPLE(image, sampler, at) x += dot(read_imagef(image, sampler, at), (float4)1)
constant sampler_t NEAREST = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t LINEAR = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
constant sampler_t TILED = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
constant sampler_t SCALED = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

KERNEL(group_barrier, barrier(CLK_LOCAL_MEM_FENCE); x += 1)
KERNEL(group_reduce, x = work_group_reduce_max(x) + me)
KERNEL(group_scan, x += work_group_scan_exclusive_add(id + i) % 4)
KERNEL(sub_barrier, sub_group_barrier(CLK_LOCAL_MEM_FENCE); x += 1)
KERNEL(sub_reduce, x = sub_group_reduce_add(x) / 32)
KERNEL(sub_scan, x += sub_group_scan_inclusive_add(id + i) % 4)
KERNEL(sub_shuffle, x += sub_group_shuffle_xor(x, 1 << i % 5))
KERNEL(sub_ballot, x += sub_group_ballot(x > i).x % 4)
KERNEL(copy, COPY(async_work_group_copy(tile, in + first + i, GROUP, 0)))
KERNEL(copy_strided, COPY(async_work_group_strided_copy(tile, in + first + i, GROUP, 2, 0)))
KERNEL(copy_out, tile[me] = x; barrier(CLK_LOCAL_MEM_FENCE);
       COPY(async_work_group_copy(in + (i + 1) * ITEMS + first, tile, GROUP, 0)))
KERNEL(texel, SAMPLE(bytes, NEAREST, AT))
KERNEL(texel_outside, SAMPLE(bytes, NEAREST, -AT))
KERNEL(texel_scaled, SAMPLE(bytes, SCALED, AT / SIDE))
KERNEL(texel_half, SAMPLE(halves, NEAREST, AT))
KERNEL(texel_filtered, SAMPLE(bytes, LINEAR, AT))
KERNEL(texel_tiled, SAMPLE(bytes, TILED, AT / 100))
"""


def image(context: cl.Context, channel_type: int, texels: np.ndarray) -> cl.Image:
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    texel_format = cl.ImageFormat(cl.channel_order.RGBA, channel_type)
    return cl.create_image(context, flags, texel_format, (SIDE, SIDE), hostbuf=texels)


def main() -> None:
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    sizes = f"-DITEMS={ITEMS} -DGROUP={GROUP} -DREPEATS={REPEATS} -DSIDE={SIDE}"
    program = cl.Program(context, SOURCE).build(f"-cl-std=CL3.0 -w {sizes}")
    floats = np.ones(ITEMS * (REPEATS + 1), np.float32)
    arguments: list[cl.Buffer | cl.Image] = [
        *(cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=floats) for _ in range(2)),
        image(context, cl.channel_type.UNORM_INT8, np.ones(4 * SIDE**2, np.uint8)),
        image(context, cl.channel_type.HALF_FLOAT, np.ones(4 * SIDE**2, np.float16)),
    ]

    def seconds(kernel: cl.Kernel) -> float:
        began = time.process_time()
        kernel(queue, (ITEMS,), (GROUP,), *arguments).wait()
        return time.process_time() - began

    for name in sys.argv[1:] or program.kernel_names.split(";"):
        kernel = cl.Kernel(program, name)
        best = min(seconds(kernel) for _ in range(3))
        print(f"{name:16}{best / ITEMS / REPEATS * 1e9:7.1f}", flush=True)


if __name__ == "__main__":
    main()
