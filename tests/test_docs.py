"""The manual's commands and examples do what it says."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SECTIONS = re.findall(
    r"^## (\S+)\n(.*?)(?=^## |\Z)", (ROOT / "docs/findings.md").read_text(), re.M | re.S
)
HOST_PRELUDE = """\
import pyopencl as cl
context = cl.create_some_context()
queue = cl.CommandQueue(context)
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(32))
source = "kernel void add_one(global int *data) { data[get_global_id(0)] += 1; }"
add_one = cl.Program(context, source).build().add_one
"""


def blocks(language, text):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```console" in p.read_text()], ids=lambda p: p.name
)
def test_console_blocks(page, binary, run, write, tmp_path):
    """The lines after each `$` must come in its output, in order. `...` stands for anything."""
    text = page.read_text()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if page.name == "launch-files.md":
        write("scale.sim", blocks("text", text)[0]), write("scale.cl", blocks("c", text)[0])
    path = os.pathsep.join(
        [str(binary.parent), os.path.dirname(sys.executable), os.environ["PATH"]]
    )
    for block in blocks("console", text):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            output = rest = run("sh", "-c", f"exec 2>&1; {command}", env={"PATH": path}).stdout
            for part in filter(None, map(str.strip, re.split(r"\n|\.\.\.", shown))):
                _, found, rest = rest.partition(part)
                assert found, f"`{command}` did not print `{part}`:\n{output}"


@pytest.mark.parametrize(("kind", "section"), SECTIONS, ids=[kind for kind, _ in SECTIONS])
def test_each_kind_and_its_fix(kind, section, check, launch_file, write):
    def check_without(sign):
        lines = blocks("diff", section)[0].splitlines(keepends=True)
        code = "".join(line[1:] for line in lines if line[0] != sign)
        if arguments := re.search("<!-- arguments: (.*) -->", section):
            return check("--numeric", launch_file(code, arguments[1], size=8, group=4))
        return check("--", sys.executable, write("host.py", HOST_PRELUDE + code))

    broken = check_without("+")
    assert set(broken.kinds) == {kind}, broken.stderr
    check_without("-").assert_clean()


def test_every_kind_is_described(binary, run):
    kinds = re.search(r"possible values: (.*?)]", run(binary, "check", "--help").stdout, re.S)
    assert re.split(r",\s+", kinds[1]) == [kind for kind, _ in SECTIONS]


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {page: re.findall(r"]\((?!http)([^)#]+)", page.read_text()) for page in PAGES}
    assert not [(p, to) for p in PAGES for to in links[p] if not (p.parent / to).exists()]
    assert {ROOT / link for link in links[PAGES[0]]} >= set(PAGES[1:])
