"""ffmpeg's OpenCL filters against their CPU twins. Arguments name the filters to run."""

import os
import subprocess
import sys

import numpy as np

UP, DOWN, KERNEL = "hwupload,", ",hwdownload,format=yuv420p", "0 -1 0 -1 5 -1 0 -1 0"
# name: (OpenCL graph, CPU graph, allowed mean difference in levels)
FILTERS = {
    "avgblur": ("avgblur_opencl=3", "avgblur=3", 2),
    "unsharp": ("unsharp_opencl", "unsharp", 2),
    "unsharp_big": ("unsharp_opencl=lx=19:ly=19", "unsharp=13:13", 5),
    "convolution": (f"convolution_opencl={KERNEL}", f"convolution={KERNEL}", 2),
    "sobel": ("sobel_opencl", "sobel", 3),
    "erosion": ("erosion_opencl", "erosion", 2),
    "transpose": ("transpose_opencl", "transpose", 0),
    "pad": ("pad_opencl=352:288:16:16", "pad=352:288:16:16", 2),
    "nlmeans": ("nlmeans_opencl=r=5", "nlmeans=r=5", 2),
    "overlay": ("split[a][b];[a][b]overlay_opencl=x=40:y=30", "split[a][b];[a][b]overlay=40:30", 1),
    "deshake": ("deshake_opencl", "null", 30),
}


def run(graph, *options):
    command = [
        "ffmpeg",
        "-v",
        "error",
        *options,
        "-f",
        "lavfi",
        "-i",
        "testsrc2=s=320x240:d=0.2",
        "-vf",
        graph,
        "-f",
        "rawvideo",
        "-",
    ]
    return np.frombuffer(subprocess.run(command, stdout=subprocess.PIPE).stdout, np.uint8).astype(
        int
    )


bad = 0
for name in sys.argv[1:] or FILTERS:
    device, cpu, allowed = FILTERS[name]
    want, start = run(cpu), sum(os.times()[:4])
    got = run(UP + device + DOWN, "-init_hw_device", "opencl=d:0.0", "-filter_hw_device", "d")
    error = abs(got - want).mean() if got.size == want.size > 0 else np.inf
    bad += not error <= allowed
    print(
        f"{name:12} {sum(os.times()[:4]) - start:6.2f} s  error {error:.2f}",
        "ok" if error <= allowed else "WRONG",
        flush=True,
    )
sys.exit(bad > 0)
