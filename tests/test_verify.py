"""`clscope verify`: its targets, assumptions and counterexamples."""

import os
import pty
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from verifying import COVERED, program

ROOT = Path(__file__).resolve().parents[1]
CASES = ROOT / "tests/cases"
SIZES = ("--local-size", "64", "--num-groups", "4096")


def test_assumptions_and_buffer_sizes(verify, write):
    source = write("k.cl", program({"gather": "a[g] = t[n] + a[262144 + b[g]];"}))
    bounded = ("--assume", "0 <= n && n < 64", "--assume", "b[] >= 0 && b[] <= n")
    proved = verify(source, *SIZES, *bounded, "--buffer-size", f"a={4 * (262144 + 64)}")
    assert proved.status == 0, proved.stderr
    assert "assuming b[] >= 0" in proved.stderr and "no bounds checked on `b`" in proved.stderr
    short = verify(source, *SIZES, *bounded, "--buffer-size", f"a={4 * (262144 + 63)}")
    assert (short.status, short.kinds) == (1, ["out-of-bounds"]), short.stderr


def test_an_access_before_the_start_needs_no_size(verify, check, write):
    source = """
        constant sampler_t NONE = CLK_ADDRESS_NONE;
        #define LEFT (int2)((int)get_global_id(0) - 1, 0)
        kernel void scratch(local int *t) { int l = get_local_id(0); t[l - 1] = l; }
        kernel void table(constant int *c, global int *a) { a[get_global_id(0)] = c[-2]; }
        kernel void texel(write_only image2d_t out) { write_imagef(out, LEFT, 0); }
        kernel void sampled(image2d_t in, global float4 *a) { *a =
            read_imagef(in, NONE, (int2)(0, -1)); }
        kernel void clamped(image2d_t in, sampler_t s) { read_imagef(in, s, LEFT); }
        kernel void edge(image2d_t in) { read_imagef(in, (int2)(get_image_width(in), 0)); }
        kernel void last(image2d_t in) { read_imagef(in, (int2)(get_image_width(in) - 1, 0)); }
    """
    result = verify(write("k.cl", source), "--local-size", "64", "--num-groups", "4")
    refuted = dict.fromkeys(["scratch", "table", "texel", "sampled"], "refuted")
    assert result.verdicts == refuted | {"clamped": "proved", "edge": "unknown", "last": "proved"}
    for kernel in result.report["kernels"][:4]:
        assert check(*kernel["counterexamples"]).kinds == ["out-of-bounds"]


def test_a_counterexample_tests_the_fix(verify, check, write):
    source = write("k.cl", program({"k": "t[l] = l; a[g] = t[63 - l];"}))
    [example] = verify(source, *SIZES).report["kernels"][0]["counterexamples"]
    assert check(example).kinds == ["data-race"]
    write("k.cl", program({"k": "t[l] = l; SYNC; a[g] = t[63 - l];"}))
    check(example).assert_clean()


def files_of(folder):
    return {it: it.read_bytes() for it in folder.rglob("*") if it.is_file()}


def test_only_an_earlier_counterexample_is_replaced(verify, write, tmp_path):
    def saved(*arguments):
        result = verify(*arguments, "--counterexamples", "out")
        assert result.status == 1, result.stderr
        return [Path(it["counterexamples"][0]).name for it in result.report["kernels"]]

    source = """
        kernel void plain(global int *a) { a[0] = get_global_id(0); }
        kernel void image(write_only image1d_t it) { write_imagei(it, 0, (int)get_global_id(0)); }
    """
    file = (write("k.cl", source), "--local-size=2", "--num-groups=1", "--build-options=-w")
    assert saved(*file) == saved(*file) == ["plain.sim", "image"]
    assert saved("out/plain.sim") == ["plain-2.sim"] and saved("out/image") == ["image-2"]

    launch = tmp_path / "out/plain.sim"
    launch.write_text(launch.read_text() + "# kept for a test\n")
    write("out/image/notes.txt", "mine")
    write("out/plain-2.sim", "k.cl plain 2 1 1 2 1 1 <size=4 fill=0>")
    write("out/plain-3.spv", "mine")
    before = files_of(tmp_path / "out")
    assert saved(*file) == ["plain-4.sim", "image-2"]
    after = files_of(tmp_path / "out")
    assert all(after[it] == before[it] for it in before if it.parent.name != "image-2")
    assert not list(tmp_path.glob("out/.*"))


