"""The cache of compiled programs never changes a result."""

import os
import re
import shutil

import pytest

KERNEL = "\nkernel void k(global int *out) { *out = V; }\n"
OPTIONAL = '#if {}\n#include "new.h"\n#else\n#define V 1\n#endif'


@pytest.fixture
def value(check, tmp_path):
    """value(source, options, ...) builds the source with the test's own cache, and gives its V."""

    def value(source, options="", cwd=tmp_path, env=None):
        (cwd / "k.cl").write_text(source + KERNEL)
        (cwd / "k.sim").write_text("k.cl k 1 1 1 1 1 1 <size=4 int fill=0 dump>")
        env = {"CLSCOPE_CACHE": tmp_path / "cache"} | (env or {})
        result = check(f"--build-options={options}", "k.sim", cwd=cwd, env=env)
        result.assert_clean()
        return int(re.search(r"\] = (\d+)", result.stdout)[1])

    return value


def entries(tmp_path):
    return {entry: entry.stat().st_ino for entry in (tmp_path / "cache/spirv").iterdir()}


ONE = "#define V 1"
# Each has a source, options, the headers that make V 1, and the header that then makes it 2.
CHANGES = {
    "edited": ("#include <v.h>", "-I 'a b'", {"a b/v.h": ONE}, "a b/v.h"),
    "earlier folder": ("#include <v.h>", "-I a -I b", {"b/v.h": ONE}, "a/v.h"),
    "beside the includer": (
        '#include "lib/a.h"',
        "",
        {"lib/a.h": '#include "v.h"', "v.h": ONE},
        "lib/v.h",
    ),
    "system header": (
        '#include "a.h"',
        "",
        {"a.h": '#pragma clang system_header\n#include "v.h"', "v.h": ONE},
        "v.h",
    ),
    "hides the compiler's": (
        f"#include <iso646.h>\n#ifndef V\n{ONE}\n#endif",
        "-I a",
        {},
        "a/iso646.h",
    ),
    "has_include": (OPTIONAL.format('__has_include("new.h")'), "", {}, "new.h"),
    "has_include in an option": (
        OPTIONAL.format("HAS"),
        "-DHAS=__has_include(<new.h>)",
        {},
        "new.h",
    ),
    "has_include_next": (
        "#include <a.h>",
        "-I a -I b",
        {"a/a.h": OPTIONAL.format("__has_include_next(<new.h>)")},
        "b/new.h",
    ),
    "include_next": (
        "#include <v.h>",
        "-I a -I b -I c",
        {"a/v.h": "#include_next <v.h>", "c/v.h": ONE},
        "b/v.h",
    ),
    "computed name": ('#define NAME "v.h"\n#include NAME', "", {"v.h": ONE}, "v.h"),
    "split directive": ('# /* */ inc\\\nlude "v.h"', "", {"v.h": ONE}, "v.h"),
    "forced": ("", "-I a -include v.h", {"a/v.h": ONE}, "v.h"),
}


@pytest.mark.parametrize("case", CHANGES)
def test_a_changed_header_is_seen(value, write, tmp_path, case):
    source, options, headers, changed = CHANGES[case]
    for name, text in headers.items():
        os.utime(write(name, text), (1, 1))
    assert value(source, options) == 1
    first = entries(tmp_path)
    assert (value(source, options), entries(tmp_path), len(first)) == (1, first, 1)
    os.utime(write(changed, "#define V 2"), (1, 1))
    assert value(source, options) == 2


@pytest.mark.parametrize("directive", ['#include "v.h"', '#define NAME "v.h"\n#include NAME'])
def test_an_odd_folder_name(value, tmp_path, directive):
    folder = tmp_path / os.fsdecode(b"a b#c$d:e\\f\ng\th\xff")
    folder.mkdir()
    for number in (1, 2):
        (folder / "v.h").write_text(f"#define V {number}")
        assert value(directive, cwd=folder) == number


def test_working_folders_and_links(value, write, tmp_path):
    source = '#include "v.h"'
    one, two = (write(f"{number}/v.h", f"#define V {number}").parent for number in (1, 2))
    assert [value(source, cwd=folder) for folder in (one, two)] == [1, 2]
    link = tmp_path / "link"
    for number, folder in enumerate((one, two), 1):
        link.unlink(missing_ok=True)
        link.symlink_to(folder)
        assert value(source, "-I link") == number


def test_the_environment_names_no_folder(value, write):
    folder = write("elsewhere/new.h", "#define V 2").parent
    env = {f"{language}_INCLUDE_PATH": folder for language in ("C", "CPLUS", "OBJC", "OBJCPLUS")}
    assert value(OPTIONAL.format("__has_include(<new.h>)"), env=env | {"CPATH": folder}) == 1


def test_a_program_that_reads_the_clock_is_not_kept(value, write, tmp_path):
    write("v.h", "#define V sizeof __TIME__")
    assert value('#include "v.h"') == value("", "'-DV=sizeof __TIME__'") == 9
    assert not (tmp_path / "cache/spirv").exists()


def test_a_changed_compiler_is_used(value, write):
    for number in (1, 2):
        clang = write("clang", f'#!/bin/sh\nexec {shutil.which("clang-15")} "$@" -DV={number}')
        clang.chmod(0o755)
        os.utime(clang, (1, 1))
        assert value("", env={"CLSCOPE_CLANG": clang}) == number


def test_a_damaged_entry_is_replaced(value, tmp_path):
    assert value(ONE) == 1
    [entry] = entries(tmp_path)
    whole = entry.read_bytes()
    assert value("#define V 2") == 2
    [other] = entries(tmp_path).keys() - {entry}
    for damaged in (b"", whole[:-40], whole[:-1] + b"\x7f", other.read_bytes()):
        entry.write_bytes(damaged)
        assert (value(ONE), entry.read_bytes()) == (1, whole)


def test_machine_code_is_kept_and_never_stale_or_damaged(check, launch_file, tmp_path):
    def output(factor):
        # `cbrt` and the failed check are calls to addresses that differ from run to run.
        lines = "".join(f"a[{i}] += {factor} * (int)cbrt((float)a[8]);\n" for i in range(8))
        source = f"kernel void k(global int *a) {{\n{lines} a[9] = 0;\n}}"
        target = launch_file(source, "<size=36 int fill=27 dump>", size=1)
        result = check(target, env={"CLSCOPE_CACHE": tmp_path / "cache"})
        assert result.kinds == ["out-of-bounds"]
        return int(re.search(r"\[7\] = (\d+)", result.stdout)[1])

    assert output(5) == 42
    [entry] = (tmp_path / "cache/code").iterdir()
    inode, whole = entry.stat().st_ino, entry.read_bytes()
    assert (output(5), entry.stat().st_ino) == (42, inode)
    assert output(7) == 48
    [other] = set((tmp_path / "cache/code").iterdir()) - {entry}
    for damaged in (b"", whole[:-40], whole[:99] + bytes(64) + whole[163:], other.read_bytes()):
        entry.write_bytes(damaged)
        assert (output(5), entry.read_bytes()) == (42, whole)
