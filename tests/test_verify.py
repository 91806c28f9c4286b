"""`clscope verify`: what it proves, what it refutes, and what it must leave unknown."""

import json
import random
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
CASES = ROOT / "tests/cases"
STATUS = {"proved": 0, "refuted": 1, "unknown": 3}
COVERED = {"data-race", "barrier-divergence", "out-of-bounds"}
SIZES = ("--local-size", "64", "--num-groups", "4096")


@pytest.fixture
def verify(binary, run, tmp_path):
    def verify(*arguments, **options):
        report = tmp_path / "verdicts.json"
        report.unlink(missing_ok=True)
        result = run(binary, "verify", "--json", report, *arguments, **options)
        result.report = json.loads(report.read_text()) if report.exists() else None
        kernels = result.report["kernels"] if result.report else []
        result.verdicts = {kernel["kernel"]: kernel["verdict"] for kernel in kernels}
        return result

    return verify


def program(bodies):
    head = """(global int *a, global int *b, int n) {
    local int t[64]; int l = get_local_id(0), g = get_global_id(0);"""
    kernels = "".join(f"kernel void {name}{head}\n{text}\n}}\n" for name, text in bodies.items())
    return "#define SYNC barrier(CLK_LOCAL_MEM_FENCE)\n" + kernels


RIGHT = {
    "own_element": "a[g] = b[g + n];",
    "trips_from_argument": "for (int i = 0; i < n; i++) { t[l] = i; SYNC; a[g] += t[63-l]; SYNC; }",
    "grid_stride": "for (int i = g; i < n; i += get_global_size(0)) a[i]++;",
    "tree": "for (int s = 32; s > 0; s /= 2) { SYNC; if (l < s) t[l] += t[l + s]; }",
    "scan": """for (int s = 1; s < 64; s *= 2) {
        int v = l >= s ? t[l - s] : 0; SYNC; t[l] += v; SYNC; }""",
    "flag_read_by_all": "if (l == 0) t[0] = b[g]; SYNC; if (t[0]) SYNC;",
    "equal_stores": "if (b[g]) a[0] = n;",
    "ticket": "a[atomic_inc(b)] = g;",
    "private_array": "int p[9]; for (int i = 0; i < n && i < 9; i++) p[i] = i; a[g] = p[0];",
    "user_invariant": """int x = 0;
        for (int i = 0; __invariant(x % 2 == 0), i < n; i++) x += 2 * b[i]; t[l + x % 2] = l;""",
    "required": "__requires(n == 0); t[l + n] = l; __assert(n < 1);",
}
WRONG = {
    "neighbour": "a[g] = a[g + 1];",
    "one_scalar_value": "a[n == 12345 ? 0 : g] = g;",
    "scatter": "a[b[g]] = g;",
    "across_passes": "for (int i = 0; i < n; i++) { t[l] = i; SYNC; a[g] += t[63 - l]; }",
    "late_pass": "for (int i = 0; i < n; i++) if (i == 700) a[0] = g;",
    "after_loop": "int i = 0; while (i < n) i++; if (i == 5) a[0] = g;",
    "uneven_trips": "for (int i = 0; i < l; i++) SYNC;",
    "early_exit": "for (int i = 0; i < n; i++) { if (i == 3 && l == 9) break; SYNC; }",
    "other_group": "a[g] = 1; barrier(CLK_GLOBAL_MEM_FENCE); a[g ^ 64] = 2;",
    "wrong_fence": "a[g] = 1; SYNC; a[g ^ 1] = 2;",
    "one_byte": "a[g] = 1; ((global char *)a)[4 * g + 7] = 2;",
    "float_test": "if (as_float(b[g]) > 0.5f) a[0] = g;",
    "private_bounds": "int p[4] = {0}; a[g] = p[n & 7];",
    "swapped_pointers": """local int u[32]; local int *p = t, *q = u;
        for (int i = 0; i < n; i++) { p[l] = i; local int *r = p; p = q; q = r; }""",
    "endless": "while (1) { a[0] = g; if (b[0] == 0) break; }",
    "false_assertion": "__assert(n != 7);",
    "false_invariant": "for (int i = 0; __invariant(i < 5), i < n; i++) a[g] = i;",
    "assumed_elsewhere": "if (n == 2) __assume(0); if (n == 1) a[0] = g;",
}
BEYOND = {
    "stale_private": "int p[2] = {0}; for (int i = 0; i < n; i++) p[i & 1] = 1; t[l + p[1]] = 1;",
    "through_memory": "t[l] = l; SYNC; int i = t[63 - l]; SYNC; t[i] = 0;",
    "float_index": "t[(int)(l * 0.5f + 0.25f) * 2 + (l & 1)] = l;",
    "made_pointer": "*(global int *)((size_t)a + 4 * g) = 1;",
    "foreign_annotation": "__assert(__no_write(a));",
    "contradiction": "__requires(n > 0); __requires(n < 0); a[0] = g;",
}


