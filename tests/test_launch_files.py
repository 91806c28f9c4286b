"""Launch files, through the real compiler. The parser has tests of its own."""

import pytest

ADD = """
    kernel void k(global float *out, constant int *in, local int *spare, short2 by) {
        size_t i = get_global_id(0);
        out[i] = in[i] / 4.0f + by.y;
    }
"""
ARGUMENTS = ["<size=8 noinit dump>", "<size=8> 1 2", "<size=64>", "<size=4> 0 10"]
DUMP = "\nArgument 'out': 8 bytes\n  out[0] = 10.25\n  out[1] = 10.5\n\n"


def test_every_kind_of_argument(check, launch_file):
    result = check(launch_file(ADD, *ARGUMENTS, size=2))
    result.assert_clean()
    assert result.stdout == DUMP


def test_files_as_windows_saves_them(check, launch_file, tmp_path):
    launch_file(ADD, *ARGUMENTS, "# café", size=2)
    for name in ("k.cl", "k.sim"):
        text = (tmp_path / name).read_text()
        (tmp_path / name).write_text(text.rstrip(), encoding="utf-8-sig", newline="\r\n")
    assert check("k.sim").stdout == DUMP


def test_paths_resolve_beside_the_file_and_then_in_the_working_folder(check, write):
    write("a b/value.h", "#define VALUE 1")
    write("a b/k.cl", '#include "value.h"\nkernel void k(global int *out) { *out = VALUE; }')
    write("k.cl", "kernel void k(global int *out) { *out = 2; }")
    for folder, value in (("a b", 1), ("other", 2)):
        write(f"{folder}/k.sim", "k.cl k 1 1 1 1 1 1 <size=4 fill=0 dump>")
        assert f"out[0] = {value}" in check(f"{folder}/k.sim").stdout


def test_flags_may_follow_the_file_and_build_options_start_with_a_dash(check, launch_file):
    file = launch_file("kernel void k(global int *a) { *a = N; }", "<size=4 fill=0 dump>", size=1)
    assert "a[0] = 5" in check(file, "--build-options", "-DN=5").stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("k.cl", "gone.cl", "k.sim:1: the kernel file `gone.cl`"),
        ("\nk\n", "\nq\n", "k.sim:2: `k.cl` has no kernel `q`; it has `k`"),
        ("2 1 1\n2 1 1", "2 1 1\n2 1", "k.sim:5: expected three local sizes"),
        ("2 1 1\n2 1 1", "5000 1 1\n5000 1 1", "k.sim:4: the launch failed"),
        ("> 1 2", "> 1 2.5", "k.sim:6: `2.5` is not a value of type `int`"),
        ("<size=64>", "<size=64 fill=0>", "k.sim:7: `spare` is local memory"),
        ("<size=4> 0 10", "<size=2> 0", "k.sim:8: cannot set `short2 by`"),
        ("<size=4> 0 10", "", "no argument for `by`"),
        ("0 10", "0 10\n<size=4>", "k.sim:9: one argument too many"),
    ],
)
def test_errors_give_the_line_and_the_cause(check, launch_file, old, new, message):
    file = launch_file(ADD, *ARGUMENTS, size=2)
    file.write_text(file.read_text().replace(old, new))
    result = check(file.name)
    assert result.status == 2 and message in result.stderr


def test_a_kernel_that_does_not_compile_gives_the_log(check, launch_file):
    result = check(launch_file("kernel void k() {\n    int x = y;\n}\n"))
    assert result.status == 2
    assert "k.cl:2:13: error: use of undeclared identifier 'y'" in result.stderr
