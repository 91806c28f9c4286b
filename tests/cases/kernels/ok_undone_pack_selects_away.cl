// expect: clean
// The last work-items read a carry that nobody set and overwrite it, but select the value away.
kernel void ok_undone_pack_selects_away(global const float *logit, global float *carry,
                                 global float *out, int primed) {
  int i = get_global_id(0);
  if (i < primed) carry[i] = 0.5f;
  float before = carry[i];
  carry[i] = 0.0f;
  out[i] = (i < primed ? before : 0.0f) + carry[i] + logit[i];
}