@pytest.mark.parametrize("verdict", STATUS)
def test_kernel_files(verdict, verify, check, write):
    bodies = {"proved": RIGHT, "refuted": WRONG, "unknown": BEYOND}[verdict]
    groups = "4096" if verdict == "proved" else "2"
    result = verify(write("k.cl", program(bodies)), "--local-size", "64", "--num-groups", groups)
    assert result.verdicts == dict.fromkeys(bodies, verdict), result.stderr
    assert result.status == STATUS[verdict]
    for kernel in result.report["kernels"]:
        if verdict == "refuted":
            again = check(kernel["counterexamples"][0])
            assert again.status == 1 and again.findings[0]["sites"][0]["file"].endswith(".cl")
        if verdict == "unknown":
            assert kernel["reason"] and kernel["help"] and kernel["sites"][0]["file"] == "k.cl"


def test_assumptions_and_buffer_sizes(verify, write):
    source = write("k.cl", program({"gather": "a[g] = t[n] + a[262144 + b[g]];"}))
    bounded = ("--assume", "0 <= n && n < 64", "--assume", "b[] >= 0 && b[] <= n")
    proved = verify(source, *SIZES, *bounded, "--buffer-size", f"a={4 * (262144 + 64)}")
    assert proved.status == 0, proved.stderr
    assert "assuming b[] >= 0" in proved.stderr and "no bounds checked on `b`" in proved.stderr
    short = verify(source, *SIZES, *bounded, "--buffer-size", f"a={4 * (262144 + 63)}")
    assert (short.status, short.kinds) == (1, ["out-of-bounds"]), short.stderr


def test_a_counterexample_tests_the_fix(verify, check, write):
    source = write("k.cl", program({"k": "t[l] = l; a[g] = t[63 - l];"}))
    [example] = verify(source, *SIZES).report["kernels"][0]["counterexamples"]
    assert check(example).kinds == ["data-race"]
    write("k.cl", program({"k": "t[l] = l; SYNC; a[g] = t[63 - l];"}))
    check(example).assert_clean()


def test_a_run_gives_scalars_unless_they_are_freed(verify, launch_file):
    source = (
        "kernel void k(global int *a, int n) { for (int i = 0; i < n; i++) atomic_inc(a + i); }"
    )
    launch = launch_file(source, "<size=16 fill=0>", "<size=4> 4")
    assert "`n` = 4" in verify(launch).stderr
    assert verify(launch, "--free", "n").kinds == ["out-of-bounds"]
    assert verify(launch, "--free", "n", "--assume", "n <= 4").verdicts == {"k": "proved"}


def test_equal_stores_race_on_request(verify, write):
    source = write("k.cl", program({"k": "a[0] = 1;"}))
    assert verify(source, *SIZES, "--uniform-writes").kinds == ["data-race"]


def test_one_buffer_passed_twice(verify, check, launch_file):
    source = """kernel void k(global int *a, global int *b) {
        int g = get_global_id(0); if (b[g]) a[g ^ 1] = 1; }"""
    assert verify(launch_file(source, "<size=16 fill=0>", "<size=16 fill=0>")).status == 0
    result = verify(launch_file(source, "<size=16 fill=0>", "<same=0>"))
    assert set(check(*result.report["kernels"][0]["counterexamples"]).kinds) == {"data-race"}


