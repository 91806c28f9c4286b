"""A race's report names its cause, and following its advice ends it."""

import re
import sys
from pathlib import Path

import pytest

HEAD = """kernel void k(global int *a, global int *b) {
    local int tile[64];
    int l = get_local_id(0), g = get_global_id(0), first = g - l;
"""
LOCAL, GLOBAL = "barrier(CLK_LOCAL_MEM_FENCE);", "barrier(CLK_GLOBAL_MEM_FENCE);"
ACROSS_A_BARRIER = {
    "a store and a load": (f"a[g] = l;\n{LOCAL}\nb[g] = a[first + 63 - l];", "error"),
    "within a sub-group": (f"a[g] = l;\n{LOCAL}\nb[g] = a[g ^ 1];", "error"),
    "local memory": (f"tile[l] = g;\n{GLOBAL}\nb[g] = tile[63 - l];", "error"),
    "a loop": (
        f"for (int n = 32; n > b[0]; n /= 2) {{ if (l < n) a[g] += a[g + n];\n{LOCAL}\n}}",
        "error",
    ),
    "a load that is still unused": (f"int x = a[g];\n{LOCAL}\na[first + 63 - l] = x;", "error"),
    "a used load": (f"tile[l] = a[g];\n{LOCAL}\na[first + 63 - l] = tile[l ^ 1];", "warning"),
    "a used load, and a store too": (
        f"tile[l] = a[g]; a[g + 128] = 1;\n{LOCAL}\na[g ^ 32] = 5;\na[(g ^ 32) + 128] = 7;",
        "error",
    ),
}
# Each repeats a milder race thousands of times, and then has a worse one once.
LATE = {
    "two sub-groups": (
        "tile[l] = g; b[g] = tile[l ^ (g == 65000 ? 32 : 1)];",
        "two work-items use `tile[8]` with no barrier between them",
    ),
    "two lanes in one store": (
        f"tile[l] = 0; {LOCAL} tile[g == 65001 ? l - 1 : l] = tile[l ^ 2] + l;",
        "two work-items write `tile[40]` with no barrier between them",
    ),
    "two groups": (
        "a[g] = l; b[g] = a[g ^ (g == 65000 ? 4128 : 32)];",
        "work-items of two groups use `a[60872]` with nothing to order them",
    ),
    "a store among atomics": (
        "b[g] = a[0]; atomic_inc(a); if (g == 65000) a[0] = 0;",
        "work-items of two groups use `a[0]` with nothing to order them",
    ),
    "an unequal store": (
        "for (int i = 0; i < 64; i++) tile[i] = i + (g == 65000 && i == 9);",
        "two work-items write `tile[9]` with no barrier between them",
    ),
    "a tile that all fill twice": (
        "for (int i = 0; i < 64 + (get_group_id(0) == 999); i++) tile[i % 64] = i;",
        "two work-items write `tile[0]` with no barrier between them",
    ),
    "another group after barriers": (
        f"for (int i = 0; i < 3; i++) {{ a[g == 65000 && i == 2 ? 7 : g ^ i] += i; {GLOBAL} }}",
        "work-items of two groups use `a[7]` with nothing to order them",
    ),
}


@pytest.fixture
def launch(launch_file):
    def launch(body, size=128):
        buffer = f"<int size={4 * max(size, 256)} fill=0>"
        return launch_file(f"{HEAD}{body}\n}}\n", buffer, buffer, size=size, group=64)

    return launch


@pytest.mark.parametrize("name", ACROSS_A_BARRIER)
def test_a_race_across_a_barrier_shows_the_flag_that_it_lacks(check, launch, name):
    body, severity = ACROSS_A_BARRIER[name]
    result = check(launch(body))
    assert [it["severity"] for it in result.findings] == [severity], result.stderr
    [barrier] = [it for it in result.findings[0]["sites"] if not it["work_item"]]
    [flag] = re.findall(r"add `(\w+)` to the barrier's flags", result.findings[0]["help"])
    assert (barrier["line"], barrier["label"]) == (5, f"this barrier lacks `{flag}`")
    check(launch(body.replace("barrier(", f"barrier({flag} | "))).assert_clean()


@pytest.mark.parametrize("partner", [1, 32])
def test_the_advised_barrier_ends_the_race(check, launch, partner):
    body = f"tile[l] = g; HERE b[g] = tile[l ^ {partner}];"
    [finding] = check(launch(body.replace("HERE", ""))).findings
    for barrier in re.findall(r"`(\w*barrier\(\w+\))`", finding["help"]) or [None]:
        mended = launch(body.replace("HERE", barrier + ";"))
        check("--build-options=-cl-std=CL2.0", mended).assert_clean()


def test_no_barrier_is_advised_where_groups_race_too(check, launch):
    [finding] = check("--threads=1", launch("a[g] = 1;\nb[g] = a[(g + 40) % 128];")).findings
    assert "barrier" not in finding["help"] and "second launch" in finding["help"]


@pytest.mark.parametrize("name", LATE)
def test_repeats_of_a_milder_race_hide_no_worse_one(check, launch, name):
    body, message = LATE[name]
    result = check("--threads=1", launch(body, size=65536))
    assert message in [finding["message"] for finding in result.findings], result.stderr


def test_a_library_finding_that_is_known_shows_on_request(check):
    scan = Path(__file__).with_name("cases") / "host/ok_pyopencl_scan.py"
    assert check("--", sys.executable, scan).report["suppressed_by_default"] > 0
    assert "data-race" in check("--no-default-suppressions", "--", sys.executable, scan).kinds
