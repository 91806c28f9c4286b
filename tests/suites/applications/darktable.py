"""Develops a made-up Bayer raw file with and without OpenCL. darktable refuses PoCL's device."""

import subprocess
import sys
import tempfile

import numpy as np
import tifffile

folder = tempfile.mkdtemp()
y, x = np.mgrid[:400, :600]
mosaic = (30000 + 25000 * np.sin(x / (17 + 9 * (x % 2 + y % 2))) * np.cos(y / 31)).astype("H")
tifffile.imwrite(
    f"{folder}/in.dng",
    mosaic,
    photometric=32803,
    metadata=None,
    extratags=[
        (254, "I", 1, 0),
        (271, "s", 0, "Test"),
        (272, "s", 0, "Camera"),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test Camera"),
        (50717, "H", 1, 50000),
        (50778, "H", 1, 21),
        (50721, "2i", 9, [n for v in np.eye(3, dtype=int).ravel() for n in (v, 1)]),
        (50728, "2I", 3, (1,) * 6),
    ],
)


def develop(name, *options):
    log = subprocess.run(
        [
            "darktable-cli",
            f"{folder}/in.dng",
            f"{folder}/{name}.pfm",
            "--core",
            "--configdir",
            folder,
            "--conf",
            "plugins/darkroom/chromatic-adaptation=modern",
            "--conf",
            "opencl_scheduling_profile=very fast GPU",
            *options,
        ],
        stdout=subprocess.PIPE,
        text=True,
    ).stdout
    return np.frombuffer(open(f"{folder}/{name}.pfm", "rb").read().split(b"\n", 3)[3], "<f"), log


want, _ = develop("cpu", "--disable-opencl")
got, log = develop("device", "--conf", "opencl=TRUE", "-d", "opencl", "-d", "perf")
print(log, abs(got - want).max())
sys.exit(not ("on GPU" in log and abs(got - want).mean() < 1e-3))
