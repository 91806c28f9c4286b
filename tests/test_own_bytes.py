"""The proof that work-items have bytes of their own never hides a race.

Each kernel is one of the usual ways to share out a buffer, with its numbers right or nearly right.
`--unoptimised` makes no such proof, and so gives the true verdict.
"""

import os
import random
import sys

PATTERNS = int(os.environ.get("CLSCOPE_TEST_PATTERNS", "300"))
WIDTH, HEIGHT, GROUP = 8, 4, (4, 2)
PRELUDE = """
#define X get_global_id(0)
#define Y get_global_id(1)
#define I (Y * get_global_size(0) + X)
#define L (get_local_id(1) * get_local_size(0) + get_local_id(0))
#define GROUP (get_group_id(1) * get_num_groups(0) + get_group_id(0))
#define PUT(at) out[(at) + 512] = I + 1
"""
HOST = f"""
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
for kernel in cl.Program(context, open("shares.cl").read()).build("-w").all_kernels():
    out = cl.Buffer(context, 0, 1 << 15)
    kernel(queue, {WIDTH, HEIGHT}, {GROUP}, out, np.int32(0)).wait()
"""


def shares(rng):
    def near(number):
        """An expression that only the launch makes a constant."""
        return f"({number + rng.choice([0, 0, 0, 0, -1, 1])} + zero)"

    def below(low, high):
        forms = ["{0} < {1}", "{1} > {0}", "!({0} >= {1})", "{0} <= {1} - 1", "{0} + 1 <= {1}"]
        return rng.choice([*forms, "{0} <= {1}"]).format(low, high)

    def loop(name, start, end, step, body):
        kind = rng.choice(["int", "int", "uint", "size_t", "long", "short"])
        test, head = below(name, end), f"{kind} {name} = {start}"
        return rng.choice(
            [
                f"for ({head}; {test}; {name} += {step}) {{ {body} }}",
                f"{head}; while (1) {{ if (!({test})) break; {body} {name} += {step}; }}",
                f"{head}; do {{ {body} {name} += {step}; }} while ({test});",
                f"{head}; for (; {test}; {name} += {step}) {{ }} {body}",
                f"for ({head}; {test}; {name} = {step} + {name}) {{ if (!X) continue; {body} }}",
            ]
        )

    n, items = rng.randrange(2, 7), WIDTH * HEIGHT
    row = loop("k", 0, near(n), 1, f"PUT(i * {near(n)} + k);")
    return [
        loop("i", "I", near(100), near(items), "PUT(i);"),
        loop("k", 0, near(n), 1, f"PUT(I * {near(n)} + k);"),
        loop("k", 0, near(n), 1, f"PUT(I * {near(n)} - k);"),
        loop("k", 0, near(n), 1, f"PUT(k * {near(items)} + I);"),
        loop("k", 0, near(n), 1, f"PUT(GROUP * {near(8 * n)} + k * {near(8)} + L);"),
        loop("i", "I", near(70), near(items), row),
        f"long a = I * {near(n)}, b = min(a + {near(n)}, 90L); {loop('i', 'a', 'b', 1, 'PUT(i);')}",
        f"for (int k = {near(n)}; k != 0; k--) PUT(I * {near(n)} + k);",
        f"for (int k = {near(n)}; k >= 1; k -= 1) PUT(I * {near(n)} + k);",
        f"int j = I * {near(2 * n)}; for (int k = 0; k < {near(n)}; k++, j += 2) PUT(j + k % 2);",
        f"out += I; for (int k = 0; k < {near(n)}; k++, out += {near(items)}) PUT(0);",
        f"for (uchar i = I, k = 0; k < {near(8)}; k++, i += {near(items)}) PUT(i);",
        f"for (uchar i = I; i < {near(224)}; i += 33) PUT(i);",
        f"for (int k = 0; k < {n}; k++) PUT(k * {near(items)} + I);",
        f"PUT(I); PUT(I + {near(items)}); PUT(I + {near(3 * items)});",
        f"if ({below('X', near(n))} && {below('Y', near(3))}) PUT(Y * {near(n)} + X);",
        f"if ({below('X', near(n))} || Y == {rng.choice([1, 9])}) PUT(Y * {near(n)} + X);",
        f"int x = X; if (x >= {near(n)} | Y > 2) return; PUT(Y * {near(n)} + x);",
        f"int x = X - {near(2)}; if ((uint)x < {near(n)}) PUT(Y * {near(n)} + x);",
        f"if (get_local_id(0) == {near(0)} && get_local_id(1) < {near(1)}) PUT(GROUP);",
        f"if (L < {near(1)}) PUT(GROUP); else if (L == {rng.choice([2, 9])}) PUT(GROUP);",
        f"if (I < {near(1)}) PUT(0);",
        f"if (L < {near(n)}) PUT(GROUP * {near(n)} + L);",
    ]


def kernel(seed):
    rng = random.Random(seed)
    element, body = rng.choice(["uchar", "uint"]), rng.choice(shares(rng))
    if rng.random() < 0.2:
        body = f"local {element} tile[2048]; {{ local {element} *out = tile; {body} }}"
    return f"kernel void seed_{seed}(global {element} *out, int zero) {{ {body} }}\n"


def test_races_are_found_with_and_without_the_proof(check, write):
    write("shares.cl", PRELUDE + "".join(map(kernel, range(PATTERNS))))
    host = write("host.py", HOST)

    def racing(*flags):
        result = check(*flags, "--", sys.executable, host)
        assert len(result.report["launches"]) == PATTERNS, result.stderr[-2000:]
        return {it["kernel"] for it in result.findings if it["kind"] == "data-race"}

    expected = racing("--unoptimised")
    assert PATTERNS // 8 < len(expected) < PATTERNS * 3 // 4
    wrong = sorted(expected ^ racing())
    assert not wrong, "".join(kernel(int(name.removeprefix("seed_"))) for name in wrong[:3])
