"""Input past a bound of docs/limits.md is refused, with the bound named."""

import pytest

DEEP_TYPE = "typedef int T0;" + "".join(
    f"typedef struct {{ T{n} x; }} T{n + 1};" for n in range(300)
)
WIDE = "__attribute__((intel_reqd_sub_group_size(256))) "
ONE, ARGUMENT = "1 1 1 1 1 1", "<size=4 fill=0>"


def kernel(body=""):
    return f"kernel void k(global int *a) {{ {body} }}"


CASES = {
    "source": (lambda: kernel(" " * (32 << 20)), ONE, ARGUMENT, "the limit is 33554432"),
    "file": (lambda: kernel(" " * (64 << 20)), ONE, ARGUMENT, "limit of 64 MiB"),
    "brackets": (lambda: kernel("{" * 5000 + "}" * 5000), ONE, ARGUMENT, "maximum of 256"),
    "types": (lambda: DEEP_TYPE + kernel("T300 t; *a = *(int *)&t;"), ONE, ARGUMENT, "200 deep"),
    "private": (lambda: kernel("int x[1 << 25]; x[*a] = 1; *a = x[0];"), ONE, ARGUMENT, "64 MiB"),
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
