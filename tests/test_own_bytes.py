"""The proof that work-items have bytes of their own never hides a race.

Each kernel is one of the usual ways to share out a buffer, with its numbers right or nearly right.
`--unoptimised` makes no such proof, and so gives the true verdict.
"""

import os
import random
import sys

PATTERNS = int(os.environ.get("CLSCOPE_TEST_PATTERNS", "500"))
WIDTH, HEIGHT, GROUP = 8, 4, (4, 2)
FENCES = ["barrier(CLK_LOCAL_MEM_FENCE)", "barrier(CLK_GLOBAL_MEM_FENCE)"]
PRELUDE = """
#define X get_global_id(0)
#define Y get_global_id(1)
#define I (Y * get_global_size(0) + X)
#define L (get_local_id(1) * get_local_size(0) + get_local_id(0))
#define GROUP (get_group_id(1) * get_num_groups(0) + get_group_id(0))
#define PUT(at) out[(at) + 512] = I + 1
#define GET(at) (sum += out[(at) + 512])
"""
HOST = f"""
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
for kernel in cl.Program(context, open("shares.cl").read()).build("-w").all_kernels():
    out = cl.Buffer(context, 0, 1 << 15)
    kernel(queue, {WIDTH, HEIGHT}, {GROUP}, out, np.int32(0)).wait()
"""


def nearly(rng):
    """Makes expressions that only the launch makes constants."""
    return lambda number: f"(({number}) + {rng.choice([0, 0, 0, 0, -1, 1])} + zero)"


def shares(rng):
    near, bit = nearly(rng), rng.choice([2, 4, 8, 16])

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
        f"PUT(I % {near(n)} * {near(-(-items // n))} + I / {near(n)});",
        f"PUT(X % {near(n)} * {near(16)} + X / {near(n)} * 4 + Y);",
        f"PUT((I & {near(bit - 1)}) | (I >> {near(bit.bit_length() - 1)}) * 2 * {near(bit)});",
        f"PUT((I | {near(bit)}) + (I & {near(bit)}) * 32);",
        f"PUT((I & ~{near(bit)}) + (I & {near(bit)}) * 32);",
        f"int i = I, j = i ^ {near(bit)}; if ({below('i', 'j')}) {{ GET(j); PUT(i); PUT(j); }}",
        f"int i = I; if (i & {near(1)}) {{ GET(i - {near(1)}); GET(i + 1); PUT(i); }}",
        f"int i = I; if (i % {near(4)} == 0) {{ GET(i + {near(3)}); PUT(i); }}",
        f"if ({below(near(1), 'X')} && Y > 1) {{ GET(Y * 8 + {near(1)}); GET(8 + X); PUT(I); }}",
        f"GET({near(items)} + X); GET(-{near(1)} - Y); PUT(I);",
        f"if (X != {near(0)}) {{ GET(Y * 8); PUT(I); }}",
        f"PUT(I * 2); GET(I * {near(4)} + {near(1)});",
    ]


def trees(rng, fence):
    """Ways for a group to work on memory in stretches between barriers."""
    near = nearly(rng)
    barrier = rng.choice([fence] * 10 + ["", *FENCES])
    steps = [
        ("s = 4; s > 0; s >>= 1", f"if (l < {near('s')}) {{ GET(l + {near('s')}); PUT(l); }}"),
        (
            "s = 1; s < 8; s *= 2",
            f"if (l % {near('2 * s')} == 0) {{ GET(l + {near('s')}); PUT(l); }}",
        ),
        (
            "s = 1; s < 8; s *= 2",
            f"int i = 2 * s * l; if (i < 8) {{ GET(i + {near('s')}); PUT(i); }}",
        ),
        ("s = 0; s < 3; s++", f"int j = l ^ {near('1 << s')}; if (j > l) {{ PUT(j); PUT(l); }}"),
        ("s = 1, p = 0; s < 8; s += s, p = 8 - p", f"GET(p + l / s); PUT({near('8 - p')} + l);"),
        ("s = 0; s < 3; s++", f"GET(l + 8 * s); PUT((l ^ 1) + 8 * s + {near(8)});"),
        ("s = 0; s < 20; s++", f"PUT(l); if (s == {near(20)}) GET(0);"),
        ("s = 4; s > 0; s /= 2", f"for (int k = 0; k < {near('s')}; k++) PUT(l * s + k);"),
    ]
    head, body = rng.choice(steps)
    body = rng.choice([f"{barrier}; {{ {body} }}", f"{{ {body} }} {barrier};"])
    loop = f"PUT(l); {rng.choice([fence, ''])}; for (int {head}) {{ {body} }}"
    loop += rng.choice(["", "if (l == 0) GET(0);", "GET(0);", f"{fence}; GET(1);"])
    again = rng.choice(["", "", "for (int t = 0; t < 2; t++)", "for (int t = 0; t < 30; t++)"])
    return f"int l = L; {again} {{ {loop} }}"


def kernel(seed):
    rng = random.Random(seed)
    element, body = rng.choice(["uchar", "uint"]), rng.choice(shares(rng))
    is_local = rng.random() < 0.3
    if rng.random() < 0.3:
        body = trees(rng, FENCES[not is_local])
        body = body if is_local else f"out += GROUP * {rng.choice([7, 8, 15, 16, 32, 40])}; {body}"
    if is_local:
        body = f"local {element} tile[2048]; {{ local {element} *out = tile; {body} }}"
    return f"kernel void seed_{seed}(global {element} *out, int zero) {{ int sum; {body} }}\n"


def test_races_are_found_with_and_without_the_proof(check, write):
    write("shares.cl", PRELUDE + "".join(map(kernel, range(PATTERNS))))
    host = write("host.py", HOST)

    def racing(*flags):
        result = check(*flags, "--", sys.executable, host)
        assert len(result.report["launches"]) == PATTERNS, result.stderr[-2000:]
        return {it["kernel"] for it in result.findings if it["kind"] == "data-race"}

    expected = racing("--unoptimised")
    assert PATTERNS // 8 < len(expected) < PATTERNS * 3 // 4
    wrong = sorted(expected ^ racing() | expected ^ racing("--eager"))
    assert not wrong, "".join(kernel(int(name.removeprefix("seed_"))) for name in wrong[:3])
