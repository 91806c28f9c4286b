kernel void k(global int *out, uint stuck) {
    uint turns = 1;
    while (get_global_id(0) == stuck && turns != 0)
        turns += 2;
    out[get_global_id(0)] = turns;
}
