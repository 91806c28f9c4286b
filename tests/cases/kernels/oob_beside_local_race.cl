// expect: out-of-bounds+data-race
// Work-item 0 reads far past a buffer; two others, which read nothing wrong, then race in local memory.
kernel void oob_beside_local_race(global const int *samples, global int *out, int length) {
  local int mailbox;
  int id = get_local_id(0), total = 0;
  if (id == 0) {
    mailbox = 0;
    for (int k = 0; k < length; k++) total += samples[k]; // BUG
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (id == 100) mailbox = 7; // BUG
  if (id == 200) total = mailbox; // BUG
  out[id] = total;
}
