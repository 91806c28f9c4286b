"""Every command computes what a plain model of lock step does, and reports the same races.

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


@pytest.mark.parametrize("flags", ["", "--eager", "--unoptimised", "--lockstep"])
def test_check_agrees_with_the_model(check, programs, flags):
    wrong = []
    for program in programs:
        run = check(*flags.split(), "--max-errors", 1, "--", *program.command)
        assert program.results.exists() and not run.report["failures"], run.stderr[-3000:]
        wrong += program.differences(run.findings, is_excused=flags == "--lockstep")
    assert_none(wrong)


# After a stop, the debugger runs other code than when it is left alone. It stops at findings too.
COMMANDS = ["kbreak", "run", *["next", "continue"] * 4 * KERNELS_PER_PROGRAM]
DEBUG = ["debug", "--batch", "--lockstep", *(f"--ex={command}" for command in COMMANDS)]


@pytest.mark.parametrize("words", [["profile"], DEBUG, ["host"]], ids=lambda words: words[0])
def test_other_commands_compute_the_models_results(binary, run, programs, words):
    wrong = []
    for program in programs:
        result = run(binary, *words, "--", *program.command)
        assert program.results.exists(), result.stderr[-3000:]
        wrong += program.differences()
    assert_none(wrong)
