#!/usr/bin/env python3
"""Show how `clscope check` grows with threads, work, code, launches, memory and bugs.

usage: scaling.py [--clscope PATH] [threads|work|code|launches|memory|bugs|lockstep|overhead]...

`memory` needs about 14 GB. `overhead` needs PoCL and Oclgrind. Where PoCL is installed, `work`
measures it too, which shows what the machine's caches allow. The sides of a ratio take turns, for
several rounds: `threads` compares their mean speeds, and `work` gives the median ratio.
"""

import argparse
import ctypes.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import harmonic_mean, median
from subprocess import DEVNULL, PIPE
from typing import Any

HERE = Path(__file__).resolve().parent
# With scales at which one thread takes at least a tenth of a second.
LONG = {"matmul": 1024, "matmul_tiled": 1024, "reduce": 256, "nbody": 768, "collatz": 256}
LONG |= {"transcendental": 64, "private_sort": 128}
LINEAR = ["saxpy", "reduce", "stencil", "histogram", "spmv", "nbody", "private_sort"]
BUGS = ["out_of_bounds", "uninitialized", "division", "misaligned", "past_array"]
BUGS += ["against_flag", "bad_atomic", "bad_address", "race_on_one", "race_in_pairs"]
BUGS += ["race_in_pairs_with_work", "local_race", "divergence"]
LONG_KERNELS = {
    "straight line": ["{at} += {i};"],
    "if statements": ["if (a[g] == {i}) {at} = g;"],
    "else-if chain": ["x = a[g];", "if (x == {i}) x = {at}; else", "x = 1;", "a[g] = x;"],
    "switch": ["switch (a[g]) {", "case {i}: x = {at} * {i}; break;", "}", "a[g] = x;"],
    "variables": ["int v{i} = {at};", "{at} = v{i} + 1;"],
}
ROUNDS = 15

# Gives the seconds that a workload takes at a scale, launched from this core or any.
Timer = Callable[[str, int, int | None], float]


def measure(launcher: list[str], script: str, *words: object, **settings: str) -> Any:
    command = [*launcher, sys.executable, str(HERE / script), *map(str, words)]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    return json.loads(done.stdout or sys.exit(done.stderr))


