"""The files that commands write: nothing of the user's is lost, and each file appears whole."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

KERNEL = '#include "size.h"\nkernel void k(global int *out) { out[get_global_id(0) + PAST] = 1; }'
FLAGS = [
    ["check", "--json"],
    ["check", "--sarif"],
    ["check", "--gen-suppressions"],
    ["profile", "--json"],
    ["profile", "--html"],
    ["profile", "--callgrind"],
    ["oclgrind-kernel", "--log"],
]


@pytest.fixture
def command(binary, launch_file, write, tmp_path):
    """command(flag, output) is a command line that writes `output` from a launch with one bug."""
    write("size.h", "#define PAST 1\n")
    launch_file(KERNEL, "<size=16 fill=0>")
    (tmp_path / "oclgrind-kernel").symlink_to(binary)

    def command(flag, output):
        start = ["./oclgrind-kernel"] if flag[0] == "oclgrind-kernel" else [str(binary), flag[0]]
        return [*start, flag[1], output, "k.sim"]

    return command


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if is_plain_file(path)}


def is_plain_file(path):
    return path.is_file() and not path.is_symlink()


@pytest.mark.parametrize("flag", FLAGS, ids=" ".join)
def test_inputs_and_sources_are_kept(command, run, flag, tmp_path):
    (tmp_path / "soft.json").symlink_to("size.h")
    os.link(tmp_path / "size.h", tmp_path / "hard.json")
    before = contents(tmp_path)
    for name in ["k.sim", "./k.cl", "size.h", "soft.json", "hard.json"]:
        result = run(*command(flag, name))
        assert result.status == (1 if flag[1] == "--log" else 2), result.stderr
        assert name in result.stderr and "error[" not in result.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("flag", FLAGS, ids=" ".join)
def test_an_earlier_output_is_replaced_whole_or_not_at_all(command, run, flag, write, tmp_path):
    output = write("result", "")
    output.chmod(0o640)
    (tmp_path / "link").symlink_to("result")
    for _ in range(2):
        assert "cannot write" not in run(*command(flag, "link")).stderr
    assert (tmp_path / "link").is_symlink() and output.stat().st_mode & 0o777 == 0o640
    assert "k.cl" in output.read_text()

    # A limit on the size of files stands in for a full disk.
    before = contents(tmp_path)
    limited = shlex.join(["prlimit", "--fsize=128", *command(flag, "link")])
    result = run("sh", "-c", f"trap '' XFSZ; {limited}")
    assert result.status != 0 and "cannot write link" in result.stderr
    assert contents(tmp_path) == before


def test_files_that_a_run_reads_are_kept(binary, run, write, tmp_path):
    write("app.py", "open('settings.json')\n")
    write("settings.json", '{"size": 4}'), write("data.json", "[1, 2]")
    write("known.json", '{"version": 1, "suppressions": []}')
    run(binary, "check", "--json", "report.json", "true")
    capture = Path(__file__).with_name("formats") / "capture"
    write("cap/manifest.json", (capture / "manifest.json").read_text())
    before = contents(tmp_path)
    app = [sys.executable, "app.py", "--input=data.json"]
    for arguments in [
        *(["check", "--json", name, *app] for name in ["app.py", "settings.json", "data.json"]),
        ["trace", "-o", "app.py", *app],
        ["check", "--json", "known.json", "true"],
        ["check", "--json", "cap/manifest.json", "true"],
        ["report", "--sarif", "report.json", "report.json"],
    ]:
        result = run(binary, *arguments)
        assert result.status == 2 and "would be overwritten" in result.stderr, arguments
    assert contents(tmp_path) == before


def test_two_outputs_cannot_share_a_file(binary, run, tmp_path):
    (tmp_path / "link").symlink_to("out")
    for arguments in [
        ["check", "--json", "out", "--sarif", "./out"],
        ["check", "--json", "link", "--gen-suppressions", "out"],
        ["profile", "--html", "out", "--callgrind", "out"],
    ]:
        result = run(binary, *arguments, "echo", "ran")
        assert (result.status, result.stdout) == (2, "") and "two outputs" in result.stderr


def test_an_unrelated_file_of_the_usual_extension_is_replaced(binary, run, write):
    output = write("out.json", "stale")
    assert run(binary, "check", "--json", output, "true").status == 0
    assert run(binary, "report", "--json", output, output).status == 0
    assert json.loads(output.read_text())["findings"] == []


def test_streams_are_written_directly(binary, run, tmp_path):
    check = shlex.join([str(binary), "check"])
    script = f"""
        set -e
        {check} --json /dev/null --sarif /dev/null true
        {check} --json /dev/stdout true > redirected
        mkfifo fifo; cat fifo > piped & {check} --json fifo true; wait
        {check} --json /dev/stdout true
    """
    result = run("sh", "-c", script)
    assert result.status == 0 and (tmp_path / "fifo").is_fifo(), result.stderr
    texts = [result.stdout, *((tmp_path / name).read_text() for name in ["redirected", "piped"])]
    assert [json.loads(text)["version"] for text in texts] == [1, 1, 1]


def test_man_pages_replace_only_man_pages(binary, run, write):
    assert [run(binary, "man", "pages").status for _ in range(2)] == [0, 0]
    notes = write("pages/clscope-check.1", "my notes")
    assert run(binary, "man", "pages").status == 2 and notes.read_text() == "my notes"
