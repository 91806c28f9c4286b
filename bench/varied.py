#!/usr/bin/env python3
"""The kernels of varied.cl, for `compare.py --workloads`. It takes the flags of workloads.py."""

import zlib

import numpy as np
from workloads import F32, I32, Array, Workload, items, main, rng, side, unwritten

U8, U32, F64 = np.uint8, np.uint32, np.float64
TILE = (16, 16)


def mandelbrot(scale: float) -> Workload:
    n = side(128, scale, 2)
    steps = np.arange(n, dtype=F32) * F32(3) / F32(n)
    cr, ci = (it.ravel() for it in np.meshgrid(steps - F32(2), steps - F32(1.5)))
    live, want, r, i = np.arange(n * n), np.zeros(n * n), cr * 0, ci * 0
    for _ in range(200):
        stays = r * r + i * i < 4
        live, r, i = live[stays], r[stays], i[stays]
        want[live] += 1
        r, i = r * r - i * i + cr[live], 2 * r * i + ci[live]
    return [((n, n), TILE, [unwritten(n * n, I32), I32(n)])], 0, want


def grey(scale: float) -> Workload:
    n = items(1 << 18, scale)
    pixels = rng.integers(0, 256, (n, 4), U8)
    want = sum(pixels[:, at] * np.uint16(weight) for at, weight in enumerate([77, 150, 29]))
    return [((n,), (256,), [pixels, unwritten(n, U8)])], 1, np.asarray(want) >> 8


def black_scholes(scale: float) -> Workload:
    def share(d: Array) -> Array:
        k = 1 / (1 + 0.33267 * abs(d))
        tail = 0.39894228 * np.exp(-d * d / 2) * k * (0.4361836 + k * (-0.1201676 + k * 0.937298))
        return np.asarray(np.where(d > 0, 1 - tail, tail))

    n = items(1 << 16, scale)
    price, years = 5 + 25 * rng.random(n, F32), 0.25 + 10 * rng.random(n, F32)
    spread = 0.3 * np.sqrt(years)
    d = (np.log(price / 20) + 0.065 * years) / spread
    want = price * share(d) - 20 * np.exp(-0.02 * years) * share(d - spread)
    return [((n,), (128,), [price, years, unwritten(n, F32)])], 2, want


def jacobi(scale: float) -> Workload:
    n = side(256, scale, 2)
    grid = rng.random((n, n))
    want = grid.copy()
    want[1:-1, 1:-1] = (grid[1:-1, :-2] + grid[1:-1, 2:] + grid[:-2, 1:-1] + grid[2:, 1:-1]) / 4
    return [((n, n), TILE, [grid, unwritten(grid.shape, F64), I32(n)])], 1, want


def tone_map(scale: float) -> Workload:
    n = items(1 << 17, scale)
    data, curve = rng.integers(0, 1 << 16, n - 5, np.uint16), rng.random(1 << 12, F32)
    return [((n,), (256,), [data, curve, unwritten(n - 5, F32), I32(n - 5)])], 2, curve[data >> 4]


def binary_search(scale: float) -> Workload:
    n, table = items(1 << 14, scale), np.sort(rng.integers(0, 1 << 30, 50_000, I32))
    keys = rng.integers(0, 1 << 30, n, I32)
    args = [table, keys, unwritten(n, I32), I32(table.size)]
    return [((n,), (64,), args)], 2, np.searchsorted(table, keys)


def nearest_centre(scale: float) -> Workload:
    n = items(1 << 11, scale)
    points, centres = (rng.integers(0, 100, (count, 20)).astype(F32) for count in [n, 32])
    want = ((centres * centres).sum(1) - 2 * points @ centres.T).argmin(1)
    return [((n,), (64,), [points, centres, unwritten(n, I32), I32(20), I32(32)])], 2, want


def newton(scale: float) -> Workload:
    n = items(1 << 14, scale)
    data = 1 + 1000 * rng.random(n)
    return [((n,), (64,), [data, unwritten(n, F64)])], 1, np.cbrt(data)


