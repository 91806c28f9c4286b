"""Work-items that run side by side give the results and findings that they give one by one.

Packs reason about ids, so these kernels work on ids, near where each type wraps around. They update
memory in place, so a store that an abandoned pack fails to undo shows too.
"""

import json
import os
import random
import sys

import pytest

CASES = 20
KERNELS = int(os.environ.get("CLSCOPE_TEST_PATTERNS", "300")) // CASES
INTEGERS = [
    "char",
    "uchar",
    "short",
    "ushort",
    "int",
    "int",
    "int",
    "uint",
    "uint",
    "long",
    "ulong",
]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
FUNCTIONS = ["sqrt", "floor", "ceil", "trunc", "rint", "fabs", "-", "exp"]
EDGES = [0, 1 << 7, 1 << 8, 1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 63]
PRELUDE = """
#define X get_global_id(0)
#define Y get_global_id(1)
#define I (Y * 32 + X)
#define L (get_local_id(1) * get_local_size(0) + get_local_id(0))
#define BITS(x) (isnan(x) ? 1 : as_uint(x))
"""
HOST = f"""
import hashlib, json, numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, results = cl.CommandQueue(context), {{}}
odd = [0, -0.0, np.nan, np.inf, -np.inf, 1e-42, 2.5, -3.5, 2**31, -(2**31), 2**32, 1e30, 0.7]
floats = np.random.default_rng(0).choice(np.array(odd, np.float32), 160)
for kernel in cl.Program(context, open("packs.cl").read()).build("-w").all_kernels():
    for case in range({CASES}):
        arrays = [np.arange(256, dtype=np.uint32), np.arange(128, dtype=np.uint64), floats]
        buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in arrays]
        for group in [(16, 2), (32, 1), (2, 2)]:
            kernel(queue, (32, 4), group, *buffers, np.int32(case), np.int32(0))
        for array, buffer in zip(arrays, buffers):
            cl.enqueue_copy(queue, array, buffer)
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
        results[f"{{kernel.function_name}} {{case}}"] = digest
print(json.dumps(results))
"""


class Expressions:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def number(self, value):
        return self.rng.choice([f"({value})", f"({value} + zero)"])

    def small(self):
        return self.number(
            self.rng.choice([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 63, -8, -16, -3])
        )

    def stepped(self, ty):
        edge = (self.rng.choice([0, 0, *EDGES]) + self.rng.randrange(-25, 25)) % (1 << 64)
        step = self.rng.choice([1, 1, 1, 1, -1, -1, 2, 4, -3, 16])
        return f"(({ty})({self.rng.choice(['X', 'I', 'L'])} * {step} + {self.number(f'{edge}ul')}))"

    def integer(self, depth, ty=None):
        ty = ty or self.rng.choice(INTEGERS)
        if depth == 0:
            return self.stepped(ty)
        a, b = self.integer(depth - 1, self.rng.choice([ty, ty, None])), self.stepped(ty)
        other = self.rng.choice([self.small(), self.small(), b])
        forms = [
            f"{a} {self.rng.choice('+-*&&|^')} {other}",
            f"{a} {self.rng.choice(['<<', '>>', '>>'])} {self.small()}",
            f"{a} {self.rng.choice('/%')} {self.small()}",
            f"{self.rng.choice(['min', 'max', 'rotate'])}(({ty}){a}, ({ty}){other})",
            f"{self.condition(depth - 1)} ? {a} : {other}",
            self.condition(depth - 1),
            f"~{a}",
            a,
        ]
        return f"(({ty})({self.rng.choice(forms)}))"

    def condition(self, depth):
        ty = self.rng.choice(INTEGERS)
        sides = [self.integer(depth, ty), self.rng.choice([self.small(), self.stepped(ty)])]
        self.rng.shuffle(sides)
        return f"({f' {self.rng.choice(COMPARISONS)} '.join(sides)})"

    def real(self, depth):
        if depth == 0:
            loaded = self.rng.choice(["I", "I + 7", "Y", "I / 2", "127 - I"])
            return self.rng.choice([f"in[{loaded}]"] * 3 + [f"(float){self.integer(0)}"])
        a, b, c = (self.real(depth - 1) for _ in range(3))
        forms = [
            f"({a} {self.rng.choice('+-*/')} {b})",
            f"{self.rng.choice(FUNCTIONS)}({a})",
            f"{self.rng.choice(['fmin', 'fmax', 'fdim'])}({a}, {b})",
            f"copysign({a}, in[I + 3])",
            f"fma({a}, {b}, {c})",
            f"({a} {self.rng.choice(COMPARISONS)} {b} ? {c} : {a})",
            f"(float)convert_{self.rng.choice(INTEGERS)}_sat({a})",
            f"(float)((double){a} * 1.1)",
        ]
        return self.rng.choice(forms)

    def case(self, barrier):
        ty = self.rng.choice(INTEGERS)
        value, test = self.integer(self.rng.randint(1, 2)), self.condition(self.rng.randint(0, 1))
        forms = [
            f"wide[I] += {value};",
            f"wide[I] += {value};",
            f"float x = {self.real(2)}; out[I] += BITS(x);",
            f"out[I] *= 3; if {test} wide[I] += {value}; out[I + 128]++;",
            f"wide[I] *= 3; for (int k = 0; k < 3 + {test}; k++) out[I] += k + {value};",
            f"{ty} v = {self.stepped(ty)}; if {test} v = zero + in[0]; {barrier} wide[I] += v;",
            f"{ty} v = out[Y + 128] + X; {barrier} v += 3; {barrier} if {test} wide[I] += v;",
            f"int a[3] = {{1, 2, X}}; {barrier} a[zero + 1] += {value}; if {test} out[I] += a[1];",
            f"int a[2] = {{X, 5}}; a[zero] *= 3; if {test} out[I] += a[Y % 2];",
            f"int a[2] = {{{value}, Y}}; a[zero + 1] += X; out[I] += a[zero] * a[1 - zero];",
            f"tile[L] = X; {barrier} tile[L] *= 7; if {test} out[I] += tile[L];",
            f"out[I] *= 3; out[I] += as_uint(in[{value}]);",
            f"out[I] *= 3; out[I] += as_uint(in[{test} ? 170 - I : X + 130 - Y]);",
            f"switch ((uint){value} % 64 / 16) {{ case 1: out[I]++; case 3: wide[I]++; }}",
        ]
        return self.rng.choice(forms)


