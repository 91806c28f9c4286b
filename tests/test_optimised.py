"""SPIR-V that an optimiser has been over gets the verdicts of its source."""

import subprocess
import sys

HOST = """
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
for kernel in cl.Program(context, open("k.spv", "rb").read()).build().all_kernels():
    data = np.arange(64, dtype=np.int32)
    given = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data) for _ in range(2)]
    kernel(queue, (16,), (8,), *given, np.int32(4)).wait()
"""
SOURCE = """
#define KERNEL(name) kernel void name(global int *restrict in, global int *restrict out, int n)
#define G get_global_id(0)
#define L get_local_id(0)
typedef struct { char tag; int weight; } Padded;

KERNEL(ok_hoisted_read) {
    local int best;
    if (L == 0) best = 0;
    for (int i = 0; i < n; i++) if (L == 0) best += in[G + i];
    out[G] = L == 0 ? best : 0;
}
KERNEL(ok_selected_read) {
    local int mine;
    if (L == n) mine = in[G];
    out[G] = L + 4 == 2 * n ? mine : 1;
}
KERNEL(used_read) {
    local int mine;
    if (L == n) mine = in[G];
    out[G] = L < 2 ? mine : 1;
}
KERNEL(read_kept_across_a_barrier) {
    local int mine;
    if (L == n) mine = in[G];
    int seen = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[G] = seen;
}
KERNEL(ok_padding) {
    local Padded staged[8];
    staged[L].tag = 1;
    staged[L].weight = in[G];
    barrier(CLK_LOCAL_MEM_FENCE);
    ((global Padded *)out)[G] = staged[7 - L];
}
KERNEL(ok_flat_index) {
    local int tile[2][4];
    (&tile[0][0])[L] = in[G];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[G] = tile[L % 2][L / 2];
}
"""


def test_speculative_reads_race_only_when_used(check, write, tmp_path):
    write("k.cl", SOURCE)
    for command in [
        "clang-15 -target spir64 -cl-std=CL1.2 -O2 -emit-llvm -c k.cl -o k.bc",
        "llvm-spirv-15 k.bc -o k.spv",
    ]:
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    result = check("--", sys.executable, write("host.py", HOST))
    assert len(result.report["launches"]) == SOURCE.count("\nKERNEL("), result.stderr
    assert {(finding["kernel"], finding["kind"]) for finding in result.findings} == {
        ("used_read", "data-race"),
        ("read_kept_across_a_barrier", "data-race"),
    }
