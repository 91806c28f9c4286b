"""Random kernels give PoCL's results, and the same findings with and without our optimiser."""

import json
import sys
from pathlib import Path

from random_kernels.kernels import BUGS, generate

BATCH = 10
# One has a long constant initializer, and in the other a slow path leads into a loop.
ONCE_WRONG = [112, 149]
# Launches this short would otherwise not be optimised in full.
PIPELINES = [["--eager"], ["--unoptimised"]]
HOST = [sys.executable, "-m", "random_kernels.host"]
ENV = {"PYTHONPATH": Path(__file__).parent}


def pytest_generate_tests(metafunc):
    seeds = range(*map(int, metafunc.config.getoption("seeds").split(":")))
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    batches[0] = sorted({*batches[0], *ONCE_WRONG})
    metafunc.parametrize("seeds", batches, ids=lambda batch: f"from {batch[0]}")


def test_right_kernels_are_clean_and_agree_with_pocl(seeds, write, run, check):
    source = write("random.cl", "".join(map(generate, seeds)))
    peer = run(*HOST, "Portable Computing Language", source, env=ENV)
    assert peer.status == 0, peer.stderr
    expected = json.loads(peer.stdout)
    for pipeline in PIPELINES:
        ours = check(*pipeline, "--", *HOST, "clscope", source, env=ENV)
        ours.assert_clean()
        results = json.loads(ours.stdout)
        assert [name for name in expected if results[name] != expected[name]] == [], pipeline


def summary(finding):
    # Lock step and other orders may name different work-items.
    sites = [(site["line"], site["column"]) for site in finding["sites"]]
    if finding["kind"] == "data-race":
        # A read is counted under any one write.
        return finding["kernel"], finding["kind"], sorted(sites), 0
    return finding["kernel"], finding["kind"], sites, finding["count"]


def test_both_pipelines_find_each_planted_bug_alone(seeds, write, check):
    kinds = list(BUGS)
    planted = {seed: kinds[seed % len(kinds)] for seed in seeds}
    source = write("random.cl", "".join(generate(*bug) for bug in planted.items()))
    optimised, unoptimised = (
        check("--threads", 1, *pipeline, "--", *HOST, "clscope", source, env=ENV).findings
        for pipeline in PIPELINES
    )
    assert sorted(map(summary, optimised)) == sorted(map(summary, unoptimised))
    found = {(finding["kernel"], finding["kind"]) for finding in optimised}
    assert found == {(f"k{seed}", kind) for seed, kind in planted.items()}