def cases(seed):
    make, barrier = Expressions(seed), "barrier(CLK_LOCAL_MEM_FENCE);" if seed % 2 else ""
    return [make.case(barrier) for _ in range(CASES)]


def kernel(seed):
    body = "".join(f"if (which == {n}) {{ {case} }}\n" for n, case in enumerate(cases(seed)))
    parameters = "global uint *out, global ulong *wide, global float *in, int which, int zero"
    return f"kernel void seed_{seed}({parameters}) {{\nlocal int tile[32];\n{body}}}\n"


def summary(finding):
    sites = [(site["line"], site["column"], site["work_item"]) for site in finding["sites"]]
    return finding["kind"], sites, finding["count"]


# Wide packs get fewer kernels, since each must wait for clang.
@pytest.mark.parametrize(("lanes", "count"), [(4, KERNELS), (8, KERNELS // 7), (16, KERNELS // 7)])
def test_packs_change_no_result_and_no_finding(check, write, lanes, count):
    first = 0 if lanes == 4 else lanes * count
    write("packs.cl", PRELUDE + "".join(map(kernel, range(first, first + count))))
    host = write("host.py", HOST)
    packed, reference = (
        check("--threads", 1, "--max-errors", 0, "--lanes", lanes, flag, "--", sys.executable, host)
        for flag in ["--eager", "--unoptimised"]
    )
    expected, results = json.loads(reference.stdout), json.loads(packed.stdout)
    assert len(expected) == count * CASES
    wrong = [
        name.removeprefix("seed_").split() for name in expected if results[name] != expected[name]
    ]
    assert [cases(int(seed))[int(case)] for seed, case in wrong[:3]] == []
    assert reference.findings
    assert sorted(map(summary, packed.findings)) == sorted(map(summary, reference.findings))


HOT_ITEMS = 1 << 14
HOT_HOST = f"""
import hashlib, numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
for kernel in cl.Program(context, open("hot.cl").read()).build("-w").all_kernels():
    data = np.arange({HOT_ITEMS}, dtype=np.int32)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data) for _ in range(2)]
    kernel(queue, data.shape, (64,), *buffers, cl.Buffer(context, 0, data.nbytes))
    cl.enqueue_copy(queue, data, buffers[1])
    print(hashlib.sha256(data).hexdigest())
"""
HOT_BUGS = [
    "out[i + 1001] += in[i];",
    "out[i] += in[i - 5002];",
    "out[i] += in[i + 9000]; if (i % 97 == 0) out[i]++;",
    "out[i] += in[i + 9000] + 1 / (i % 500 != 3);",
    "for (int k = 0; k < 5 + (i % 301 == 0); k++) out[i] += in[i * k];",
    "out[i] += unset[i];",
    "if (unset[i] > 0 || i % 211 == 0) out[i]++;",
    "int x; if (i > 9001) x = i; out[i] += x;",
    "out[i] += 100 / (i / 7001);",
    "out[i] += *(global int *)((global char *)in + 2 * i);",
]


def hot_kernels(bodies):
    head = "(global int *in, global int *out, global int *unset) { int i = get_global_id(0);"
    return "".join(f"kernel void k{n}{head}\n{body} }}\n" for n, body in enumerate(bodies))


@pytest.mark.parametrize("lanes", [4, 16])
def test_packs_count_every_repeat_of_a_bug(check, write, lanes):
    write("hot.cl", hot_kernels(HOT_BUGS))
    host = write("host.py", HOT_HOST)
    packed, reference = (
        check("--threads", 1, "--lanes", lanes, flag, "--", sys.executable, host)
        for flag in ["--eager", "--unoptimised"]
    )
    assert len({finding["kernel"] for finding in reference.findings}) == len(HOT_BUGS)
    assert sorted(map(summary, packed.findings)) == sorted(map(summary, reference.findings))
    assert packed.stdout == reference.stdout


def test_a_race_in_every_work_item_hides_no_other_bug(check, write):
    races = ["out[0] = i;", "out[i % 8] += i;", "out[i] = out[i ^ 1];"]
    write("hot.cl", hot_kernels(f"{race}\nif (i == 16001) in[-1] = 0;" for race in races))
    result = check("--threads", 2, "--eager", "--", sys.executable, write("host.py", HOT_HOST))
    assert sorted(result.kinds) == ["data-race"] * 3 + ["out-of-bounds"] * 3, result.stderr
    counts = [it["count"] for it in result.findings if it["kind"] == "data-race"]
    assert min(counts) >= HOT_ITEMS // 2
