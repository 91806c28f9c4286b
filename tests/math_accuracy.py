"""Prints, as JSON, the math builtins of one type that exceed OpenCL's bound on their error.

The reference is NumPy's `longdouble`, which has eleven more bits than a double.
"""

import json
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

Array = np.ndarray[Any, Any]
PI = 4 * np.arctan(np.longdouble(1))
SAMPLES = 6000


def sinpi(x: Array) -> Array:
    whole = np.rint(x)
    return np.asarray(np.sin(PI * (x - whole)) * (1 - 2 * (whole % 2)))


def cospi(x: Array) -> Array:
    return sinpi(0.5 - np.abs(np.fmod(x, 2)))


def rootn(x: Array, n: Array) -> Array:
    root = np.abs(x) ** (1 / n)
    return np.where(n % 2 == 1, np.copysign(root, x), np.where((x < 0) | (n == 0), np.nan, root))


def each(function: Callable[..., float], *arrays: Array) -> Array:
    return np.array([function(*map(float, operands)) for operands in zip(*arrays, strict=True)])


def references(x: Array, y: Array, n: Array) -> dict[str, tuple[float, Array]]:
    """Each expression's bound in ULP, and its value."""
    return {
        "acos(x)": (4, np.arccos(x)),
        "acosh(x)": (4, np.arccosh(x)),
        "acospi(x)": (5, np.arccos(x) / PI),
        "asin(x)": (4, np.arcsin(x)),
        "asinh(x)": (4, np.arcsinh(x)),
        "asinpi(x)": (5, np.arcsin(x) / PI),
        "atan(x)": (5, np.arctan(x)),
        "atan2(x, y)": (6, np.arctan2(x, y)),
        "atan2pi(x, y)": (6, np.arctan2(x, y) / PI),
        "atanh(x)": (5, np.arctanh(x)),
        "atanpi(x)": (5, np.arctan(x) / PI),
        "cbrt(x)": (2, np.cbrt(x)),
        "copysign(x, y)": (0, np.copysign(x, y)),
        "cos(x)": (4, np.cos(x)),
        "cosh(x)": (4, np.cosh(x)),
        "cospi(x)": (4, cospi(x)),
        "erf(x)": (16, each(math.erf, x)),
        "erfc(x)": (16, each(math.erfc, x)),
        "exp(x)": (3, np.exp(x)),
        "exp10(x)": (3, 10**x),
        "exp2(x)": (3, np.exp2(x)),
        "expm1(x)": (3, np.expm1(x)),
        "fdim(x, y)": (0.501, np.maximum(x - y, 0)),
        "fma(x, y, x)": (0.501, x * (y + 1)),
        "fmod(x, y)": (0, np.fmod(x, y)),
        "frexp(x, &n)": (0, np.frexp(x)[0]),
        "(frexp(x, &n), n)": (0, np.frexp(x)[1]),
        "hypot(x, y)": (4, np.hypot(x, y)),
        "ldexp(x, n)": (0.5, x * 2**n),
        "log(x)": (3, np.log(x)),
        "log10(x)": (3, np.log10(x)),
        "log1p(x)": (2, np.log1p(x)),
        "log2(x)": (3, np.log2(x)),
        "maxmag(x, y)": (0, np.where((abs(x) > abs(y)) | ((x == -y) & (x > y)), x, y)),
        "pow(x, y)": (16, x**y),
        "pown(x, n)": (16, x**n),
        "powr(x, y)": (16, np.where(x < 0, np.nan, x**y)),
        "remainder(x, y)": (0, each(math.remainder, x, y)),
        "rint(x)": (0, np.rint(x)),
        "rootn(x, n)": (16, rootn(x, n)),
        "rsqrt(x)": (2, 1 / np.sqrt(x)),
        "sin(x)": (4, np.sin(x)),
        "(sincos(x, &y), y)": (4, np.cos(x)),
        "sinh(x)": (4, np.sinh(x)),
        "sinpi(x)": (4, sinpi(x)),
        "sqrt(x)": (0.501, np.sqrt(x)),
        "tan(x)": (5, np.tan(x)),
        "tanh(x)": (5, np.tanh(x)),
        "tanpi(x)": (6, sinpi(x) / np.abs(cospi(x)) * np.where(cospi(x) < 0, -1, 1)),
        "x / y": (0.501, x / y),
    }


def samples(random: np.random.Generator, dtype: np.dtype[Any]) -> Array:
    """Finite and not zero: half from the type's whole range, and half of modest size."""
    anywhere = np.frombuffer(random.bytes(SAMPLES * dtype.itemsize), dtype)
    modest = (random.normal(size=SAMPLES) * 2.0 ** random.integers(-4, 6, SAMPLES)).astype(dtype)
    mixed = np.where(random.random(SAMPLES) < 0.5, anywhere, modest)
    return np.where(np.isfinite(mixed) & (mixed != 0), mixed, 1).astype(dtype)


def error_in_ulp(got: Array, exact: Array) -> float:
    nearest = exact.astype(got.dtype)
    same = (got == nearest) | (np.isnan(got) & np.isnan(nearest))
    ulp = np.spacing(np.minimum(np.abs(nearest), np.finfo(got.dtype).max / 1.5))
    return float(np.max(np.where(same, 0, np.abs(got - exact.astype(np.longdouble)) / ulp)))


def main(name: str) -> None:
    np.seterr(all="ignore")
    dtype = np.dtype({"half": "f2", "float": "f4", "double": "f8"}[name])
    random = np.random.default_rng(1)
    inputs = [samples(random, dtype), samples(random, dtype), random.integers(-9, 10, SAMPLES)]
    table = references(*(array.astype(np.longdouble) for array in inputs))
    rows = "\n".join(f"x = xs[i], y = ys[i], n = ns[i]; *out++ = {each};" for each in table)
    source = f"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void all_of(global {name} *xs, global {name} *ys, global long *ns,
                           global {name} *out) {{
            {name} x, y;
            int n, i = get_global_id(0);
            out += i * {len(table)};
            {rows}
        }}"""
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    results = np.zeros((SAMPLES, len(table)), dtype)
    copy = cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(context, copy, hostbuf=array) for array in [*inputs, results]]
    cl.Program(context, source).build(cache_dir=False).all_of(queue, (SAMPLES,), None, *buffers)
    cl.enqueue_copy(queue, results, buffers[-1])
    beyond = {}
    for got, (expression, (bound, exact)) in zip(results.T, table.items(), strict=True):
        error = error_in_ulp(got, exact)
        if not error <= (min(bound, 1) if name == "half" else bound):
            beyond[expression] = error
    print(json.dumps(beyond))


if __name__ == "__main__":
    main(sys.argv[1])
