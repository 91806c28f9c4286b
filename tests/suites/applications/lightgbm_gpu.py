"""Trains boosted trees on the device and on the CPU, and compares the losses."""

import lightgbm as lgb
import numpy as np

rng = np.random.default_rng(0)
x = rng.standard_normal((20000, 16))
y = x[:, 0] * x[:, 1] + np.sin(x[:, 2]) + 0.1 * rng.standard_normal(len(x))


def loss(**options):
    options |= dict(objective="l2", max_bin=63, num_leaves=15, verbose=-1, num_threads=1)
    return np.mean((lgb.train(options, lgb.Dataset(x, y), 10).predict(x) - y) ** 2)


got, want = loss(device="gpu", gpu_platform_id=0, gpu_device_id=0), loss()
print(got, want)
assert abs(got / want - 1) < 0.01
