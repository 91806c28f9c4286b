// expect: data-race
// A barrier that fences only images stands between a store to a buffer and a neighbour's load.
kernel void race_image_fence_for_buffer(global int *ring, global int *out) {
  int id = get_local_id(0);
  ring[id] = 10 * id + 1; // BUG
  work_group_barrier(CLK_IMAGE_MEM_FENCE);
  out[id] = ring[(id + 1) % 8]; // BUG
}
