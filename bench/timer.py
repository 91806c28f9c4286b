#!/usr/bin/env python3
"""Time workloads on request: each JSON line `[name, scale, core or null]` gets a line of seconds.

Staying alive lets two configurations take turns quickly, so that both meet the same noise.
"""

import functools
import json
import os
import sys

import pyopencl as cl
import workloads


def main() -> None:
    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    program = workloads.build(queue.context)

    @functools.lru_cache(maxsize=2)
    def prepared(name: str, scale: int) -> tuple[cl.Kernel, workloads.Workload]:
        kernel, workload = cl.Kernel(program, name), workloads.WORKLOADS[name](scale)
        workloads.run(queue, kernel, workload)
        return kernel, workload

    for line in sys.stdin:
        name, scale, core = json.loads(line)
        if core is not None:
            os.sched_setaffinity(0, {core})
        print(workloads.run(queue, *prepared(name, scale)), flush=True)


if __name__ == "__main__":
    main()
