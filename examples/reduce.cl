// Sums each work-group's inputs. A barrier is missing.
kernel void reduce(global const int *in, global int *sums) {
    local int part[4];
    size_t id = get_local_id(0);
    part[id] = in[get_global_id(0)];
    for (size_t gap = get_local_size(0) / 2; gap > 0; gap /= 2) {
        if (id < gap)
            part[id] += part[id + gap];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (id == 0)
        sums[get_group_id(0)] = part[0];
}
