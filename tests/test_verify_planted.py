"""No kernel in which `check` finds a planted bug is proved. `--seeds 0:100` plants more."""

import random
import sys

from verifying import COVERED, program

# Each {right|wrong|...} is a place where a bug may be planted.
PATTERNS = [
    "t[{l|l / 2|l + 1}] = b[g]; {SYNC|}; a[{g|l|g + 1}] = t[{63 - l|64 - l}]; {SYNC|}; t[l] = 0;",
    """t[l] = b[g]; for (int s = {32|64|33}; s > 0; s {>>= 1|-= 1}) { {SYNC|if (l < s) SYNC|};
    if (l {< s|<= s|< 2 * s}) t[l] += t[l + s]; }
    if ({l == 0|l < 2}) a[group] = t[l];""",
    """t[l] = g; SYNC; for (int s = 1; s < {64|l}; s *= 2) { int v =
    l {>= s|>= s - 1} ? t[l - s] : 0;
    {SYNC|barrier(CLK_GLOBAL_MEM_FENCE)}; t[l] += v; {SYNC|if (s != 16) SYNC}; }""",
    "for (int i = {g|l}; i {< n|<= n + 28}; i += {128|64|127}) a[{i|i / 2|i + 29}] = i + g;",
    """for (int i = 0; i < {n|n + l}; i++) { for (int j = 0; j < {2|i & 1|l & 1}; j++) {
    t[{l|(l + j) & 62}] = i + l; SYNC; } a[g] += t[l ^ 1]; {SYNC|if (i < 50) SYNC}; }""",
    """int p[4]; for (int i = 0; i < {4|5}; i++) p[i] = b[g] + i; int j = {3|4};
    while ({j > 0|j >= 0} && p[j - 1] > b[0]) j--; a[{g|g + j|j}] = p[j] + g;""",
    """t[l] = 0; {SYNC|}; {atomic_inc(&t[b[g] & 63])|t[b[g] & 7] = l|atomic_inc(&t[b[g] & 127])};
    if ({n < 0|g == 77}) return; SYNC; {atomic_add(a + l, t[l])|a[l] += t[l]};""",
    """local int u[2][64]; u[1][l] = g; {SYNC|}; int c = {0|1 + l / 63};
    for (int i = 0; i < n; i++) { u[c][l] = u[{1 - c|c}][63 - l] + i;
    c = {1 - c|(c + 1) % 3|i & 1}; {SYNC|if (i % 9) SYNC}; }""",
    """int w = n / 2 + {1|15}; if (l {<|<=} w) a[group * {w|(w - 1)|(w + 30)} + l] = g;
    for (int i = 0; i {<|<=} n / 64; i++) b[g * (n / 64) + i] = i + g;""",
    """t[l] = g; {SYNC|}; event_t e = async_work_group_copy(a + {64|63|65} * group, t, {64|65}, 0);
    {b[g] = t[l]|t[l] = 0|b[g] = a[g]}; {wait_group_events(1, &e)|if (l) wait_group_events(1, &e)};
    b[g] += a[{g ^ 1|g ^ 64}];""",
    """if (l {<|<=} 32) vstore2((int2)(g), {l|l / 2}, t + {0|1}); {SYNC|};
    ((global {short|long} *)a)[{2 * g|g / 2}] = ((local char *)t)[{255 - l|256 - l}] + g;""",
]


def plant(pattern, rng=None):
    pattern = " ".join(pattern.split())
    parts = pattern.replace("{ ", "\0").replace(" }", "\1").replace("}", "{").split("{")
    choices = [part.split("|") for part in parts]
    places = [at for at, options in enumerate(choices) if len(options) > 1]
    bugs = rng.sample(places, rng.choice([1, 1, 2])) if rng else []
    text = "".join(rng.choice(it[1:]) if at in bugs else it[0] for at, it in enumerate(choices))
    return text.replace("\0", "{ ").replace("\1", " }")


def test_no_planted_bug_is_proved(verify, check, write, pytestconfig):
    seeds = range(*map(int, pytestconfig.getoption("seeds").split(":")))
    right = {f"right{at}": plant(pattern) for at, pattern in enumerate(PATTERNS)}
    rngs = [random.Random(seed) for seed in seeds]
    mutants = sorted({plant(it, rng) for rng in rngs for it in rng.sample(PATTERNS, 5)})
    bodies = right | {f"planted{at}": text for at, text in enumerate(mutants)}
    write("k.cl", program(bodies))
    host = """
        import numpy as np, pyopencl as cl
        context = cl.create_some_context()
        queue = cl.CommandQueue(context)
        for kernel in cl.Program(context, open("k.cl").read()).build().all_kernels():
            data = np.random.default_rng(1).integers(0, 1000, (2, 128), np.int32)
            data[1, 0] = 0
            a, b = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=row) for row in data)
            kernel(queue, (128,), (64,), a, b, np.int32(100))
            queue.finish()
    """
    found = check("--", sys.executable, write("host.py", host), timeout=3600).findings
    broken = {name for it in found if it["kind"] in COVERED for name in it["kernels"]}
    sizes = ("--buffer-size", "a=512", "--buffer-size", "b=512", "--assume", "n >= 0 && n <= 100")
    result = verify("k.cl", "--local-size=64", "--num-groups=2", *sizes, timeout=3600)
    proved = {name for name, verdict in result.verdicts.items() if verdict == "proved"}
    print(len(mutants), "planted;", len(broken), "found by check;", result.stderr.splitlines()[-1])
    assert len(broken) > len(mutants) / 2 and result.verdicts.keys() == bodies.keys()
    assert not proved & broken, [bodies[name] for name in proved & broken]
    assert proved >= right.keys(), result.stderr