@pytest.mark.parametrize("name", ["k.cl", "k.sim"])
def test_the_json_file_may_not_be_an_input(name, binary, run, launch_file, tmp_path):
    launch = launch_file("kernel void k(global int *a) { a[0] = 1; }", "<size=4 fill=0>")
    before = (tmp_path / name).read_bytes()
    result = run(binary, "verify", "--json", name, launch)
    assert result.status == 2 and "is an input" in result.stderr
    assert (tmp_path / name).read_bytes() == before


def test_no_kernel_is_a_failure(verify, write, launch_file):
    launch = launch_file("kernel void k(global int *a) { a[0] = 1; }", "<size=4 fill=0>")
    for arguments, cause in [
        (("--", "true"), "nothing to verify"),
        (("--assume", "n > 0", "--", "false"), "nothing to verify"),
        ((write("none.cl", "int f(void) { return 1; }"), *SIZES), "has no kernel"),
        (("k.cl", *SIZES, "--kernel", "k", "--kernel", "q"), "called `q`; it has `k`"),
        ((launch, "--kernel", "q"), "`k`"),
        ((launch, "--kernel", "k", "--kernel", "q"), "`q`"),
    ]:
        result = verify(*arguments)
        assert result.status == 2 and cause in result.stderr, result.stderr


def test_a_run_gives_scalars_unless_they_are_freed(verify, launch_file):
    source = (
        "kernel void k(global int *a, int n) { for (int i = 0; i < n; i++) atomic_inc(a + i); }"
    )
    launch = launch_file(source, "<size=16 fill=0>", "<size=4> 4")
    assert "`n` = 4" in verify(launch).stderr
    assert verify(launch, "--free", "n").kinds == ["out-of-bounds"]
    assert verify(launch, "--free", "n", "--assume", "n <= 4").verdicts == {"k": "proved"}


def test_equal_stores_race_on_request(verify, write):
    source = write("k.cl", program({"k": "a[0] = 1;"}))
    assert verify(source, *SIZES, "--uniform-writes").kinds == ["data-race"]


def test_one_buffer_passed_twice(verify, check, launch_file):
    source = """kernel void k(global int *a, global int *b) {
        int g = get_global_id(0); if (b[g]) a[g ^ 1] = 1; }"""
    assert verify(launch_file(source, "<size=16 fill=0>", "<size=16 fill=0>")).status == 0
    result = verify(launch_file(source, "<size=16 fill=0>", "<same=0>"))
    assert set(check(*result.report["kernels"][0]["counterexamples"]).kinds) == {"data-race"}


def test_what_a_proof_rests_on_is_printed(verify, write):
    bodies = {
        "stores": "a[0] = 1;",
        "calls": "a[g] = elsewhere(g);",
        "lanes": "a[g] = get_sub_group_id();",
        "fixes": "__requires(n == 3); a[g * n] = 1;",
        "plain": "a[g] = 1;",
    }
    result = verify(write("k.cl", program(bodies)), *SIZES, "--build-options=-cl-std=CL2.0")
    said = {it["kernel"]: " ".join(it["assumptions"]) for it in result.report["kernels"]}
    assert result.status == 0 and said.pop("plain") == "", result.stderr
    words = ["--uniform-writes", "`elsewhere`, which has no body", "sub-groups of 32", "n == 3"]
    assert all(word in text for word, text in zip(words, said.values(), strict=True)), said


def test_a_group_too_large_to_run(verify, check, write):
    source = write(
        "k.cl", "kernel void k(global int *a) { a[get_global_id(0)] = get_global_id(1); }"
    )
    result = verify(source, "--local-size", "128,64", "--num-groups", "1,1")
    assert result.kinds == ["data-race"] and "shown with local size (128, 16)" in result.stderr
    [example] = result.report["kernels"][0]["counterexamples"]
    assert check("--max-wgsize", 2048, example).kinds == ["data-race"]


IMAGES = """
    #define AT (int2)(get_global_id(0), get_global_id(1))
    #define KERNEL(name) kernel void name(image2d_t in, write_only image2d_t out, sampler_t s)
    KERNEL(copy) { write_imagef(out, AT, read_imagef(in, s, AT)); }
    KERNEL(squeeze) {
        if (get_image_width(out) == 40) write_imagef(out, AT / 2, read_imagef(in, AT));
    }
    KERNEL(shift) { write_imagef(out, AT + 1, read_imagef(in, s, AT)); }
"""