def scan(scale: float) -> Workload:
    n = items(1 << 16, scale)
    data = rng.integers(0, 100, (n // 256, 256), I32)
    return [((n,), (256,), [data, unwritten(data.shape, I32)])], 1, data.cumsum(1)


def transpose(scale: float) -> Workload:
    n = side(250, scale, 2)
    grid = rng.random((n, n), F32)
    return [((n, n), TILE, [grid, unwritten(grid.shape, F32), I32(n)])], 1, grid.T


def to_upper(scale: float) -> Workload:
    text = rng.integers(32, 127, items(1 << 17, scale), U8)
    return [(text.shape, (256,), [text])], 0, np.frombuffer(text.tobytes().upper(), U8)


def bounce(scale: float) -> Workload:
    n = items(1 << 15, scale)
    position, velocity = rng.random((n, 4), F32), rng.random((n, 4), F32) - F32(0.5)
    want = position + velocity * F32(0.5)
    want[:, 1] = abs(want[:, 1])
    return [((n,), (64,), [position, velocity, F32(0.5)])], 0, want


def gcd(scale: float) -> Workload:
    n = items(1 << 14, scale)
    a, b = (rng.integers(1, 1 << 31, n, U32) for _ in range(2))
    return [((n,), (64,), [a, b, unwritten(n, U32)])], 2, np.gcd(a, b)


def sobel(scale: float) -> Workload:
    n = side(256, scale, 2)
    image = rng.integers(0, 64, (n, n), U8)
    wide, want = image.astype(I32), np.zeros((n, n))
    across, down = wide[:, 2:] - wide[:, :-2], (wide[2:] - wide[:-2]).T
    across, down = (abs(it[:-2] + 2 * it[1:-1] + it[2:]) for it in [across, down])
    want[1:-1, 1:-1] = np.minimum(across + down.T, 255)
    return [((n, n), TILE, [image, unwritten(image.shape, U8), I32(n)])], 1, want


def life(scale: float) -> Workload:
    n = side(256, scale, 2)
    cells = rng.integers(0, 2, (n, n), np.int8)
    around = sum(np.roll(cells, (y, x), (0, 1)) for y in [-1, 0, 1] for x in [-1, 0, 1]) - cells
    want = (around == 3) | (around == 2) & (cells == 1)
    return [((n, n), TILE, [cells, unwritten(cells.shape, np.int8), I32(n)])], 1, want


def least_factor(scale: float) -> Workload:
    n = items(1 << 12, scale)
    want = np.arange(2 * n + 3)
    for factor in range(int(want.size**0.5) | 1, 2, -2):
        want[factor * factor :: factor] = factor
    return [((n,), (64,), [unwritten(n, I32)])], 0, want[3::2]


def crc(scale: float) -> Workload:
    n = items(1 << 12, scale)
    data, table = rng.integers(0, 256, (n, 64), U8), np.arange(256, dtype=U32)
    for _ in range(8):
        table = table >> 1 ^ (table & 1) * U32(0xEDB88320)
    want = np.array([zlib.crc32(row.tobytes()) for row in data])
    return [((n,), (64,), [data, table, unwritten(n, U32), I32(64)])], 2, want


def blur_rows(scale: float) -> Workload:
    n = side(256, scale, 2)
    image, weights = rng.random((n, n), F32), rng.random(15, F32)
    wide = np.pad(image, ((0, 0), (7, 7)))
    want = np.asarray(sum(weight * wide[:, at : at + n] for at, weight in enumerate(weights)))
    return [((n, n), TILE, [image, weights, unwritten(image.shape, F32), I32(n), I32(7)])], 2, want


def softmax(scale: float) -> Workload:
    n = items(5000, scale)
    scores = 8 * rng.random((10, n), F32)
    want = np.exp(scores) / np.exp(scores).sum(0)
    return [((n,), (128,), [scores, unwritten(scores.shape, F32), I32(10)])], 1, want


def enlarge(scale: float) -> Workload:
    n, image = side(256, scale, 2), rng.random((100, 100), F32)
    share, whole = np.modf(np.arange(n) * 99 / n)
    at = whole.astype(int)
    rows = image[:, at] * (1 - share) + image[:, at + 1] * share
    want = (rows[at].T * (1 - share) + rows[at + 1].T * share).T
    return [((n, n), TILE, [image, unwritten((n, n), F32), I32(100), I32(n)])], 1, want


def lennard_jones(scale: float) -> Workload:
    n = items(1 << 11, scale)
    place = rng.random((n, 3))
    neighbours = ((np.arange(n) + rng.integers(1, 200, (32, n))) % n).astype(I32)
    square = ((place[neighbours] - place) ** 2).sum(2) + 0.5
    want = np.where(square < 1, square**-6 - square**-3, 0).sum(0)
    return [((n,), (64,), [place, neighbours, unwritten(n, F64), I32(32)])], 2, want


def darts(scale: float) -> Workload:
    def draw(state: Array) -> Array:
        state ^= state << 13
        state ^= state >> 17
        state ^= state << 5
        return state >> 17

    n = items(1 << 11, scale)
    state = np.arange(n, dtype=U32) * U32(2654435761) + U32(1)
    want = np.asarray(sum(draw(state) ** 2 + draw(state) ** 2 < 1 << 30 for _ in range(200)))
    return [((n,), (64,), [unwritten(n, I32), I32(200)])], 0, want


def edit_distance(scale: float) -> Workload:
    n, length = items(1 << 10, scale), 20
    words, wanted = rng.integers(0, 4, (n, length), U8), rng.integers(0, 4, length, U8)
    row = [np.full(n, at) for at in range(length + 1)]
    for letters in words.T:
        above, row = row, [row[0] + 1]
        for at, letter in enumerate(wanted):
            changed = above[at] + (letters != letter)
            row.append(np.minimum(np.minimum(above[at + 1], row[at]) + 1, changed))
    return [((n,), (64,), [words, wanted, unwritten(n, I32), I32(length)])], 2, row[-1]


def ray_depth(scale: float) -> Workload:
    n = side(128, scale, 2)
    spheres = (rng.random((24, 4)) * [6, 6, 4, 0.5] + [-3, -3, 5, 0.3]).astype(F32)
    x, y = np.meshgrid(*[np.arange(n) / n - 0.5] * 2)
    rays = np.stack([x, y, x * 0 + 1], 2) / np.sqrt(x * x + y * y + 1)[..., None]
    want = np.full((n, n), 100.0)
    for *centre, radius in spheres.astype(float):
        along = rays @ centre
        inside = radius**2 - np.dot(centre, centre) + along**2
        want = np.where(inside > 0, np.minimum(want, along - np.sqrt(abs(inside))), want)
    return [((n, n), TILE, [spheres, unwritten((n, n), F32), I32(n), I32(24)])], 1, want


TUNED = [mandelbrot, grey, black_scholes, jacobi, tone_map, binary_search]
TUNED += [nearest_centre, newton, scan, transpose, to_upper, bounce]
HELD_OUT = [gcd, sobel, life, least_factor, crc, blur_rows]
HELD_OUT += [softmax, enlarge, lennard_jones, darts, edit_distance, ray_depth]
WORKLOADS = {workload.__name__: workload for workload in TUNED + HELD_OUT}

if __name__ == "__main__":
    # Rounding differs between devices, and moves a few points across the edge of a shape.
    main(WORKLOADS, "varied.cl", edges={"mandelbrot", "ray_depth"})
