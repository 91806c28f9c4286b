// expect: data-race
// A group reverses a global buffer across a barrier whose memory scope is only the sub-group.
kernel void race_barrier_sub_group_scope(global int *stage, global int *out) {
  int id = get_local_id(0);
  stage[id] = id + 1; // BUG
  work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_sub_group);
  out[id] = stage[127 - id]; // BUG
}
