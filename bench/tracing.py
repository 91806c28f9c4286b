#!/usr/bin/env python3
"""Measure what `clscope trace` adds to many short launches on a real device.

usage: tracing.py CLSCOPE LAUNCHES, where LAUNCHES is launches.c, built.

It sizes a kernel to take 100 microseconds, and launches it 10,000 times: all at once, and with a
wait after each. Each time is the median of five runs, from the first launch to the last one's end.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

COUNT = 10_000
KERNEL_US = 100


def measure(*command: object) -> dict[str, float]:
    done = subprocess.run([str(word) for word in command], capture_output=True, check=True)
    result: dict[str, float] = json.loads(done.stdout)
    return result


def main(clscope: str, program: str, trace: Path) -> None:
    traced = [clscope, "trace", "-o", trace, program]

    def traced_us() -> float:
        events = json.loads(trace.read_text())["traceEvents"]
        return float(sum(event["dur"] for event in events if event["name"] == "spin"))

    turns = 20_000
    for _ in range(2):
        turns = round(
            turns * KERNEL_US * 1000 / measure(program, 1000, turns, "events")["kernel_us"]
        )
    alone = measure(program, COUNT, turns, "events")["kernel_us"]
    own = measure(*traced, COUNT, turns, "events")["kernel_us"]
    print(f"a kernel by its own events: {alone / COUNT:.2f} us alone, {own / COUNT:.2f} us traced")
    print(f"by the trace of that run: {traced_us() / COUNT:.2f} us")
    for mode in ["at once", "waits"]:
        work = [COUNT, turns, mode]
        commands = [[program, *work], [program, *work, "events"], [*traced, *work]]
        runs = [[measure(*command)["seconds"] for command in commands] for _ in range(5)]
        plain, profiled, slowed = (statistics.median(times) for times in zip(*runs, strict=True))
        print(
            f"{mode}: {plain:.4f} s alone, {profiled / plain - 1:+.2%} with its own profiling "
            f"events, {slowed / plain - 1:+.2%} traced"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2], Path(folder, "trace.json"))
