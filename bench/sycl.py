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
        Path(scratch, "intel.icd").write_text(f"{libraries / 'libintelocl.so'}\n")
        settings = {"LD_LIBRARY_PATH": str(libraries), "OCL_ICD_VENDORS": scratch + "/"}

        def seconds(launcher: list[str], *flags: str) -> float:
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
            return float(done.stdout)

        check = [options.clscope, "check", "--"]
        ours = seconds(check, "-O2")
        print(f"{'clscope, -O2':24} {ours:8.4f} s", flush=True)

        def ratio(name: str, theirs: float) -> float:
            print(f"{name:24} {theirs:8.4f} s {theirs / ours:8.2f} times as long", flush=True)
            return theirs / ours

        ratio("clscope, -O0", seconds(check, "-O0"))
        ratio("Intel, unchecked", seconds([], "-O2"))
        ratios = [
            ratio(f"Intel, {name}", seconds([], "-O2", "-Xarch_device", f"-fsanitize={name}"))
            for name in SANITIZERS
        ]
    sys.exit(min(ratios) < options.need)


if __name__ == "__main__":
    main()
