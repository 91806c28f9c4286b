"""Input past a bound of docs/limits.md is refused, with the bound named."""

import pytest

DEEP_TYPE = "typedef int T0;" + "".join(
    f"typedef struct {{ T{n} x; }} T{n + 1};" for n in range(300)
)
WIDE = "__attribute__((intel_reqd_sub_group_size(256))) "
ONE, ARGUMENT = "1 1 1 1 1 1", "<size=4 fill=0>"


def kernel(body=""):
    return f"kernel void k(global int *a) {{ {body} }}"


def call_tree(levels):
    """A kernel that calls a barrier 2 ** levels times. Such calls must be inlined."""
    calls = (f"void f{n + 1}(global int *a) {{ f{n}(a); f{n}(a); }}" for n in range(levels))
    leaf = "void f0(global int *a) { a[*a]++; barrier(CLK_GLOBAL_MEM_FENCE); }"
    return leaf + "".join(calls) + kernel(f"f{levels}(a);")


def using(declaration):
    return lambda: kernel(f"{declaration}; x[*a] = 1; *a = x[0];")


CASES = {
    "source": (lambda: kernel(" " * (32 << 20)), ONE, ARGUMENT, "the limit is 33554432"),
    "file": (lambda: kernel(" " * (64 << 20)), ONE, ARGUMENT, "limit of 64 MiB"),
    "brackets": (lambda: kernel("{" * 5000 + "}" * 5000), ONE, ARGUMENT, "maximum of 256"),
    "types": (lambda: DEEP_TYPE + kernel("T300 t; *a = *(int *)&t;"), ONE, ARGUMENT, "200 deep"),
    "private": (using("int x[(1 << 24) + 1]"), ONE, ARGUMENT, "64 MiB of private"),
    "initialised": (using("int x[1 << 29] = {1, 2}"), ONE, ARGUMENT, "64 MiB of private"),
    "local": (using("local int x[1L << 36]"), ONE, ARGUMENT, "64 MiB of local"),
    "across a barrier": (
        using("int x[600000] = {1}; barrier(CLK_LOCAL_MEM_FENCE)"),
        "1024 1 1 1024 1 1",
        ARGUMENT,
        "2 GiB",
    ),
    "operations": (lambda: call_tree(19), ONE, ARGUMENT, "2000000 operations"),
    "far more operations": (lambda: call_tree(70), ONE, ARGUMENT, "2000000 operations"),
    "value": (lambda: "kernel void k(int a) {}", ONE, f"<size={2**29} fill=0>", "allows 67108864"),
    "later buffer": (
        lambda: "kernel void k(global int *a, global int *b) {}",
        ONE,
        f"<size=4 fill=x> <size={2**32} fill=0>",
        "`b` has 4294967296 bytes",
    ),
    "sub-group": (lambda: WIDE + kernel(), ONE, ARGUMENT, "sub-groups of 256"),
    "group": (kernel, "2048 1 1 2048 1 1", ARGUMENT, "allows 1 to 1024"),
    "groups": (kernel, "65536 65536 1 1 1 1", ARGUMENT, "over 1073741824 groups"),
    "overflow": (kernel, f"{2**64 - 1} {2**64 - 1} 3 1 1 1", ARGUMENT, "over 1073741824 groups"),
    "argument": (kernel, ONE, f"<size={2**32 + 4} fill=0>", "from 0 to 4294967296"),
    "buffer": (kernel, ONE, f"<size={2**32} range=0:1:{2**30 - 1}>", "the device allows"),
}


@pytest.mark.parametrize("case", CASES)
def test_refused(check, tmp_path, case):
    source, sizes, argument, cause = CASES[case]
    (tmp_path / "k.cl").write_text(source())
    (tmp_path / "k.sim").write_text(f"k.cl k {sizes} {argument}")
    result = check("--global-mem-size", "1G", "k.sim")
    (tmp_path / "k.cl").unlink()
    assert result.status == 2 and cause in result.stderr, result.stderr
