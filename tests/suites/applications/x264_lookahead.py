"""Encodes a clip with x264's OpenCL lookahead and without it. The sizes must be close."""

import os
import subprocess
import tempfile

os.chdir(tempfile.mkdtemp())
subprocess.run(
    "ffmpeg -v error -f lavfi -i testsrc2=s=640x360:d=1 -pix_fmt yuv420p in.y4m".split(), check=True
)


def encode(out, *more):
    return subprocess.run(
        ["x264", "--threads", "1", "--no-progress", "-o", out, *more, "in.y4m"],
        capture_output=True,
        text=True,
    ).stderr


encode("cpu.264")
log = encode("device.264", "--opencl", "--opencl-clbin", os.path.expanduser("~/.cache/x264.clbin"))
sizes = [os.path.getsize(f) for f in ("cpu.264", "device.264")]
print([line for line in log.splitlines() if "OpenCL" in line], sizes)
assert "OpenCL acceleration enabled" in log and abs(sizes[1] / sizes[0] - 1) < 0.15