def test_running_out_of_time_proves_nothing(verify, write):
    body = "if (b[0] * b[1] == 12345) a[0] = g;"
    result = verify(write("k.cl", program({"k": body})), *SIZES, "--time-limit", "0.000001")
    assert result.status == 3 and "--time-limit" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "--local-size 64"),
        (("--local-size", "0"), "above 0"),
        (("--local-size", "3", "--global-size", "4"), "must divide"),
        ((*SIZES, "--assume", "m > 0"), "no kernel has"),
        ((*SIZES, "--assume", "0 < n < 4"), "a < b && b < c"),
        ((*SIZES, "--assume", "a > 0"), "an integer"),
        ((*SIZES, "--buffer-size", "n=4"), "no kernel has"),
        ((*SIZES, "--kernel", "other"), "no kernel called"),
    ],
)
def test_mistakes_are_named(arguments, cause, verify, write):
    result = verify(write("k.cl", program({"k": ""})), *arguments)
    assert result.status == 2 and cause in result.stderr, result.stderr


def test_no_case_with_a_bug_is_proved(verify):
    for source in sorted(CASES.glob("kernels/*.cl")):
        if source.read_text().split("expect:")[1].split()[0] in COVERED:
            result = verify(source.with_suffix(".sim"))
            is_warning = "warning" in source.read_text().splitlines()[0]
            assert result.status == (3 if is_warning else 1), result.stderr


def test_the_benchmark_kernels(verify):
    result = verify("--", sys.executable, ROOT / "bench/workloads.py", "--scale=0.01", "--repeat=1")
    assert [name for name, it in result.verdicts.items() if it != "proved"] == ["spmv"]
    assert len(result.verdicts) == 12 and result.verdicts["spmv"] == "refuted"
    assert "x" in [finding["object"] for finding in result.findings]


def test_a_sycl_race_and_its_fix(verify, check, build_sycl, sycl_env, write):
    source = CASES / "sycl/race_local_tile.cpp"
    result = verify(build_sycl(source, "-O0", "-g"), env=sycl_env)
    assert (result.status, result.kinds) == (1, ["data-race"]), result.stderr
    assert check(*result.report["kernels"][0]["counterexamples"]).kinds == ["data-race"]
    store = "tile[l] = int(l);"
    text = source.read_text().replace(store, store + " sycl::group_barrier(it.get_group());")
    result = verify(build_sycl(write("mended.cpp", text), "-O0", "-g"), env=sycl_env)
    assert list(result.verdicts.values()) == ["proved"], result.stderr


# Each {right|wrong|...} is a place where a bug may be planted.
PATTERNS = [
    "t[{l|l / 2|l + 1}] = b[g]; {SYNC|}; a[{g|l|g + 1}] = t[{63 - l|64 - l}]; {SYNC|}; t[l] = 0;",
    """t[l] = b[g]; for (int s = {32|64|33}; s > 0; s {>>= 1|-= 1}) { {SYNC|if (l < s) SYNC|};
    if (l {< s|<= s|< 2 * s}) t[l] += t[l + s]; }
    if ({l == 0|l < 2}) a[get_group_id(0)] = t[l];""",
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
]


def plant(pattern, rng=None):
    pattern = " ".join(pattern.split())
    parts = pattern.replace("{ ", "\0").replace(" }", "\1").replace("}", "{").split("{")
    choices = [part.split("|") for part in parts]
    places = [at for at, options in enumerate(choices) if len(options) > 1]
    bugs = rng.sample(places, rng.choice([1, 1, 2])) if rng else []
    text = "".join(rng.choice(it[1:]) if at in bugs else it[0] for at, it in enumerate(choices))
    return text.replace("\0", "{ ").replace("\1", " }")


def test_no_planted_bug_is_proved(verify, check, write):
    rng = random.Random(10)
    right = {f"right{at}": plant(pattern) for at, pattern in enumerate(PATTERNS)}
    mutants = sorted({plant(pattern, rng) for pattern in PATTERNS for _ in range(4)})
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
    found = check("--", sys.executable, write("host.py", host)).findings
    broken = {name for it in found if it["kind"] in COVERED for name in it["kernels"]}
    sizes = ("--buffer-size", "a=512", "--buffer-size", "b=512", "--assume", "n == 100")
    result = verify("k.cl", "--local-size=64", "--num-groups=2", *sizes, timeout=600)
    proved = {name for name, verdict in result.verdicts.items() if verdict == "proved"}
    print(len(mutants), "planted;", len(broken), "found by check;", result.stderr.splitlines()[-1])
    assert len(broken) > len(mutants) / 2 and result.verdicts.keys() == bodies.keys()
    assert not proved & broken, [bodies[name] for name in proved & broken]
    assert proved >= right.keys(), result.stderr
