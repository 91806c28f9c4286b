"""The race checker gives the verdicts of a plain model of the rules, on random access patterns."""

import os
import sys

import pytest
import race_model

PATTERNS = int(os.environ.get("CLSCOPE_TEST_PATTERNS", "200"))
HOST = f"""
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
for kernel in cl.Program(context, open("patterns.cl").read()).build("-cl-std=CL2.0").all_kernels():
    data = np.zeros((3, 64), np.int32)
    zeros = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=row) for row in data]
    kernel(queue, ({len(race_model.ITEMS)},), ({race_model.GROUP_SIZE},), *zeros).wait()
"""


@pytest.mark.parametrize("flags", [[], ["--eager"]], ids=" ".join)
def test_verdicts_agree_with_the_model(check, write, flags):
    patterns = {f"seed_{seed}": race_model.pattern(seed) for seed in range(PATTERNS)}
    write("patterns.cl", "".join(pattern.source(name) for name, pattern in patterns.items()))
    size = str(race_model.SUB_GROUP_SIZE)
    result = check(*flags, "--sub-group-size", size, "--", sys.executable, write("host.py", HOST))

    assert {finding["kind"] for finding in result.findings} == {"data-race"}, result.stderr[-2000:]
    found = {name: {} for name in patterns}
    for finding in result.findings:
        worst = found[finding["kernel"]]
        if finding["object"] != "flags" and worst.get(finding["object"]) != "error":
            worst[finding["object"]] = finding["severity"]
    expected = {name: pattern.verdicts() for name, pattern in patterns.items()}
    assert PATTERNS // 5 < sum(map(bool, expected.values())) < PATTERNS * 4 // 5
    wrong = [name for name in patterns if found[name] != expected[name]]
    assert not wrong, "".join(
        f"found {found[name]}, expected {expected[name]} in {patterns[name].source(name)}"
        for name in wrong[:3]
    )
