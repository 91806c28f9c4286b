#!/usr/bin/env python3
"""Run one small kernel on the first OpenCL device, and print its time and the peak memory as JSON.

usage: probes.py KERNEL WORK_ITEMS ELEMENTS [LAUNCHES]

The kernel gets two buffers of ELEMENTS ints. The host keeps no copy of them.
"""

import json
import resource
import sys
import time

import numpy as np
import pyopencl as cl

SOURCE = """
#define KERNEL(name) kernel void name(global int *a, global int *b, ulong n)
#define BYTES(ints) ((global uchar *)(ints))
#define I get_global_id(0)
KERNEL(empty) {}
KERNEL(sparse) { if (I % (1 << 20) == 0) b[(I >> 20) % n] = 1; }
KERNEL(scatter) { b[I ^ a[I]] += a[I]; }
KERNEL(scatter_bytes) { for (int k = 0; k < 16; k++) BYTES(b)[(16 * I + k) ^ a[0]] = k; }
KERNEL(share_bytes) {
    for (size_t i = 16 * I + a[0]; i < 16 * I + 16; i += 2)
        BYTES(b)[i] = BYTES(b)[i - 1] + BYTES(b)[(i + 1) % (4 * n)];
}
KERNEL(exchange) {
    size_t first = I - get_local_id(0);
    b[I] = a[I];
    barrier(CLK_GLOBAL_MEM_FENCE);
    int seen = b[first + get_local_id(0) / 2 * a[0]];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (seen != 1) b[I] = 0;
}
KERNEL(bytes) { for (size_t i = I; i < 4 * n; i += get_global_size(0)) BYTES(b)[i] += BYTES(a)[i]; }
KERNEL(mended) { b[I] = 3 * a[I] + b[I]; }
KERNEL(out_of_bounds) { b[I + n] = 3 * a[I] + b[I]; }
KERNEL(uninitialized) { int never; b[I] = 3 * a[I] + b[I] + never; }
KERNEL(division) { b[I] = 3 * a[I] + b[I] / (int)(n >> 40); }
KERNEL(misaligned) { b[I] = 3 * *(global int *)(BYTES(a) + 4 * I - min(I, 1ul)) + b[I]; }
KERNEL(past_array) { b[I] = 3 * ((global int (*)[2])a)[0][I] + b[I]; }
KERNEL(against_flag) { b[I] = 3 * a[I] + b[I]; }
KERNEL(bad_atomic) { b[I] = 3 * a[I] + b[I] + atomic_inc(a + I + n); }
KERNEL(bad_address) { int never; b[I] = 3 * a[never] + b[I]; }
KERNEL(race_on_one) { b[0] = 3 * a[I] + b[0]; }
KERNEL(race_in_pairs) { b[I] = 3 * a[I] + b[I ^ 1]; }
"""


def main() -> None:
    name, items, elements, launches = [*sys.argv[1:], "1"][:4]
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, SOURCE).build("-w"), name)
    flags = cl.mem_flags.READ_ONLY if name == "against_flag" else cl.mem_flags.READ_WRITE
    buffers = [cl.Buffer(context, flags, 4 * int(elements)) for _ in range(2)]
    for buffer in buffers:
        cl.enqueue_fill_buffer(queue, buffer, np.ones(1, np.int32), 0, buffer.size).wait()
    kernel.set_args(*buffers, np.uint64(elements))

    def timed() -> float:
        began = time.perf_counter()
        for _ in range(int(launches)):
            cl.enqueue_nd_range_kernel(queue, kernel, (int(items),), (min(256, int(items)),))
            queue.finish()
        return (time.perf_counter() - began) / int(launches)

    seconds = min(timed() for _ in range(3))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps({"seconds": seconds, "peak": peak}))


if __name__ == "__main__":
    main()
