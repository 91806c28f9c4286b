import numpy as np
import pyopencl as cl

SOURCE = """
kernel void shade(global float *image, int width) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < width - 1)
        image[y * width + x] = x + 100 * y;
}

kernel void total(global int *sums) {
    local int part[8];
    int id = get_local_id(0);
    part[id] = 1 + id;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int gap = 4; gap > 0; gap /= 2) {
        if (id < gap)
            part[id] += part[id + gap];
        if (gap == 4)
            barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (id == 0)
        sums[get_group_id(0)] = part[0];
}
"""

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
image, sums = (cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size) for size in (512, 8))
program = cl.Program(queue.context, SOURCE).build()
program.shade(queue, (16, 8), (4, 4), image, np.int32(16))
program.total(queue, (16,), (8,), sums)
queue.finish()
print("all done")