@contextmanager
def timer(launcher: list[str], **settings: str) -> Iterator[Timer]:
    command = [*launcher, sys.executable, str(HERE / "timer.py")]
    # NumPy's idle threads would spin on the cores that are being timed.
    environment = os.environ | settings | {"OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE, text=True) as process:

        def seconds(name: str, scale: int, core: int | None) -> float:
            assert process.stdin and process.stdout
            print(json.dumps([name, scale, core]), file=process.stdin, flush=True)
            return float(process.stdout.readline() or sys.exit(f"{name} failed"))

        yield seconds


@contextmanager
def only_pocl() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pocl.icd").write_text("libpocl.so.2\n")
        yield {"OCL_ICD_VENDORS": folder + "/"}


def has_pocl() -> bool:
    return ctypes.util.find_library("pocl") is not None


def threads(check: list[str]) -> None:
    """A virtual machine's cores differ in speed, and two may be hyperthreads of one. So one thread
    is timed on each in turn, and two processes that share nothing show what two threads could do.
    """
    cores = sorted(os.sched_getaffinity(0))
    counts, turns = [2**power for power in range(1, len(cores).bit_length())], cycle(cores)
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        timers = [stack.enter_context(timer([*check, f"--threads={n}"])) for n in [1, 1, *counts]]

        def take_turns(name: str, scale: int) -> list[float]:
            pair = [partial(single, name, scale, next(turns)) for single in timers[:2]]
            alone = harmonic_mean(run() for run in pair)
            shared = [several(name, scale, None) for several in timers[2:]]
            return [alone, *shared, harmonic_mean(pool.map(lambda run: run(), pair)) / 2]

        print("speed-up with", *counts, "threads, then with 2 processes")
        for name, scale in LONG.items():
            rounds = [take_turns(name, scale) for _ in range(ROUNDS)]
            alone, *others = map(harmonic_mean, zip(*rounds, strict=True))
            print(f"  {name:15}", *(f"{alone / seconds:5.2f}" for seconds in others), flush=True)


def work(check: list[str]) -> None:
    with ExitStack() as stack:
        start = stack.enter_context
        sides = {"clscope": start(timer(check))}
        if has_pocl():
            sides["PoCL"] = start(timer([], **start(only_pocl())))
        print("time for ten times the work:", ", then ".join(sides))
        for name in LINEAR:
            growths = (
                median(seconds(name, 80, None) / seconds(name, 8, None) for _ in range(ROUNDS))
                for seconds in sides.values()
            )
            print(f"  {name:15}", *(f"{growth:5.1f}" for growth in growths), flush=True)


def code(check: list[str]) -> None:
    def cost(parts: list[str], lines: int) -> str:
        """A part with `{i}` is repeated for each line. The others appear once."""
        body = "\n".join(
            part.replace("{at}", "a[g + 64 * {i}]").replace("{i}", str(i))
            for part in parts
            for i in range(lines if "{i}" in part else 1)
        )
        source = f"kernel void k(global int *a) {{\nint g = get_global_id(0), x = 0;\n{body}\n}}\n"
        Path(folder, "k.cl").write_text(source)
        Path(folder, "k.sim").write_text(f"k.cl k 64 1 1 16 1 1 <size={256 * lines} fill=0>")
        # The first run leaves the SPIR-V in the cache, so that the second has none of clang's time.
        for _ in range(2):
            shutil.rmtree(f"{folder}/code", ignore_errors=True)
            environment = os.environ | {"CLSCOPE_CACHE": folder}
            run = subprocess.Popen([*check, "k.sim"], cwd=folder, env=environment, stderr=DEVNULL)
            _, status, used = os.wait4(run.pid, 0)
            assert status == 0
        return f"{used.ru_utime + used.ru_stime:6.2f} s {used.ru_maxrss >> 10:4} MiB"

    print("CPU time and peak memory for kernels of 300, 1,000 and 3,000 lines")
    with tempfile.TemporaryDirectory() as folder:
        for name, parts in LONG_KERNELS.items():
            print(f"  {name:15}", *(cost(parts, lines) for lines in (300, 1000, 3000)), flush=True)


def launches(check: list[str]) -> None:
    def seconds(count: int, *words: str) -> float:
        command = [*check, "--", program, str(count), "1", *words]
        runs = (subprocess.run(command, check=True, capture_output=True) for _ in range(3))
        return min(float(json.loads(run.stdout)["seconds"]) for run in runs)

    print("seconds for 1,000, 10,000 and 100,000 launches")
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/launches"
        subprocess.run(["cc", "-w", HERE / "launches.c", "-o", program, "-lOpenCL"], check=True)
        for label, words in [("in order", []), ("unordered, on slices", ["unordered"])]:
            times = (f"{seconds(10**power, *words):6.3f}" for power in (3, 4, 5))
            print(f"  {label:28}", *times, flush=True)


def memory(check: list[str]) -> None:
    for label, kernel, items, elements in [
        ("two 2 GiB buffers", "plain", 2**29, 2**29),
        ("the same, with a race shadow", "scatter", 2**29, 2**29),
        ("the same, byte by byte in a grid-stride loop", "bytes", 2**28, 2**29),
        ("the same, one scattered into byte by byte", "scatter_bytes", 2**27, 2**29),
        ("the same, with bytes that two work-items read", "share_bytes", 2**27, 2**29),
        ("256 MiB buffers, one shared at a barrier", "exchange", 2**26, 2**26),
        ("2^30 work-items", "sparse", 2**30, 2**10),
    ]:
        result = measure(check, "probes.py", kernel, items, elements)
        sizes = f"peak {result['peak'] >> 20} MiB for {8 * elements >> 20} MiB of buffers"
        print(f"{label}: {result['seconds']:.2f} s, {sizes}")


def bugs(check: list[str]) -> None:
    def seconds(kernel: str) -> float:
        return float(measure(check, "probes.py", kernel, 2**24, 2**24)["seconds"])

    print("slow-down with a bug in every work-item")
    for kernel in BUGS:
        slow_down = median(seconds(kernel) / seconds(f"{kernel}:mended") for _ in range(5))
        print(f"  {kernel:24} {slow_down:5.1f}")


def lockstep(check: list[str]) -> None:
    """A sub-group of one lane needs no lock step."""

    def seconds(kernel: str, *flags: str) -> float:
        return float(measure([*check, *flags], "probes.py", kernel, 2**17, 2**23)["seconds"])

    print("slow-down from lock step, in right kernels whose indices come from memory")
    for kernel in ["rows", "row_sums", "red_black"]:
        ratios = (seconds(kernel) / seconds(kernel, "--sub-group-size=1") for _ in range(3))
        print(f"  {kernel:24} {median(ratios):5.1f}")


def overhead(check: list[str]) -> None:
    def from_start_to_end(command: list[str]) -> float:
        began = time.perf_counter()
        subprocess.run([*command, "k.sim"], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - began

    with tempfile.TemporaryDirectory() as folder, only_pocl() as settings:
        empty = ["probes.py", "empty", "1", "1", "10000"]
        ours, pocl = measure(check, *empty), measure([], *empty, **settings)
        print(f"empty launch: {ours['seconds'] * 1e6:.1f} us; PoCL {pocl['seconds'] * 1e6:.1f} us")
        Path(folder, "k.cl").write_text("kernel void k(global int *a) { a[get_global_id(0)]++; }\n")
        Path(folder, "k.sim").write_text("k.cl\nk\n4 1 1\n4 1 1\n<size=16 fill=0 dump>\n")
        commands = [check, ["oclgrind-kernel"]]
        own, peer = (min(from_start_to_end(command) for _ in range(10)) for command in commands)
        print(f"tiny launch file: {own * 1e3:.1f} ms; oclgrind-kernel {peer * 1e3:.1f} ms")


def main() -> None:
    parts = {
        part.__name__: part
        for part in [threads, work, code, launches, memory, bugs, lockstep, overhead]
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clscope", type=Path, default="target/release/clscope")
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    # It would put another platform before PoCL.
    os.environ.pop("OCL_ICD_FILENAMES", None)
    for name in options.parts:
        parts[name]([str(options.clscope.resolve()), "check"])


if __name__ == "__main__":
    main()
