"""`clscope trace`, on PoCL and on Intel's CPU runtime."""

import json
import re
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PRELUDE = """\
import os, numpy as np, pyopencl as cl
def set_up(platform=0, properties=0):
    context = cl.Context(cl.get_platforms()[platform].get_devices()[:1])
    code = "kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }"
    data = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096)
    kernel = cl.Program(context, code).build().twice
    return cl.CommandQueue(context, properties=properties), kernel, data
"""


@pytest.fixture
def trace(binary, run, tmp_path, pocl):
    def trace(*command, env=None):
        result = run(binary, "trace", "-o", "trace.json", *command, env=pocl | (env or {}))
        result.report = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        return result

    return trace


@pytest.fixture
def script(write):
    return lambda text: ["--", sys.executable, write("host.py", PRELUDE + textwrap.dedent(text))]


def events(result, category):
    return [event for event in result.report if event.get("cat") == category]


def test_times_are_the_programs_own_and_on_one_clock(trace, build_host):
    result = trace(build_host(ROOT / "bench/launches.c"), 50, 1000, "events", "waits")
    assert result.status == 0, result.stderr
    kernels = events(result, "kernel")
    assert [kernel["name"] for kernel in kernels] == ["spin"] * 50
    own = json.loads(result.stdout)["kernel_us"]
    assert sum(kernel["dur"] for kernel in kernels) == pytest.approx(own)
    enqueues, waits = (
        [call for call in events(result, "host") if call["name"] == name]
        for name in ["clEnqueueNDRangeKernel", "clFinish"]
    )
    for enqueue, kernel, wait in zip(enqueues, kernels, waits, strict=False):
        assert enqueue["ts"] <= kernel["ts"]
        assert kernel["ts"] + kernel["dur"] <= wait["ts"] + wait["dur"] + 500
    assert re.search(r"^spin +50( +[\d.]+ .?s){4}$", result.stderr, re.M), result.stderr
    assert re.search(r"^host to device +1 .* 1.024 kB", result.stderr, re.M), result.stderr


def test_a_crash_leaves_the_whole_trace(trace, build_host):
    result = trace(build_host(ROOT / "bench/launches.c"), 6000, 1, "crashes")
    assert (result.status, len(events(result, "kernel"))) == (128 + 6, 6000)
    assert "SIGABRT" in result.stderr


def test_rapid_waits_lose_nothing(trace, build_host):
    result = trace(build_host(ROOT / "bench/launches.c"), 1500, 1, "waits")
    assert (result.status, len(events(result, "kernel"))) == (0, 1500)


def test_kernels_that_reuse_a_handle_keep_their_own_names(trace, script):
    command = script("""
        queue, _, _ = set_up()
        program = cl.Program(queue.context, "kernel void a() {} kernel void b() {}").build()
        for name in "ab" * 10:
            cl.enqueue_nd_range_kernel(queue, cl.Kernel(program, name), (4, 2), (2, 1)).wait()
            queue.finish()
    """)
    kernels = events(trace(*command), "kernel")
    assert "".join(kernel["name"] for kernel in kernels) == "ab" * 10
    assert [kernels[0]["args"][f"{it}_size"] for it in ("global", "local")] == ["4 x 2", "2 x 1"]


def test_every_kernel_pattern_must_match(trace, build_host):
    program = build_host(ROOT / "bench/launches.c")
    result = trace("--kernel", "sp*", "--kernel", "other", program, 2, 1)
    assert (result.status, len(events(result, "kernel"))) == (2, 2)
    assert "launched `spin`, but none is called `other`" in result.stderr


def test_the_program_cannot_tell(trace, script):
    command = script("""
        for properties in [0, 1, 2]:
            queue, kernel, data = set_up(properties=properties)
            event = kernel(queue, (8,), None, data)
            event.wait()
            try:
                print(queue.properties, event.profile.end > 0)
            except cl.RuntimeError as error:
                print(queue.properties, error.code, *queue.get_info(0x1098))
    """)
    result = trace(*command)
    assert (result.status, result.stdout) == (0, "0 -7 4243 0 0\n1 -7 4243 1 0\n2 True\n")
    assert len({kernel["tid"] for kernel in events(result, "kernel")}) == 3


