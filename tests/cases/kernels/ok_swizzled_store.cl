// expect: clean
// A store to every lane, in another order, reads nothing.
kernel void ok_swizzled_store(global const int4 *in, global int4 *out) {
  out[0].wzyx = in[0];
}
