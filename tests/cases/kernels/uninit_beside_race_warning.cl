// expect: data-race+uninitialized
// The local counter is never set to zero. The only race is the one that is a mere warning (a plain
// read beside atomics), and it must not take the error away.
kernel void uninit_beside_race_warning(global int *out) {
  local int count;
  if (count < 4) // BUG
    out[get_global_id(0)] = atomic_inc(&count); // BUG
}
