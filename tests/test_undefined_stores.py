"""An undefined value in global memory is an error only if it reaches the host or a decision."""

import sys

import pytest

KERNELS = """
typedef struct { float x, y; } Pair;
kernel void fill(global float *a) { int i = get_global_id(0); if (i > 0 && i < N - 1) a[i] = i; }
kernel void smooth(global const float *a, global float *b) {
    int i = get_global_id(0);
    b[i] = i > 0 && i < N - 1 ? a[i - 1] + a[i + 1] : 0;  // store
}
kernel void unset(global float *b) {
    float x;
    if (get_global_id(0) != 1) x = 1;
    b[get_global_id(0)] = x;
}
kernel void all(global const float *a, global float *b) {
    b[get_global_id(0)] = a[get_global_id(0)] + 1;  // every store
}
kernel void lane(global const float *a, global float2 *b) {
    b[get_global_id(0)] = (float2)(1, a[get_global_id(0)] + 1);
}
kernel void first_lanes(global const float2 *b, global float *c) {
    c[get_global_id(0)] = b[get_global_id(0)].x * 2;
}
kernel void count(global int *b) { atomic_add(b + 1, 1); }
kernel void twice(global const float *b, global float *c) {
    c[get_global_id(0)] = 2 * b[get_global_id(0)];
}
kernel void moved(global const Pair *b, global Pair *c) { c[0] = b[0]; }
kernel void staged(global const float *b, global float *c) {
    local float tile[8];
    tile[get_local_id(0)] = b[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    c[get_global_id(0)] = tile[get_local_id(0) ^ 1];
}
kernel void to_image(global const float *b, write_only image2d_t c) {
    write_imagef(c, (int2)(get_global_id(0), 0), b[get_global_id(0)]);
}
kernel void alpha(global const float *b, write_only image2d_t c) {
    write_imagef(c, (int2)(get_global_id(0), 0), (float4)(1, 2, 3, b[get_global_id(0)]));
}
kernel void channel(read_only image2d_t b, global float *c, char lane) {
    c[get_global_id(0)] = read_imagef(b, (int2)(get_global_id(0), 0))[lane] + 1;
}
kernel void choose(global const float *b, global float *c) {
    float x = b[get_global_id(0)], y = 1;
    if (get_global_id(0) < N && x > -9) y = x < 20 ? 4 : sin(x);
    else y = 3;
    c[get_global_id(0)] = y;
}
kernel void mend(global float *b) { b[get_global_id(0)] = 0; }
kernel void test(global const float *b, global float *c) {
    if (b[get_global_id(0)] > 3) c[get_global_id(0)] = 1;  // use
}
kernel void index(global const float *b, global float *c) {
    c[get_global_id(0)] = b[(int)b[get_global_id(0)] & 1 | 2];  // address
}
kernel void at_once(global const float *a, global float *b, global float *c) {
    int i = get_global_id(0);
    b[i] = a[i] + 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (b[i ^ 1] > 0) c[i] = 1;
}
"""
HOST = """
import numpy as np, pyopencl as cl
N = 64
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, flags = cl.CommandQueue(context), cl.mem_flags
program = cl.Program(context, open("k.cl").read()).build([f"-DN={N}"])
a, b, c = (cl.Buffer(context, flags.READ_WRITE, 8 * N) for _ in range(3))
def launch(name, *arguments, size=N):
    getattr(program, name)(queue, (size,), (min(size, 8),), *arguments)  # launch
def read(buffer, first=0, count=N):
    cl.enqueue_copy(queue, np.empty(count, "f"), buffer, src_offset=4 * first)  # read
def mapped(buffer, how):
    cl.enqueue_map_buffer(queue, buffer, how, 0, N, "f")
"""
BORDER = "launch('fill', a); launch('smooth', a, b); "
IMAGE = "i = cl.create_image(context, flags.READ_WRITE, cl.ImageFormat(0x10B0, 0x10DE), (N, 1)); "
RGBA = IMAGE.replace("0x10B0", "0x10B5") + "launch('alpha', b, i); "
SEEN = "c = cl.Buffer(context, flags.READ_WRITE | flags.USE_HOST_PTR, hostbuf=np.zeros(N, 'f')); "
STEPS = {
    "never read": (BORDER, "warning"),
    "cropped": (BORDER + "read(b, 2, N - 4)", "warning"),
    "read": (BORDER + "read(b)", "error"),
    "read at the far end": (BORDER + "read(b, N - 2, 1)", "error"),
    "mapped to read": (BORDER + "mapped(b, cl.map_flags.READ)", "error"),
    "mapped to write": (BORDER + "mapped(b, cl.map_flags.WRITE_INVALIDATE_REGION)", "warning"),
    "overwritten": (BORDER + "launch('mend', b); read(b)", "warning"),
    "overwritten by unwritten bytes": (BORDER + "cl.enqueue_copy(queue, b, c); read(b)", "warning"),
    "the same, by a kernel": (BORDER + "launch('moved', c, b, size=1); read(b, 0, 2)", "warning"),
    "computed with": (BORDER + "launch('twice', b, c); read(c)", "error"),
    "computed with, and cropped": (BORDER + "launch('twice', b, c); read(c, 2, 8)", "warning"),
    "copied by the host": (BORDER + "cl.enqueue_copy(queue, c, b); read(c)", "error"),
    "copied in a struct": (BORDER + "launch('moved', b, c, size=1); read(c, 0, 2)", "error"),
    "staged": (BORDER + "launch('staged', b, c); read(c, 0, 1)", "error"),
    "staged, and cropped": (BORDER + "launch('staged', b, c); read(c, 1, 8)", "warning"),
    "in a defined buffer": (
        BORDER + "launch('mend', c, size=2 * N); launch('twice', b, c); read(c)",
        "error",
    ),
    "in an image": (
        BORDER + IMAGE + "launch('to_image', b, i); "
        "cl.enqueue_copy(queue, np.empty(N, 'f'), i, origin=(0, 0), region=(N, 1))",
        "error",
    ),
    "in one channel": (BORDER + RGBA + "launch('channel', i, c, np.int8(3)); read(c)", "error"),
    "in another channel": (
        BORDER + RGBA + "launch('channel', i, c, np.int8(2)); read(c)",
        "warning",
    ),
    "a choice of values": (BORDER + "launch('choose', b, c); read(c, 1, 1)", "error"),
    "a choice, cropped": (BORDER + "launch('choose', b, c); read(c, 2, N - 4)", "warning"),
    "passed to the host's memory": (BORDER + SEEN + "launch('twice', b, c)", "error"),
    "stored in the host's memory": (SEEN + "launch('all', a, c)", "error"),
    "tested": (BORDER + "launch('test', b, c)", "error"),
    "an index": (BORDER + "launch('index', b, c)", "error"),
    "tested in the same launch": ("launch('at_once', a, b, c)", "error"),
    "a variable": ("launch('unset', b); read(b)", "error"),
    "a variable, cropped": ("launch('unset', b); read(b, 2, 8)", "warning"),
    "every element": ("launch('all', a, b); launch('twice', b, c); read(c, N - 1, 1)", "error"),
    "one lane": ("launch('lane', a, b); read(b, 2 * N - 1, 1)", "error"),
    "the other lane": ("launch('lane', a, b); launch('first_lanes', b, c); read(c)", "warning"),
    "an atomic": ("launch('count', b); read(b)", "error"),
    "an atomic, cropped": ("launch('count', b); read(b, 2, 8)", "warning"),
    "again after the error": (BORDER + "read(b); launch('smooth', a, b); read(b)", "error"),
}


