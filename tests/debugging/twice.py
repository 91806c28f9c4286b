import os
import sys

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void add(global int *data, int amount) {
    int i = get_global_id(0);
    data[i] += amount;
}
"""

queue = cl.CommandQueue(cl.create_some_context())
data = np.arange(8, dtype=np.int32)
buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
add = cl.Program(queue.context, SOURCE).build().add
for amount in (100, 1000):
    add(queue, data.shape, (4,), buffer, np.int32(amount))
cl.enqueue_copy(queue, data, buffer)
print(data[5], *sys.argv[1:], os.environ.get("GREETING", ""))