def test_images_of_any_size(verify, check, write):
    result = verify(write("k.cl", IMAGES), "--local-size", "4,4", "--num-groups", "2,2")
    assert result.verdicts == {"copy": "proved", "squeeze": "refuted", "shift": "proved"}
    again = check(*result.report["kernels"][1]["counterexamples"])
    assert again.kinds == ["data-race"] and "AT / 2" in again.stderr


def test_only_the_image_fence_orders_an_image(verify, write):
    source = """
        #define KERNEL(name, fence) kernel void name(read_write image1d_t it, global int4 *a) { \\
            int g = get_global_id(0); \\
            write_imagei(it, g, g); work_group_barrier(fence); a[g] = read_imagei(it, g ^ 1); }
        KERNEL(fenced, CLK_IMAGE_MEM_FENCE)
        KERNEL(unfenced, CLK_GLOBAL_MEM_FENCE)
    """
    sizes = ("--local-size", "4", "--num-groups", "2", "--build-options=-cl-std=CL2.0")
    result = verify(write("k.cl", source), *sizes)
    assert result.verdicts == {"fenced": "proved", "unfenced": "refuted"}, result.stderr
    assert result.kinds == ["data-race"]


@pytest.fixture
def host(write):
    """host(source, lines) is a command that runs the lines, with the source built as `program`."""

    def host(source, lines):
        write("k.cl", source)
        start = """
            import numpy as np, pyopencl as cl
            context = cl.create_some_context()
            queue = cl.CommandQueue(context)
            program = cl.Program(context, open("k.cl").read()).build("-cl-std=CL2.0")
            def zeros(count):
                flags = cl.mem_flags.COPY_HOST_PTR
                return cl.Buffer(context, flags, hostbuf=np.zeros(count, np.int32))
        """
        text = "".join(map(textwrap.dedent, [start, lines, "\nqueue.finish()"]))
        return ["--", sys.executable, write("host.py", text)]

    return host


def test_images_of_a_run(verify, host):
    lines = """
        images = [cl.image_from_array(context, np.zeros((8, 8, 4), "f4"), 4, it) for it in "rw"]
        sampler = cl.Sampler(context, False, cl.addressing_mode.NONE, cl.filter_mode.NEAREST)
        for kernel in program.all_kernels():
            kernel(queue, (8, 8), (4, 4), *images, sampler)
    """
    result = verify(*host(IMAGES, lines))
    assert result.verdicts == {"copy": "proved", "squeeze": "proved", "shift": "refuted"}
    assert result.kinds == ["out-of-bounds"] and "`in` of 8x8x1 texels" in result.stderr


# The runs are clean, since the buffers hold zeros. Each is right if `room` is 1, and wrong if 0.
LAUNCHES = {
    "offset": "program.k(queue, (64,), (8,), zeros(64 + room), zeros(65), global_offset=(1,))",
    "short_group": "program.k(queue, (61,), (8,), zeros(60 + room), zeros(61))",
    "sub_buffers": """
        whole = zeros(512)
        program.k(queue, (64,), (8,), whole[: 4 * 64], whole[128 + 128 * room :])
    """,
    "inside_allocation": """
        shared = cl.fsvm_empty(context, 65 + room, np.int32)
        program.k(queue, (64,), (8,), cl.SVM(shared[2:]), zeros(64))
    """,
}


@pytest.mark.parametrize("launch", LAUNCHES)
def test_launches_of_every_shape(launch, verify, check, host):
    source = """
        kernel void k(global int *a, global int *b) {
            if (b[get_global_id(0)] == 7) a[get_global_id(0)] = 1;
        }
    """
    right, wrong = (
        verify(*host(source, f"room = {room}\n" + textwrap.dedent(LAUNCHES[launch])))
        for room in (1, 0)
    )
    assert (right.status, wrong.status) == (0, 1), right.stderr + wrong.stderr
    again = check("--build-options=-cl-std=CL2.0", *wrong.report["kernels"][0]["counterexamples"])
    assert again.kinds == wrong.kinds and "== 7" in again.stderr, again.stderr


