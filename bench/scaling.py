#!/usr/bin/env python3
"""Show how `clscope check` grows with threads, work, memory and bugs, and what a launch costs.

usage: scaling.py [--clscope PATH] [threads|work|memory|bugs|overhead]...

`memory` needs about 10 GB. `overhead` needs PoCL and Oclgrind. Where PoCL is installed, `threads`
and `work` measure it too, which shows what the machine itself allows.
"""

import argparse
import ctypes.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
LONG = ["matmul", "matmul_tiled", "reduce", "nbody", "collatz", "transcendental", "private_sort"]
BUGS = ["out_of_bounds", "race", "uninitialized", "division", "misaligned", "past_array"]
BUGS += ["against_flag", "bad_atomic", "bad_address"]


def measure(launcher: list[str], script: str, *words: object, **settings: str) -> Any:
    command = [*launcher, sys.executable, str(HERE / script), *map(str, words)]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    return json.loads(done.stdout or sys.exit(done.stderr))


def times(launcher: list[str], scale: int, names: list[str], **settings: str) -> dict[str, float]:
    words = [f"--scale={scale}", "--repeat=4", *names]
    return dict(measure(launcher, "workloads.py", *words, **settings)["seconds"])


@contextmanager
def only_pocl() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pocl.icd").write_text("libpocl.so.2\n")
        yield {"OCL_ICD_VENDORS": folder + "/"}


def has_pocl() -> bool:
    return ctypes.util.find_library("pocl") is not None


def threads(check: list[str]) -> None:
    counts = [2**power for power in range((os.cpu_count() or 1).bit_length())]
    sides = {"clscope": [times([*check, f"--threads={count}"], 64, LONG) for count in counts]}
    if has_pocl():
        with only_pocl() as pocl:
            limits = [{"POCL_MAX_PTHREAD_COUNT": str(count)} for count in counts]
            sides["PoCL"] = [times([], 64, LONG, **pocl, **limit) for limit in limits]
    print("speed-up with", *counts[1:], "threads:", ", then ".join(sides))
    for name in LONG:
        gains = (runs[0][name] / run[name] for runs in sides.values() for run in runs[1:])
        print(f"  {name:15}", *(f"{gain:5.2f}" for gain in gains))


def work(check: list[str]) -> None:
    names = ["saxpy", "reduce", "stencil", "histogram", "spmv", "nbody", "private_sort"]
    sides = {"clscope": [times(check, scale, names) for scale in [8, 80]]}
    if has_pocl():
        with only_pocl() as pocl:
            sides["PoCL"] = [times([], scale, names, **pocl) for scale in [8, 80]]
    print("time for ten times the work:", ", then ".join(sides))
    for name in names:
        growths = (large[name] / small[name] for small, large in sides.values())
        print(f"  {name:15}", *(f"{growth:5.1f}" for growth in growths))


def memory(check: list[str]) -> None:
    for label, kernel, items, elements in [
        ("two 2 GiB buffers", "mended", 2**29, 2**29),
        ("the same, with a race shadow", "scatter", 2**29, 2**29),
        ("the same, byte by byte in a grid-stride loop", "bytes", 2**28, 2**29),
        ("2^30 work-items", "sparse", 2**30, 2**10),
    ]:
        result = measure(check, "probes.py", kernel, items, elements)
        sizes = f"peak {result['peak'] >> 20} MiB for {8 * elements >> 20} MiB of buffers"
        print(f"{label}: {result['seconds']:.2f} s, {sizes}")


def bugs(check: list[str]) -> None:
    def seconds(kernel: str) -> float:
        return float(measure(check, "probes.py", kernel, 2**24, 2**24)["seconds"])

    mended = seconds("mended")
    print("slow-down with a bug in every work-item")
    for kernel in BUGS:
        print(f"  {kernel:15} {seconds(kernel) / mended:5.1f}")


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
    parts = {part.__name__: part for part in [threads, work, memory, bugs, overhead]}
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
