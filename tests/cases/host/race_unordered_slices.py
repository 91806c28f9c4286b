# expect: command-race
# Unordered launches write slices of one large buffer, and the last two overlap by one element.
import numpy as np
import pyopencl as cl

SOURCE = """
kernel void put(global int *data, int first) {
    data[first + get_global_id(0)] = first;  // BUG
}
"""
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
put = cl.Program(context, SOURCE).build().put
data = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 << 20)
queue = cl.CommandQueue(
    context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
)
for first in [*range(0, 900_001, 100_000), 900_999]:
    put(queue, (1000,), None, data, np.int32(first))
queue.finish()
