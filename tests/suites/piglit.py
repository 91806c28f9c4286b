#!/usr/bin/env python3
"""Runs piglit's OpenCL tests under `clscope check`.

It fails on any failure or finding that `piglit.toml` doesn't explain.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

HERE = Path(__file__).resolve().parent
GPU = "clscope GPU"
KNOWN = tomllib.loads((HERE / "piglit.toml").read_text())


@dataclass(frozen=True)
class Outcome:
    name: str
    result: str
    findings: set[str]
    log: str

    def surprises(self) -> list[str]:
        events = self.findings | ({self.result} - {"pass", "skip"})
        return sorted(event for event in events if not self.is_known(event))

    def is_known(self, event: str) -> bool:
        return any(fnmatch(self.name, pattern) for pattern in KNOWN.get(event, {}))


def commands(piglit: Path) -> Iterator[tuple[str, list[Path]]]:
    tester = piglit / "bin/cl-program-tester"
    for program in sorted((piglit / "bin").glob("cl-*")):
        if program != tester and "interop" not in program.name:
            yield program.name, [program]
    for folder in (piglit / "tests/cl/program", piglit / "generated_tests/cl"):
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".cl", ".program_test"):
                yield str(path.relative_to(folder).with_suffix("")), [tester, path]


def run(clscope: Path, piglit: Path, name: str, command: list[Path]) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        finished = subprocess.run(
            [clscope, "check", "--json", report, "--", "timeout", "300", *command],
            env={**os.environ, "LD_LIBRARY_PATH": str(piglit / "lib"), "PIGLIT_CL_DEVICE": GPU},
            cwd=piglit,
            capture_output=True,
            text=True,
            errors="replace",
        )
        findings = json.loads(report.read_text())["findings"] if report.exists() else []
    verdict = re.search(r'^PIGLIT: {"result": "(\w+)"', finished.stdout, re.MULTILINE)
    kinds = {finding["kind"] for finding in findings}
    log = finished.stdout + finished.stderr
    return Outcome(name, verdict[1] if verdict else "crash", kinds, log)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run tests whose names match")
    parser.add_argument("--piglit", type=Path, default="/usr/lib/x86_64-linux-gnu/piglit")
    parser.add_argument("--clscope", type=Path, default=HERE / "../../target/release/clscope")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--logs", type=Path, help="keep each test's output in this folder")
    options = parser.parse_args()
    options.piglit, options.clscope = options.piglit.resolve(), options.clscope.resolve()
    tests = [test for test in commands(options.piglit) if re.search(options.pattern, test[0])]
    if not tests:
        parser.error(f"no such test in {options.piglit}; Debian's package is `piglit`")
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        for outcome in pool.map(lambda test: run(options.clscope, options.piglit, *test), tests):
            counts[outcome.result] += 1
            if options.logs:
                options.logs.mkdir(parents=True, exist_ok=True)
                (options.logs / f"{outcome.name.replace('/', '.')}.log").write_text(outcome.log)
            if surprises := outcome.surprises():
                counts["unexplained"] += 1
                print(f"{outcome.name}: {', '.join(surprises)}", flush=True)
    print("piglit:", ", ".join(f"{count} {result}" for result, count in counts.most_common()))
    return int(counts["unexplained"] > 0)


if __name__ == "__main__":
    sys.exit(main())
