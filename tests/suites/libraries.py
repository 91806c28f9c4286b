#!/usr/bin/env python3
"""Runs CLBlast's and PyOpenCL's own tests under `clscope check`.

It fails on any failure or finding that `libraries.toml` doesn't explain.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
KNOWN = tomllib.loads((HERE / "libraries.toml").read_text())
ROUTINES = ["axpy", "dot", "gemv", "gemm", "trsm"]
MODULES = [
    "wrapper",
    "enqueue_copy",
    "arrays_in_structs",
    "clmath",
    "clrandom",
    "array",
    "algorithm",
]
# One test there is of PyOpenCL's cache.
VARIABLES = {"pyopencl/array": {"PYOPENCL_NO_CACHE": "0"}}


def pyopencl_tests(folder: Path) -> Path:
    """They are only in the source package, which is unpacked and not built."""
    tests = folder / f"pyopencl-{version('pyopencl')}/test"
    if not tests.exists():
        package = f"pyopencl=={version('pyopencl')}"
        flags = ["--quiet", "--no-deps", "--no-binary", "pyopencl", "--dest", str(folder)]
        subprocess.run([sys.executable, "-m", "pip", "download", *flags, package], check=True)
        with tarfile.open(f"{tests.parent}.tar.gz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
    return tests


def commands(pattern: str, folder: Path) -> Iterator[tuple[str, list[str]]]:
    for routine in ROUTINES:
        if re.search(pattern, name := f"clblast/{routine}"):
            yield name, [f"clblast_test_x{routine}"]
    for module in MODULES:
        if re.search(pattern, name := f"pyopencl/{module}"):
            path = pyopencl_tests(folder) / f"test_{module}.py"
            command = [sys.executable, "-m", "pytest", "-q", "-rfE", str(path)]
            # This test passes its folder to the compiler unquoted.
            if module == "wrapper" and " " in str(path):
                command += ["-k", "not test_header_dep_handling"]
            yield name, command


def surprises(clscope: Path, name: str, command: list[str]) -> tuple[list[str], str]:
    """What is unexplained, and the output."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        finished = subprocess.run(
            [
                clscope.resolve(),
                "check",
                "--no-default-suppressions",
                "--json",
                report,
                "--",
                *command,
            ],
            cwd=folder,
            env={**os.environ, "PYOPENCL_TEST": "0:0", **VARIABLES.get(name, {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        findings = json.loads(report.read_text())["findings"] if report.exists() else []
    failures = re.findall(r"^(?:FAILED|ERROR) .+?::(\w+)", finished.stdout, re.MULTILINE)
    events = {f"{finding['kind']} in {finding['kernel']}" for finding in findings} | set(failures)
    if "the program failed" in finished.stdout and not failures:
        events.add("failure")
    if finished.returncode not in (0, 1):
        events.add(f"status {finished.returncode}")
    return sorted(events - set(KNOWN.get(name, {}))), finished.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run suites whose names match")
    parser.add_argument("--clscope", type=Path, default=HERE / "../../target/release/clscope")
    parser.add_argument("--downloads", type=Path, default=HERE / "../../.tools/suites")
    options = parser.parse_args()
    suites = list(commands(options.pattern, options.downloads.resolve()))
    if not suites:
        parser.error("no suite has such a name")
    status = 0
    for name, command in suites:
        unexplained, output = surprises(options.clscope, name, command)
        if unexplained:
            print(output)
            status = 1
        print(f"{name}: {', '.join(unexplained) or 'as expected'}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
