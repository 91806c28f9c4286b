"""The proofs for indices that come from memory miss no race that the plain path finds."""

import random
import sys

HOST = """
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, rng = cl.CommandQueue(context), np.random.default_rng(0)
keys = rng.integers(-40, 40, 2048, np.int32)
for kernel in cl.Program(context, open("k.cl").read()).build("-w").all_kernels():
    arrays = keys, np.zeros(1 << 14, np.int32)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in arrays]
    kernel(queue, (32,), (16,), *buffers).wait()
"""


def kernel(seed):
    """Two accesses of one shape, of which a few parts are off by a little."""
    rng = random.Random(seed)
    memory, who, count = rng.choice([("tile", "l", 16), ("out", "g", 32)])
    is_column, ty = rng.random() < 0.5, rng.choice(["int", "uint", "size_t", "short"])

    def mostly(usual, *others):
        return usual if rng.random() < 0.85 else rng.choice(others)

    def index():
        own = f"({ty}){mostly(who, 'l', f'{who} / 2', f'2 * {who}')}"
        shift = mostly(0, 1, -1, count)
        if is_column:
            row = rng.choice(["abs(key)", "(key & 7)", "j"])
            text = f"{row} * {mostly(count, count // 2, count + 1, 3 * count)} + {own} + {shift}"
        else:
            bounded = rng.choice(["(key & 7)", "(uint)key % 8", "((uint)key >> 29)", "j % 8"])
            column = mostly(
                bounded, "(key & 15)", "key % 8", "j", "(uchar)key", "(char)(key & 135)"
            )
            text = f"{own} * {mostly(8, 7, 9)} + {column} + {shift}"
        return f"{memory}[512 + {mostly('', '(uchar)', '(char)')}({text})]"

    return f"""kernel void seed_{seed}(global int *keys, global int *out) {{
        local int tile[4096];
        int l = get_local_id(0), g = get_global_id(0);
        for (int j = 0; j < {mostly(8, 9, 30)}; j++) {{
            int key = keys[64 * j + g];
            {index()} = g;
            {index()} = g + 1;
        }}
    }}
    """


def test_the_same_kernels_race_with_and_without_the_proofs(check, write):
    write("k.cl", "".join(map(kernel, range(200))))
    command = [
        "--checks",
        "data-race",
        "--max-errors",
        0,
        "--",
        sys.executable,
        write("h.py", HOST),
    ]
    proved, plain = (
        {finding["kernel"] for finding in check(*flags, *command).findings}
        for flags in ([], ["--unoptimised"])
    )
    assert proved == plain
    assert 40 < len(plain) < 160
