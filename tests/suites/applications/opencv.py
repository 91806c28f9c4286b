"""Image operations on the device and on the CPU. Arguments name the operations to run."""

import os
import sys

os.environ.setdefault("OPENCV_OPENCL_DEVICE", "::0")
import cv2 as cv
import numpy as np

assert cv.ocl.haveOpenCL() and cv.ocl.useOpenCL(), "no OpenCL device"
print(cv.ocl.Device_getDefault().name())
rng = np.random.default_rng(0)
bgr = cv.GaussianBlur(rng.integers(0, 256, (480, 640, 3), np.uint8), (0, 0), 3)
bgr = cv.normalize(bgr, None, 0, 255, cv.NORM_MINMAX)
gray = cv.cvtColor(bgr, cv.COLOR_BGR2GRAY)
moved, real = np.roll(gray, 2, 1), gray.astype(np.float32)
turn = cv.getRotationMatrix2D((320, 240), 20, 0.9)


def host(x):
    return x.get() if isinstance(x, cv.UMat) else x


# name: (function of an upload function, allowed mean error relative to the mean value)
OPS = {
    "cvtColor": (lambda u: cv.cvtColor(u(bgr), cv.COLOR_BGR2Lab), 0.01),
    "resize": (lambda u: cv.resize(u(bgr), (333, 251)), 0.01),
    "gaussian": (lambda u: cv.GaussianBlur(u(bgr), (7, 7), 1.5), 0.01),
    "box": (lambda u: cv.blur(u(gray), (5, 5)), 0.01),
    "median": (lambda u: cv.medianBlur(u(gray), 5), 0),
    "bilateral": (lambda u: cv.bilateralFilter(u(gray), 5, 30, 3), 0.01),
    "sobel": (lambda u: cv.Sobel(u(gray), cv.CV_32F, 1, 0), 1e-4),
    "filter2D": (lambda u: cv.filter2D(u(real), -1, np.eye(5, dtype="f")), 1e-4),
    "canny": (lambda u: cv.Canny(u(gray), 20, 60), 0.05),
    "erode": (lambda u: cv.erode(u(gray), np.ones((5, 5), np.uint8)), 0),
    "warp": (lambda u: cv.warpAffine(u(bgr), turn, (640, 480)), 0.02),
    "equalize": (lambda u: cv.equalizeHist(u(gray)), 0.01),
    "clahe": (lambda u: cv.createCLAHE().apply(u(gray)), 0.01),
    "integral": (lambda u: cv.integral(u(gray)), 0),
    "pyrDown": (lambda u: cv.pyrDown(u(bgr)), 0.01),
    "pyrUp": (lambda u: cv.pyrUp(u(gray)), 0.01),
    "minmax": (lambda u: cv.minMaxLoc(u(real))[:2], 0),
    "meanStd": (lambda u: [host(x) for x in cv.meanStdDev(u(gray))], 1e-4),
    "transpose": (lambda u: cv.transpose(u(gray)), 0),
    "gemm": (
        lambda u: cv.gemm(u(real[:200, :300].copy()), u(real[:300, :100].copy()), 1, None, 0),
        1e-4,
    ),
    "dft": (lambda u: cv.dft(u(real), flags=cv.DFT_COMPLEX_OUTPUT), 1e-3),
    "template": (
        lambda u: cv.matchTemplate(u(gray), u(gray[50:82, 60:92].copy()), cv.TM_CCOEFF_NORMED),
        0.02,
    ),
    "harris": (lambda u: cv.cornerHarris(u(gray), 3, 3, 0.04), 0.01),
    "corners": (
        lambda u: np.sort(host(cv.goodFeaturesToTrack(u(gray), 50, 0.05, 10)).ravel()),
        0.05,
    ),
    "orb": (lambda u: len(cv.ORB_create(fastThreshold=5).detectAndCompute(u(gray), None)[0]), 0.05),
    "match": (
        lambda u: [
            m.trainIdx
            for m in cv.BFMatcher().match(u(real[:99, :64].copy()), u(real[200:, :64].copy()))
        ],
        0,
    ),
    "farneback": (
        lambda u: cv.calcOpticalFlowFarneback(
            u(gray), u(moved), u(np.zeros((480, 640, 2), "f")), 0.5, 3, 15, 3, 5, 1.2, 0
        ),
        0.1,
    ),
    "dis": (lambda u: cv.DISOpticalFlow_create().calc(u(gray), u(moved), None), 0.1),
    "lk": (
        lambda u: cv.calcOpticalFlowPyrLK(
            u(gray), u(moved), u(np.float32([[[50 + 9 * i, 40 + 7 * i]] for i in range(50)])), None
        )[0],
        0.01,
    ),
    "hough": (
        lambda u: len(
            host(cv.HoughLines(u(np.eye(300, dtype=np.uint8) * 255), 1, np.pi / 180, 200))
        ),
        0,
    ),
    "denoise": (lambda u: cv.fastNlMeansDenoising(u(gray[:120, :160].copy())), 0.01),
    "stereo": (
        lambda u: host(cv.StereoBM_create(16, 9).compute(u(moved), u(gray)))[20:-20, 40:-20],
        0.25,
    ),
    "mog2": (
        lambda u: [
            host(s.apply(u(f)))
            for s in [cv.createBackgroundSubtractorMOG2()]
            for f in (gray, gray, moved)
        ],
        0.05,
    ),
}
bad = 0
for name in sys.argv[1:] or OPS:
    op, allowed = OPS[name]
    want = np.float64(op(lambda x: x))
    start = sum(os.times()[:4])
    got = np.float64(host(op(cv.UMat)))
    error = abs(got - want).mean() / abs(want).mean() if got.shape == want.shape else np.inf
    bad += not error <= allowed
    print(
        f"{name:10} {sum(os.times()[:4]) - start:6.2f} s  error {error:.1e}",
        "ok" if error <= allowed else "WRONG",
        flush=True,
    )
sys.exit(bad > 0)
