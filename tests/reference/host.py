"""The OpenCL host: `host.py SOURCE LAUNCHES RESULTS` runs each kernel, and saves its memory."""

import json
import sys
from pathlib import Path

import pyopencl as cl


def allocate(queue, memory, size, initial):
    flags, initial = cl.mem_flags.READ_WRITE, bytes.fromhex(initial)
    if memory == "image":
        texels = cl.ImageFormat(cl.channel_order.R, cl.channel_type.UNSIGNED_INT32)
        flags |= cl.mem_flags.COPY_HOST_PTR
        return cl.create_image(queue.context, flags, texels, (size // 4, 1), hostbuf=initial)
    buffer = cl.Buffer(queue.context, flags, size)
    if initial:
        cl.enqueue_copy(queue, buffer, initial)
    return buffer


def contents(queue, storage):
    data = bytearray(storage.size)
    is_image = isinstance(storage, cl.Image)
    extent = {"origin": (0, 0), "region": (storage.width, 1)} if is_image else {}
    cl.enqueue_copy(queue, data, storage, **extent)
    return data.hex()


def launch(queue, program, name, items, group_size, storages, arguments):
    storages = {key: allocate(queue, **storage) for key, storage in storages.items()}
    views = [storages[key][start:] if start else storages[key] for key, start in arguments]
    kernel = cl.Kernel(program, name)
    for index, view in enumerate(views):
        kernel.set_arg(index, view)
    cl.enqueue_nd_range_kernel(queue, kernel, (items,), (group_size,)).wait()
    return {key: contents(queue, storage) for key, storage in storages.items()}


def main(source, launches, results):
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, source.read_text()).build("-cl-std=CL3.0 -w")
    memory = {it["name"]: launch(queue, program, **it) for it in json.loads(launches.read_text())}
    results.write_text(json.dumps(memory))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
