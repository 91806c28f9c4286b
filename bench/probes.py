#!/usr/bin/env python3
"""Run one small kernel on the first OpenCL device, and print its time and the peak memory as JSON.

usage: probes.py KERNEL[:mended] WORK_ITEMS ELEMENTS [LAUNCHES]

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
KERNEL(plain) { b[I] = 3 * a[I] + b[I]; }
KERNEL(rows) { size_t row = I + a[0] - 1; for (int j = 0; j < 64; j++) b[64 * row + j] = j; }
KERNEL(row_sums) { size_t row = I + a[0] - 1; for (int j = 0; j < 64; j++) b[row] += a[j]; }
KERNEL(red_black) {
    local int tile[258];
    int l = get_local_id(0) + a[0];
    tile[l] = tile[l == 1 ? 0 : l == 256 ? 257 : l] = l;
    for (int j = 0; j < 64; j++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l % 2 == j % 2) tile[l] += tile[l - 1] + tile[l + 1];
    }
    b[I] = tile[l];
}
KERNEL(out_of_bounds) { b[I + BUG(n, 0)] = 3 * a[I] + b[I]; }
KERNEL(uninitialized) { int x BUG(, = 1); b[I] = 3 * a[I] + b[I] + x; }
KERNEL(division) { b[I] = 3 * a[I] + b[I] / (a[I] - BUG(1, 0)); }
KERNEL(misaligned) { if (I) b[I] = 3 * *(global int *)(BYTES(a + I) - BUG(1, 4)) + b[I]; }
KERNEL(past_array) { b[I] = 3 * BUG(((global int (*)[2])a)[0], a)[I] + b[I]; }
KERNEL(against_flag) { b[I] = 3 * a[I] + b[I]; }
KERNEL(bad_atomic) { b[I] += atomic_inc(a + I + BUG(n, 0)); }
KERNEL(bad_address) { size_t i BUG(, = I); b[I] = 3 * a[i] + b[I]; }
KERNEL(race_on_one) { b[BUG(0, I)] += 3 * a[I]; }
KERNEL(race_in_pairs) { b[I] = 3 * a[I] + b[I ^ BUG(1, 0)]; }
KERNEL(race_in_pairs_with_work) { b[I] = sqrt(1e3f / a[I]) + 100 / a[I] + b[I ^ BUG(1, 0)]; }
KERNEL(local_race) {
    local int tile[256];
    tile[get_local_id(0)] = a[I];
    BUG(, barrier(CLK_LOCAL_MEM_FENCE));
    b[I] = tile[255 - get_local_id(0)];
}
KERNEL(divergence) {
    int x = a[I];
    if (get_local_id(0) < BUG(128, 256)) barrier(CLK_LOCAL_MEM_FENCE);
    b[I] += x;
}
"""


def main() -> None:
    name, items, elements, launches = [*sys.argv[1:], "1"][:4]
    name, _, is_mended = name.partition(":")
    choice = f"#define BUG(wrong, right) {'right' if is_mended else 'wrong'}"
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, choice + SOURCE).build("-w"), name)
    is_read_only = name == "against_flag" and not is_mended
    flags = cl.mem_flags.READ_ONLY if is_read_only else cl.mem_flags.READ_WRITE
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