def test_a_capture_is_a_target(binary, run, verify, host, pocl):
    source = """
        kernel void own(global int *a, global int *b) { a[get_global_id(0)] = b[0]; }
        kernel void scatter(global int *a, global int *b) { atomic_inc(a + b[get_global_id(0)]); }
    """
    lines = "for it in program.all_kernels(): it(queue, (64,), (8,), zeros(64), zeros(64))"
    recorded = run(binary, "capture", "-o", "cap", *host(source, lines), env=pocl)
    assert recorded.status == 0, recorded.stderr
    result = verify("cap")
    assert result.verdicts == {"own": "proved", "scatter": "refuted"}, result.stderr
    assert "atomic_inc(a + b" in result.stderr
    assert verify("cap", "--assume", "b[] >= 0 && b[] < 64").status == 0


def test_only_a_terminal_gets_progress(binary, verify, write, tmp_path):
    source = write("k.cl", program({"k": "a[g] = 1;"}))
    assert "verifying" not in verify(source, *SIZES).stderr
    terminal, other_end = pty.openpty()
    with subprocess.Popen([binary, "verify", source, *SIZES], cwd=tmp_path, stderr=other_end):
        os.close(other_end)
        output = b""
        while b"1 proved" not in output:
            output += os.read(terminal, 4096)
    os.close(terminal)
    progress, _ = output.split(b"proved:")
    assert b"verifying `k`: 1 of 1 launches done" in progress
    assert b"\x1b[K" in progress.rsplit(b"queries", 1)[1]


def test_running_out_of_time_proves_nothing(verify, write):
    body = "if (b[0] * b[1] == 12345) a[0] = g;"
    result = verify(write("k.cl", program({"k": body})), *SIZES, "--time-limit", "0.000001")
    assert result.status == 3 and "--time-limit" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "--local-size 64"),
        (("--local-size", "0"), "above 0"),
        (("--local-size", "3", "--global-size", "4"), "must divide"),
        ((*SIZES, "--assume", "m > 0"), "no kernel has"),
        ((*SIZES, "--assume", "0 < n < 4"), "a < b && b < c"),
        ((*SIZES, "--assume", "a > 0"), "an integer"),
        ((*SIZES, "--buffer-size", "n=4"), "no kernel has"),
        ((*SIZES, "--kernel", "other"), "no kernel called"),
    ],
)
def test_mistakes_are_named(arguments, cause, verify, write):
    result = verify(write("k.cl", program({"k": ""})), *arguments)
    assert result.status == 2 and cause in result.stderr, result.stderr


def test_no_case_with_a_bug_is_proved(verify):
    for source in sorted(CASES.glob("kernels/*.cl")):
        if source.read_text().split("expect:")[1].split()[0] in COVERED:
            result = verify(source.with_suffix(".sim"))
            is_warning = "warning" in source.read_text().splitlines()[0]
            # A race that these inputs make a warning may be an error for others.
            assert result.status in ((1, 3) if is_warning else (1,)), result.stderr


def test_the_benchmark_kernels(verify):
    result = verify("--", sys.executable, ROOT / "bench/workloads.py", "--scale=0.01", "--repeat=1")
    assert [name for name, it in result.verdicts.items() if it != "proved"] == ["spmv"]
    assert len(result.verdicts) == 12 and result.verdicts["spmv"] == "refuted"
    assert "x" in [finding["object"] for finding in result.findings]


def test_a_sycl_race_and_its_fix(verify, check, build_sycl, sycl_env, write):
    source = CASES / "sycl/race_local_tile.cpp"
    result = verify(build_sycl(source, "-O0", "-g"), env=sycl_env)
    assert (result.status, result.kinds) == (1, ["data-race"]), result.stderr
    assert check(*result.report["kernels"][0]["counterexamples"]).kinds == ["data-race"]
    store = "tile[l] = int(l);"
    text = source.read_text().replace(store, store + " sycl::group_barrier(it.get_group());")
    result = verify(build_sycl(write("mended.cpp", text), "-O0", "-g"), env=sycl_env)
    assert list(result.verdicts.values()) == ["proved"], result.stderr


def test_sycl_bugs_that_the_run_did_not_meet(verify, check, build_sycl, sycl_env):
    result = verify(build_sycl(ROOT / "tests/sycl/latent.cpp", "-O0", "-g"), env=sycl_env)
    assert len(result.verdicts) == 10, result.stderr
    for kernel in result.report["kernels"]:
        is_wrong = "<true>" in kernel["kernel"]
        assert kernel["verdict"] == ("refuted" if is_wrong else "proved"), result.stderr
        assert not is_wrong or check(kernel["counterexamples"][0]).status == 1
