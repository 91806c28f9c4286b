"""Reports name the real file and line, however the program came by its kernel."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
KERNEL = """\
kernel void k(global int *data) {
    size_t i = get_global_id(0);
    data[i + 1] = 7;
}
"""
RUNNER = """\
import numpy as np
import pyopencl as cl
def run(source, options=""):
    context = cl.create_some_context()
    data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(4, np.int32))
    kernel = cl.Program(context, source).build(options).k
    kernel(cl.CommandQueue(context), (4,), None, data).wait()
"""


@pytest.fixture
def python(check, write):
    def python(script, **options):
        write("app/runner.py", RUNNER)
        main = write("app/main.py", "from runner import run\n" + script)
        return check("--", sys.executable, main, **options)

    return python


def test_files_joined_after_a_prefix(python, write):
    write("app/cl/k.cl", KERNEL)
    write("app/cl/old.cl", KERNEL.replace("7", "8"))
    write("app/cl/util.cl", "int twice(int x) { return 2 * x; }\n")
    script = """\
from pathlib import Path
parts = [(Path(__file__).parent / "cl" / f"{name}.cl").read_text() for name in ("util", "k")]
run("#define N 4\\n" + "".join(parts))
"""
    assert python(script).places == {("app/cl/k.cl", 3)}


def test_a_formatted_string_in_an_imported_module_from_another_folder(python, write, tmp_path):
    template = KERNEL.replace("{", "{{").replace("}", "}}").replace("7", "{value}")
    module = write("app/kernels.py", f"value = 7\nSOURCE = f'''\n{template}'''\n")
    (tmp_path / "elsewhere").mkdir()
    result = python("import kernels\nrun(kernels.SOURCE)", cwd=tmp_path / "elsewhere")
    assert result.places == {(str(module), 5)}


def test_a_finding_in_two_files(python, write):
    write("include/put.h", "void put(global int *p) {\n    *p = get_global_id(0);\n}\n")
    source = "#include <put.h>\nkernel void k(global int *p) {\n  put(p + get_global_id(0));\n"
    source += "  p[(get_global_id(0) + 1) % 4] = 9;\n}"
    result = python(f"run('''{source}''', '-I include')")
    assert result.places == {("include/put.h", 2), ("app/main.py", 5)}
    assert "*p = get_global_id(0);" in result.stderr and "% 4] = 9;" in result.stderr


def test_generated_text_is_shown_itself(python):
    result = python(f"run(bytes.fromhex('{KERNEL.encode().hex()}').decode())")
    assert result.places == {("<source 1>", 3)}
    assert "data[i + 1] = 7;" in result.stderr
    assert saved_line(result).strip() == "data[i + 1] = 7;"


def saved_line(result):
    path, line = result.findings[0]["notes"][-1].split(" at ")[1].split(":")
    return Path(path).read_text().splitlines()[int(line) - 1]


def test_a_line_directive_that_names_a_missing_file(python):
    source = f'#line 1 "other.h"\nint f(void);\n#line 40 "gone/filter.cl"\n{KERNEL}'
    result = python(f"run({source!r})")
    [(file, line)] = result.places
    assert file.endswith("gone/filter.cl") and line == 42
    assert "data[i + 1] = 7;" in result.stderr and "data[i + 1] = 7;" in saved_line(result)


def test_pyopencl_elementwise_operation(python):
    script = """\
import pyopencl as cl, pyopencl.array, pyopencl.elementwise
queue = cl.CommandQueue(cl.create_some_context())
x, y = (cl.array.zeros(queue, 8, "f") for _ in "xy")
cl.elementwise.ElementwiseKernel(queue.context, "float *x, float *y",
                                 "y[i] = x[i + 1]")(x, y).wait()
"""
    assert python(script).places == {("app/main.py", 6)}


def test_a_c_program_is_traced_to_its_source_by_its_debug_information(check, build_host, tmp_path):
    for folder in ("deep/in/.hidden", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
    source = Path(shutil.copy(EXAMPLES / "count.c", tmp_path / "deep/in/.hidden"))
    result = check("--", build_host(source, "-g"), cwd=tmp_path / "elsewhere")
    assert (result.kinds[0], result.places) == ("data-race", {(str(source), 10)})


def test_a_c_program_without_debug_information(check, build_host, tmp_path):
    source = Path(shutil.copy(EXAMPLES / "count.c", tmp_path))
    assert check("--", build_host(source, "-O2", "-s")).places == {("count.c", 10)}


def test_a_finding_shows_the_users_call_that_launched_its_kernel(check, python, build_host):
    def launch(result):
        [site] = [it for it in result.findings[0]["sites"] if it.get("context")]
        return site

    site = launch(python(f"run({KERNEL!r})"))
    assert [(it["file"], it["line"]) for it in site["stack"] if not it["library"]] == [
        ("app/runner.py", 7),
        ("app/main.py", 2),
    ]
    source = EXAMPLES / "count.c"
    site = launch(check("--", build_host(source, "-g")))
    assert "clEnqueueNDRangeKernel" in source.read_text().splitlines()[site["line"] - 1]
    site = launch(check("--", build_host(source, "-s")))
    assert site["label"] == "launched by the host, in count, which has no line numbers"


@pytest.mark.parametrize("clue", ["installed with", "variable", "literal"])
def test_a_kernel_file_far_from_the_program(check, write, tmp_path, clue):
    kernel = write("opt/share/viewer/kernels/shift.cl", KERNEL)
    folder = repr(str(kernel.parent)) if clue == "literal" else "input()"
    main = write("work/main.py", f"{RUNNER}run(open({folder} + '/shift' + '.cl').read())")
    command = [sys.executable, main]
    if clue == "installed with":
        library = write("opt/lib/libviewer.c", "int viewer;").with_suffix(".so.1")
        subprocess.run(
            ["gcc", "-shared", "-o", library, library.with_name("libviewer.c")], check=True
        )
        command[:0] = ["env", f"LD_PRELOAD={library}"]
    env = {"KERNELS": kernel.parent} if clue == "variable" else {}
    result = check("--", *command, cwd=main.parent, env=env, input=str(kernel.parent))
    assert result.places == {(str(kernel), 3)}


def test_two_programs_with_one_kernel_each_get_their_own_file(check, write):
    for name in ("one", "two"):
        write(f"{name}.py", f"{RUNNER}run('''{KERNEL}''')")
    result = check("--", "sh", "-c", '"$0" one.py && "$0" two.py', sys.executable)
    assert result.places == {("one.py", 10), ("two.py", 10)}
