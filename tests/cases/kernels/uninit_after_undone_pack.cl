// expect: numeric+uninitialized
// Every work-item overflows a float; thousands later, the last four drain a carry that nobody set.
kernel void uninit_after_undone_pack(global const float *logit, global float *carry,
                                   global float *out, int primed) {
  int i = get_global_id(0);
  float weight = logit[i] * 1e37f; // BUG
  if (i < primed) carry[i] = 0.5f;
  float before = carry[i];
  carry[i] = 0.0f;
  out[i] = before + 1.0f / weight; // BUG
}
