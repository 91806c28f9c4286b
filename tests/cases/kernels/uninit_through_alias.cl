// expect: uninitialized
// `a` and `b` are one buffer. Undefined bits are copied in through `a` and used through `b`.
kernel void uninit_through_alias(global int *src, global int *a, global int *b, global int *out) {
  int g = get_global_id(0);
  a[g] = src[g];
  out[g] = b[g] + 1; // BUG
}
