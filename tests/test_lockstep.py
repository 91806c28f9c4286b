"""`host` computes what a plain model of lock step does.

CLSCOPE_TEST_SEEDS=FIRST:END asks for other kernels, or for more of them.
"""

import os

import pytest
from reference.lockstep.comparison import Program
from reference.lockstep.generator import generate

SEEDS = range(*map(int, os.environ.get("CLSCOPE_TEST_SEEDS", "0:56").split(":")))
KERNELS_PER_PROGRAM = 64


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    verdicts = [generate(seed) for seed in SEEDS]
    return [
        Program(tmp_path_factory.mktemp("lockstep"), verdicts[start : start + KERNELS_PER_PROGRAM])
        for start in range(0, len(verdicts), KERNELS_PER_PROGRAM)
    ]


def assert_none(wrong):
    if wrong:
        shortest = "\n".join(sorted(wrong, key=len)[:3])
        pytest.fail(f"{len(wrong)} kernels differ. The shortest:\n\n{shortest}", pytrace=False)


def test_host_computes_the_models_results(binary, run, programs):
    wrong = []
    for program in programs:
        result = run(binary, "host", "--", *program.command)
        assert program.results.exists(), result.stderr[-3000:]
        wrong += program.differences()
    assert_none(wrong)
