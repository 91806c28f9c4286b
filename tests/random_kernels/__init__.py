"""A seeded generator of OpenCL C kernels: `python3 -m random_kernels.kernels SEED` prints one."""
