"""An installed clscope works away from the checkout."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def finds_the_bug(run, tmp_path):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "my examples")

    def finds_the_bug(clscope, *target, cache=tmp_path / "my cache"):
        environment = {"CLSCOPE_CACHE": cache}
        result = run(clscope, "check", *(target or ["reduce.sim"]), cwd=folder, env=environment)
        return result.status == 1 and "error[" in result.stderr

    return finds_the_bug


@pytest.fixture
def alone(binary, tmp_path):
    (tmp_path / "my bin").mkdir()
    return shutil.copy(binary, tmp_path / "my bin")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "scripts/package", folder], check=True)
    return folder


def test_two_first_runs_share_a_cache(alone, finds_the_bug):
    with ThreadPoolExecutor() as pool:
        targets = [["reduce.sim"], [sys.executable, "smooth.py"]]
        assert all(pool.map(lambda target: finds_the_bug(alone, *target), targets))


def test_a_damaged_or_unwritable_cache_does_no_harm(alone, finds_the_bug, tmp_path):
    assert finds_the_bug(alone)
    (library,) = (tmp_path / "my cache").glob("**/*.so")
    whole = library.read_bytes()
    for damaged in [b"damaged", whole + b"damaged"]:
        library.write_bytes(damaged)
        assert finds_the_bug(alone)
        assert library.stat().st_size == len(whole)
    assert finds_the_bug(alone, cache="/dev/null/cache")


def test_the_cache_is_trimmed_from_its_oldest_end(alone, finds_the_bug, tmp_path):
    cache = tmp_path / "my cache"
    assert finds_the_bug(alone)
    (own,) = cache.glob("library/*/*.so")
    os.utime(own, (0, 0))
    names = ["library/notes.txt", "library/HASH/old.so", "host/k-HASH.so", "spirv/HASH"]
    names += ["headers/HASH/a.h", "spirv/0HASH"]
    files = [cache / name.replace("HASH", "0123456789abcdef") for name in names]
    for day, file in enumerate(files, 1):
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("w") as sparse:
            sparse.truncate(400 << 20)
        os.utime(file, (day * 86400,) * 2)
    os.utime(cache / "last-pruned", (0, 0))
    assert finds_the_bug(alone)
    assert [file.exists() for file in files] == [True, False, False, False, True, True]
    assert own.exists()


def test_wheel(packages, run, finds_the_bug, tmp_path):
    (wheel,) = packages.glob("*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", "my wheel", wheel)
    assert finds_the_bug(tmp_path / "my wheel/bin/clscope")


def test_debian_package(packages, run, finds_the_bug, tmp_path):
    (package,) = packages.glob("*.deb")
    assert "clang-15, llvm-spirv-15" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, "root")
    usr = tmp_path / "root/usr"
    assert finds_the_bug(usr / "bin/clscope")
    assert run(usr / "lib/clscope/oclgrind", "true").status == 0
    assert "build\\-options" in run("zcat", usr / "share/man/man1/clscope-check.1.gz").stdout


def test_bash_completes_flags(binary, run):
    script = """source <("$0" completions bash); COMP_WORDS=(clscope check --sar); COMP_CWORD=2
                _clscope clscope --sar check; echo "${COMPREPLY[@]}" """
    assert run("bash", "-c", script, binary).stdout == "--sarif\n"