@pytest.fixture
def steps(check, write):
    def steps(text, *flags):
        write("k.cl", KERNELS)
        return check(*flags, "--", sys.executable, write("host.py", HOST + text))

    return steps


def line_of(text, mark):
    return next(n for n, line in enumerate(text.splitlines()) if line.endswith(mark))


@pytest.mark.parametrize("name", STEPS)
def test_the_severity_follows_the_value(steps, name):
    text, severity = STEPS[name]
    result = steps(text)
    found = [(it["kind"], it["severity"]) for it in result.findings]
    assert (found, result.status) == ([("uninitialized", severity)], severity == "error")


@pytest.mark.parametrize("lanes", [4, 8])
@pytest.mark.parametrize("name", ["every element", "one lane", "the other lane", "cropped"])
def test_counted_repeats_are_followed_too(steps, name, lanes):
    text, severity = STEPS[name]
    result = steps(text, "--eager", "--lanes", lanes)
    assert [it["severity"] for it in result.findings] == [severity], result.stderr


@pytest.mark.parametrize(
    ("last_step", "far_end"),
    [
        ("read(b)", ("host.py", line_of(HOST, "# read"))),
        ("launch('test', b, c)", ("k.cl", line_of(KERNELS, "// use"))),
    ],
)
def test_the_error_shows_both_ends_and_the_launch(steps, last_step, far_end):
    [finding] = steps(BORDER + last_step).findings
    assert [
        (it["file"], it["line"]) for it in finding["sites"] if "declared" not in it["label"]
    ] == [
        ("k.cl", line_of(KERNELS, "// store")),
        ("host.py", line_of(HOST, "# launch")),
        far_end,
    ]
    assert (finding["kernel"], finding["object"], finding["count"]) == ("smooth", "a", 2)


def test_only_the_store_that_reaches_the_host_is_an_error(steps):
    result = steps(BORDER + "launch('unset', c); read(c)")
    found = [(it["kernel"], it["severity"]) for it in result.findings]
    assert found == [("smooth", "warning"), ("unset", "error")]


def test_a_warning_that_was_printed_is_followed_by_its_error(steps):
    result = steps(BORDER + "queue.finish(); __import__('time').sleep(3); read(b)")
    assert result.stderr.index("warning[uninitialized]") < result.stderr.index("error[uninit")
    assert [it["severity"] for it in result.findings] == ["error"]


def test_the_suppression_of_the_warning_covers_the_error(steps):
    steps(BORDER, "--gen-suppressions", "known.json")
    result = steps(BORDER + "read(b)", "--suppressions", "known.json")
    assert (result.status, result.report["suppressed"]) == (0, 1)


def test_every_buffer_of_a_launch_file_reaches_the_host(check, launch_file):
    kernel = "kernel void k(global int *out) { int x; out[get_global_id(0)] = x + 1; }"
    [finding] = check(launch_file(kernel, "<size=16 fill=0>")).findings
    assert finding["severity"] == "error"
    assert not any(it.get("context") for it in finding["sites"])
