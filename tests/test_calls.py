"""Functions that are really called: wide call trees, recursion and function pointers.

The checks across calls are in rules/calls.cl.
"""

import re

import pytest

LAYERS = 12
WIDE_TREE = "uint f0(uint x) { return x * 3 + 1; }\n" + "".join(
    f"""uint f{n + 1}(uint x) {{
        switch (x % 3) {{
            case 0: return f{n}(x + 5) + 1;
            case 1: return f{n}(x * 7) ^ 9;
            default: return f{n}(x / 2) * 3;
        }}
    }}\n"""
    for n in range(LAYERS)
)
FIBONACCI = "uint fibonacci(uint n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }\n"
POINTERS = """#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
uint twice(uint x) { return 2 * x; }
uint square(uint x) { return x * x; }
void nothing(void) {}
"""


def wide_tree(layer, x):
    if layer == 0:
        return (x * 3 + 1) % 2**32
    below = wide_tree(layer - 1, [x + 5, x * 7, x // 2][x % 3] % 2**32)
    return [below + 1, below ^ 9, below * 3][x % 3] % 2**32


@pytest.fixture
def launch(write):
    """A launch of 16 work-items, in which `a` counts up from 0 and `i` is the global id."""

    def launch(functions, body):
        kernel = f"kernel void k(global uint *a) {{\nuint i = get_global_id(0);\n{body}\n}}\n"
        write("k.cl", functions + kernel)
        return write("k.sim", "k.cl k 16 1 1 8 1 1 <size=64 range=0:1:15 dump>")

    return launch


def dumped(result):
    return [int(number) for number in re.findall(r"\] = (\d+)", result.stdout)]


@pytest.mark.parametrize("mode", ["--threads=2", "--eager", "--unoptimised"])
@pytest.mark.parametrize(
    ("functions", "body", "expected"),
    [
        (WIDE_TREE, f"a[i] = f{LAYERS}(a[i]);", lambda i: wide_tree(LAYERS, i)),
        (FIBONACCI, "a[i] = fibonacci(a[i]);", lambda i: round(((1 + 5**0.5) / 2) ** i / 5**0.5)),
        (POINTERS, "a[i] = (a[i] % 2 ? twice : square)(i);", lambda i: 2 * i if i % 2 else i * i),
    ],
    ids=["wide tree", "recursion", "pointers"],
)
def test_results(check, launch, functions, body, expected, mode):
    result = check(mode, launch(functions, body))
    result.assert_clean()
    assert dumped(result) == [expected(i) for i in range(16)]


def test_a_kernel_of_many_large_functions_calls_some_of_them(check, launch):
    steps = "x = (x ^ x >> 7) * 31 + n;" * 300
    functions = "".join(
        f"uint g{n}(uint x) {{ uint n = {n}; {steps} return x; }}\n" for n in range(64)
    )
    cases = "".join(f"case {n}: a[i] = g{n}(i); break;" for n in range(64))
    result = check(launch(functions, f"switch (a[i] * 4) {{ {cases} }}"))
    result.assert_clean()
    for i, value in enumerate(dumped(result)):
        x = i
        for _ in range(300):
            x = ((x ^ x >> 7) * 31 + 4 * i) % 2**32
        assert value == x
    assert len(dumped(result)) == 16


def test_a_finding_has_the_stack_of_real_and_inlined_calls(check, launch):
    functions = """uint inner(global uint *a, uint i) { return a[i]; }
        uint down(global uint *a, uint i, uint n) { return n ? down(a, i, n - 1) : inner(a, i); }
    """
    [finding] = check(launch(functions, "if (i == 2) a[i] = down(a, 16, a[i]);")).findings
    stack = [(frame["function"], frame["line"]) for frame in finding["sites"][0]["stack"]]
    assert stack == [("inner", 1), ("down", 2), ("down", 2), ("down", 2), ("k", 5)]


def test_only_the_work_item_that_runs_away_is_stopped(check, launch):
    functions = "uint count(uint n) { return n == 14 ? 0 : 1 + count(n + 1); }\n"
    result = check(launch(functions, "a[i] = count(a[i]);"))
    assert result.kinds == ["stack-overflow"] and "1024 calls deep" in result.stderr
    assert dumped(result) == [*range(14, -1, -1), 15]
    assert len(result.findings[0]["sites"][0]["stack"]) < 100


@pytest.mark.parametrize("pointer", ["0", "nothing"])
def test_a_call_of_no_such_function(check, launch, pointer):
    body = f"a[i] = ((uint (*)(uint))(a[i] ? (ulong)twice : (ulong){pointer}))(i);"
    result = check(launch(POINTERS, body))
    assert result.kinds == ["out-of-bounds"] and "leads to no function" in result.stderr


def test_a_barrier_in_a_recursion_is_refused_by_name(check, launch):
    functions = "void wait(uint n) { barrier(CLK_LOCAL_MEM_FENCE); if (n) wait(n - 1); }\n"
    result = check(launch(functions, "wait(a[0]);"))
    assert result.status == 2 and "`wait`, which is recursive" in result.stderr


@pytest.mark.parametrize("command", ["profile", "debug"])
def test_commands_that_inline_everything_refuse_recursion(binary, run, launch, command):
    result = run(binary, command, launch(FIBONACCI, "a[i] = fibonacci(a[i]);"), input="run\n")
    assert result.status != 0 and "recursion, in `fibonacci`" in result.stderr + result.stdout


def test_host_runs_recursion(binary, run, launch):
    assert dumped(run(binary, "host", launch(FIBONACCI, "a[i] = fibonacci(a[i]);")))[15] == 610


def test_verify_proves_no_recursion(verify, launch):
    result = verify(launch(FIBONACCI, "a[i] = fibonacci(a[i]);"))
    assert result.status != 0 and "recursion, in `fibonacci`" in result.stderr + result.stdout
