"""Azimuthal integration, filters, tomography and SIFT. Arguments name the jobs to run."""

import os
import sys

import numpy as np
from scipy import ndimage as ni

rng = np.random.default_rng(0)
image = rng.poisson(200 + 100 * np.cos(np.hypot(*np.ogrid[-200:312, -250:262]) / 8)).astype("f")
first = dict(platformid=0, deviceid=0)


def close(got, want, rtol=0.001):
    return np.testing.assert_allclose(got, want, atol=rtol * np.abs(want).max())


def integrator():
    from pyFAI.detectors import Detector
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator

    return AzimuthalIntegrator(
        dist=0.1,
        poni1=0.02,
        poni2=0.025,
        detector=Detector(1e-4, 1e-4, max_shape=image.shape),
        wavelength=1e-10,
    )


def both(job, split, algorithm, *arguments, rtol=1e-3, **options):
    from pyFAI.method_registry import IntegrationMethod as M

    ai, dimensions = integrator(), max(1, len(arguments))
    method = M.select_method(
        dimensions, split, algorithm, "opencl", target=(0, 0), degradable=False
    )[0]
    got, want = (
        getattr(ai, job)(image, *arguments, method=m, **options)
        for m in (method, (split, algorithm, "cython"))
    )
    close(got.intensity, want.intensity, rtol)


def csr():
    both("integrate1d", "bbox", "csr", 300, error_model="poisson")


def lut():
    both("integrate1d", "bbox", "lut", 300)


def histogram():
    both("integrate1d", "no", "histogram", 300, rtol=1e-2)


def cake():
    both("integrate2d", "bbox", "csr", 100, 36)


def clip():
    both("sigma_clip", "no", "csr", npt=200, error_model="azimuthal", rtol=1e-2)


def quantile():
    both("medfilt1d_ng", "full", "csr", npt=200, rtol=2e-2)


def median():
    from silx.opencl.medfilt import MedianFilter2D

    close(
        MedianFilter2D(image[:128].shape, (5, 5), **first).medfilt2d(image[:128]),
        ni.median_filter(image[:128], 5, mode="nearest"),
    )


def convolution():
    from silx.opencl.convolution import Convolution

    taps = np.float32([1, 4, 6, 4, 1])
    close(
        Convolution(image.shape, taps, **first)(image),
        ni.convolve1d(ni.convolve1d(image, taps, 0), taps, 1),
    )


def statistics():
    from silx.opencl.statistics import Statistics

    got = Statistics(template=image, **first)(image)
    close(
        [got.min, got.max, got.mean, got.std], [image.min(), image.max(), image.mean(), image.std()]
    )


def tomography():
    from silx.opencl.backprojection import Backprojection
    from silx.opencl.projection import Projection

    blob = np.exp(-(np.hypot(*np.ogrid[-50:78, -70:58]) ** 2) / 200).astype("f")
    sinogram = Projection(blob.shape, 120, **first).projection(blob)
    close(
        Backprojection(sinogram.shape, **first).filtered_backprojection(sinogram)[30:-30, 30:-30],
        blob[30:-30, 30:-30],
        0.1,
    )


def byte_offset():
    from silx.opencl.codec.byte_offset import ByteOffset

    data = (image.astype("i") ** 2).ravel()
    raw = ByteOffset(**first).encode_to_bytes(data)
    decoder = ByteOffset(
        len(raw), data.size, **first
    )  # it owns the result, so it must outlive get()
    close(decoder.decode(raw).get(), data, 0)


def sift():
    from silx.opencl.sift import MatchPlan, SiftPlan

    scene = ni.gaussian_filter(rng.random((200, 200), "f"), 3)
    plan = SiftPlan(template=scene, **first)
    pairs = MatchPlan(ctx=plan.ctx).match(
        plan.keypoints(scene), plan.keypoints(np.roll(scene, 8, 1))
    )
    close(np.median(pairs[:, 1].x - pairs[:, 0].x), 8, 0.02)


bad = 0
JOBS = [csr, lut, histogram, cake, clip, quantile, median, convolution, statistics, tomography]
JOBS += [byte_offset, sift]
for name in sys.argv[1:] or [job.__name__ for job in JOBS]:
    start, verdict = sum(os.times()[:4]), "ok"
    try:
        globals()[name]()
    except Exception as error:
        bad, verdict = 1, f"WRONG {error!r:.400}"
    print(f"{name:12} {sum(os.times()[:4]) - start:6.2f} s", verdict, flush=True)
sys.exit(bad)