def test_no_wait_is_added(trace, script):
    command = script("""
        queue, kernel, data = set_up(properties=1)
        gate, never = cl.UserEvent(queue.context), cl.UserEvent(queue.context)
        kernel(queue, (8,), None, data, wait_for=[never])
        other = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 64)
        late = kernel(queue, (4,), None, other, wait_for=[gate])
        gate.set_status(cl.command_execution_status.COMPLETE)
        late.wait()
        import time; time.sleep(0.3); os._exit(7)
    """)
    result = trace(*command)
    assert result.status == 7
    assert [kernel["args"]["global_size"] for kernel in events(result, "kernel")] == ["4"]
    assert "1 command had not been seen to end" in result.stderr


def test_transfers_have_their_sizes(trace, script):
    command = script("""
        queue, _, data = set_up()
        other = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4096)
        cl.enqueue_fill_buffer(queue, data, np.int32(0), 0, 4096)
        cl.enqueue_copy(queue, other, data, byte_count=1024)
        cl.enqueue_copy(queue, np.empty(64, np.int32), data, buffer_origin=(0, 0),
                        host_origin=(0, 0), region=(16, 4))
        form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
        image = cl.create_image(queue.context, cl.mem_flags.READ_ONLY, form, (4, 2))
        cl.enqueue_copy(queue, image, np.zeros(32, np.float32), origin=(0, 0), region=(4, 2))
    """)
    assert [(e["name"], e["args"]["bytes"]) for e in events(trace(*command), "transfer")] == [
        ("fill", 4096),
        ("device to device", 1024),
        ("device to host", 64),
        ("host to device", 128),
    ]


def test_child_processes_share_the_trace(trace, build_host):
    program = build_host(ROOT / "bench/launches.c")
    result = trace("sh", "-c", f"{program} 2 1 & {program} 3 1; wait")
    kernels = events(result, "kernel")
    assert (len(kernels), len({kernel["pid"] for kernel in kernels})) == (5, 2)


def test_two_platforms_at_once(trace, script, pocl, intel_cpu, tmp_path):
    command = script("""
        for queue, kernel, data in [set_up(0), set_up(1)]:
            kernel(queue, (8,), None, data).wait()
    """)
    driver = next(Path(intel_cpu["OCL_ICD_VENDORS"]).glob("*.icd")).read_text().strip()
    more = {"OCL_ICD_FILENAMES": f"{driver}:{tmp_path}/gone.so"}
    result = trace(*command, env=intel_cpu | pocl | more)
    assert (result.status, len(events(result, "kernel"))) == (0, 2), result.stderr
    assert len(set(re.findall("^on .*", result.stderr, re.M))) == 2
    assert "cannot use the driver" in result.stderr and "gone.so" in result.stderr


def test_sycl_is_steered_and_its_kernels_are_named(trace, build_sycl, intel_cpu):
    program = build_sycl(ROOT / "tests/cases/sycl/ok_usm.cpp", "-O0", "-g")
    result = trace(program, env=intel_cpu | {"ONEAPI_DEVICE_SELECTOR": "level_zero:*"})
    assert (result.status, result.stdout) == (0, "ok\n"), result.stderr
    assert "steered to its OpenCL back end" in result.stderr
    assert [kernel["name"] for kernel in events(result, "kernel")] == ["main::lambda@21"]
    transfers = {(event["name"], event["args"]["bytes"]) for event in events(result, "transfer")}
    assert transfers == {("fill", 256), ("device to host", 256)}


def test_an_empty_trace_is_explained(trace, script, tmp_path):
    result = trace("sh", "-c", "exit 5")
    assert (result.status, result.report) == (5, [])
    assert "never asked an ICD loader" in result.stderr
    assert "enqueued nothing" in trace(*script("set_up()")).stderr
    (tmp_path / "none").mkdir()
    result = trace(*script("set_up()"), env={"OCL_ICD_VENDORS": tmp_path / "none"})
    assert "no OpenCL platform was found" in result.stderr
