"""Prints what kernels make of everything that needs the run-time's help."""

import numpy as np
import pyopencl as cl

SOURCE = r"""
global int counter = 5;
constant char *constant names[2] = {"even", "odd"};

int share(int n) { return sub_group_non_uniform_reduce_add(n); }

kernel void together(global int *out) {
    int id = get_local_id(0);
    int n = work_group_scan_inclusive_add(id) + work_group_broadcast(id, 3);
    n += sub_group_reduce_max(id) + sub_group_shuffle_xor(id, 1) + sub_group_ballot(id % 3).x;
    if (id % 2) n += share(1); else n += share(100);
    out[get_global_id(0)] = n;
}

kernel void copies(global int *out) {
    local int tile[20];
    event_t event = async_work_group_strided_copy(tile, out + get_group_id(0) * 40, 20, 2, 0);
    wait_group_events(1, &event);
    struct { int all[100]; } zeros = {0}, copy;
    zeros.all[get_local_id(0)] = tile[get_local_id(0) / 2];
    copy = zeros;
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[get_global_id(0)] = copy.all[get_local_id(0)] + copy.all[99];
}

kernel void atomics(global int *out) {
    int id = get_global_id(0);
    atomic_max(out, id * 7 % 31), atomic_sub(out + 1, id), atomic_xor(out + 2, id * id);
    atomic_cmpxchg(out + 3, 3, 30), atomic_xchg((global float *)out + 4, 1.5f);
    atomic_add(&counter, 1);
}

int space(int *p) { return !!to_global(p) + 10 * !!to_local(p) + 100 * !!to_private(p); }

kernel void spaces(global int *out) {
    local int shared;
    int own __attribute__((aligned(128)));
    int id = get_global_id(0);
    out[id] = space(id == 0 ? out : id == 1 ? (int *)&shared : &own) + (size_t)&own % 128;
    if (id == 3) printf("%d %s %v2hlf\n", counter, names[id % 2], (float2)(sin(1.f), 2));
}

kernel void images(global int *out, read_only image2d_t from, write_only image2d_t to) {
    const sampler_t smooth = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    int id = get_global_id(0);
    float4 texel = read_imagef(from, smooth, (float2)(id / 20.f, 1));
    out[id] = texel.y * 100 + get_image_width(from) + read_imagef(from, (int2)(id % 4, 1)).z;
    if (id < 8) write_imagef(to, (int2)(id % 4, id / 4), texel + id);
}
"""

context = cl.create_some_context()
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build("-cl-std=CL3.0")
flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
texels = np.arange(32, dtype=np.float32).reshape(2, 4, 4)
rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
images = [cl.create_image(context, flags, rgba, (4, 2), hostbuf=texels) for _ in range(2)]
for name in "together", "copies", "atomics", "spaces", "images":
    numbers = np.arange(80, dtype=np.int32)
    out = cl.Buffer(context, flags, hostbuf=numbers)
    cl.Kernel(program, name)(queue, (80,), (40,), out, *images * (name == "images"))
    cl.enqueue_copy(queue, numbers, out)
    print(name, numbers.tolist(), flush=True)
cl.enqueue_copy(queue, texels, images[1], origin=(0, 0), region=(4, 2))
print(texels.tolist())
