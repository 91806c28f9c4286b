// expect: out-of-bounds
// The only collision comes from the zero made up for a repeated bad read, so it is no second finding.
kernel void oob_decides_collision(global const int *slot, global int *out, int length) {
  int id = get_local_id(0), target = 0;
  int last = id == 63 ? length : id;
  for (int k = id; k <= last; k++) target = slot[k]; // BUG
  out[target] = id;
}
