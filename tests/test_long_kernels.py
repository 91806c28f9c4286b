"""A long kernel begins as quick code, spills its long-lived values, and is timed without its
compilation."""

import json
import re
import sys

import pytest

COUNT = 700
LOADS = "".join(f"int v{i} = a[a[a[{i}]]] + g;\n" for i in range(COUNT))
SUM = "".join(f"s += {i % 7} * v{i};\n" for i in reversed(range(COUNT)))
SOURCE = f"""kernel void k(global int *a, global int *out) {{
int g = get_global_id(0), s = 0;\n{LOADS}{SUM}out[g] = s;\n}}"""


@pytest.mark.parametrize("flags", [[], ["--eager"]])
def test_quick_and_optimised_code_agree(check, launch_file, tmp_path, flags):
    buffers = [f"<size={4 * COUNT} int range=0:1:{COUNT - 1}>", "<size=28 int fill=0 dump>"]
    target = launch_file(SOURCE, *buffers, size=8, group=2)
    result = check(*flags, target, env={"CLSCOPE_CACHE": tmp_path / "cache"})
    assert result.kinds == ["out-of-bounds"]
    expected = [sum(i % 7 * (i + g) for i in range(COUNT)) for g in range(7)]
    assert [int(it) for it in re.findall(r"\] = (\d+)", result.stdout)] == expected
    assert len(list((tmp_path / "cache/code").iterdir())) == 1 + len(flags)


def test_event_profiling_leaves_out_compilation(check, write):
    script = f"""
        import numpy as np, pyopencl as cl
        context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        data = np.zeros({COUNT}, np.int32)
        buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data) for _ in range(2)]
        event = cl.Program(context, {SOURCE!r}).build().k(queue, (1,), None, *buffers)
        event.wait()
        print([event.profile.submit, event.profile.start, event.profile.end])
    """
    result = check(sys.executable, write("main.py", script))
    result.assert_clean()
    submitted, started, ended = json.loads(result.stdout)
    assert 0 < ended - started < started - submitted
