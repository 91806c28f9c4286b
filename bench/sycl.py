#!/usr/bin/env python3
"""Time `clscope check` beside Intel's three sanitizers on matmul.cpp. DPC++ must be on PATH.

Each figure is the best of four launches, so it leaves out compilation. The sanitizers run on
Intel's CPU runtime, which comes with DPC++, and each needs a build of its own.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SANITIZERS = ("address", "memory", "thread")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clscope", default="target/release/clscope")
    parser.add_argument("--builds", type=Path, help="keep the programs here between runs")
    parser.add_argument("--need", type=float, default=0, help="fail if any ratio is lower")
    options = parser.parse_args()
    icpx = Path(shutil.which("icpx") or sys.exit("icpx is not on PATH"))
    libraries = icpx.parents[1] / "lib"

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "intel.icd").write_text(f"{next(libraries.rglob('libintelocl.so'))}\n")
        settings = {"LD_LIBRARY_PATH": str(libraries), "OCL_ICD_VENDORS": scratch + "/"}

        def seconds(launcher: list[str], *flags: str) -> list[float]:
            program = (options.builds or Path(scratch)) / ("matmul" + "".join(flags))
            if not program.exists():
                source = Path(__file__).with_name("matmul.cpp")
                subprocess.run(
                    [icpx, "-fsycl", "-w", "-g", *flags, source, "-o", program], check=True
                )
            command = [*launcher, str(program)]
            done = subprocess.run(
                command, env=os.environ | settings, capture_output=True, text=True
            )
            if done.returncode != 0:
                sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
            return [float(line) for line in done.stdout.split()]

        check = [options.clscope, "check", "--"]
        ours = seconds(check, "-O2")
        print(f"{'':18}{'accessors':>20}{'USM':>20}")

        def ratio(name: str, theirs: list[float]) -> float:
            ratios = [their / our for their, our in zip(theirs, ours, strict=True)]
            cells = (f"{t:10.4f} s {r:6.2f}x" for t, r in zip(theirs, ratios, strict=True))
            print(f"{name:18}{''.join(cells)}", flush=True)
            return min(ratios)

        ratio("clscope, -O2", ours)
        ratio("clscope, -O0", seconds(check, "-O0"))
        ratio("Intel, unchecked", seconds([], "-O2"))
        ratios = [
            ratio(f"Intel, {name}", seconds([], "-O2", "-Xarch_device", f"-fsanitize={name}"))
            for name in SANITIZERS
        ]
    sys.exit(min(ratios) < options.need)


if __name__ == "__main__":
    main()
