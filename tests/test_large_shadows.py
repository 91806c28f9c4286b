"""Large buffers of bytes and shorts have a shadow of their own kind, which misses no race."""

import sys

import pytest

ITEMS = 1 << 23
HOST = f"""
import sys, numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
kernel = cl.Program(context, open("k.cl").read()).build().k
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros({ITEMS}, np.uint16))
for is_wrong in [0, 0, 1]:
    kernel(queue, ({ITEMS},), (256,), data, np.uint32(is_wrong)).wait()
"""
SOURCE = f"""
#define SPREAD(i) ((i) * 2654435761u % {ITEMS})
kernel void k(global TYPE *data, uint is_wrong) {{
    uint i = get_global_id(0);
    BODY
}}
"""
# Each with the two work-items that race in the last launch.
CASES = {
    "stores": ("data[SPREAD(is_wrong && i == 8000001 ? 5 : i)] = i + is_wrong;", {5, 8000001}),
    "updates": ("data[SPREAD(is_wrong && i == 70 ? 69 : i)] += 1;", {69, 70}),
    "first of two readers writes": (
        "TYPE v = data[SPREAD(i % 8000000)]; if (is_wrong && i == 9) data[SPREAD(i)] = v + 1;",
        {9, 8000009},
    ),
    "second of two readers writes": (
        "TYPE v = data[SPREAD(i / 2)]; if (is_wrong && i == 777) data[SPREAD(i / 2)] = v + 1;",
        {776, 777},
    ),
    "one of the equal stores differs": (
        "data[SPREAD(i % (1 << 22))] = 1 + (is_wrong && i == 5000000);",
        {5000000 - (1 << 22), 5000000},
    ),
    "after a barrier": (
        "data[SPREAD(i)] = 1; barrier(CLK_GLOBAL_MEM_FENCE);"
        "if (i % 4096 == 1) data[SPREAD(is_wrong && i == 4097 ? 300 : i - 1)] = 2;",
        {300, 4097},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_one_race_is_found_and_named(check, write, case):
    body, racers = CASES[case]
    element = "uchar" if list(CASES).index(case) % 2 else "ushort"
    write("k.cl", SOURCE.replace("TYPE", element).replace("BODY", body.replace("TYPE", element)))
    result = check("--", sys.executable, write("host.py", HOST))
    assert result.kinds == ["data-race"], result.stderr
    (finding,) = result.findings
    assert "launch 3" in result.stderr
    sites = [site for site in finding["sites"] if not site.get("context")]
    assert {site["work_item"][0] for site in sites} == racers
