#include "step.h"
kernel void mix_all(global int *whole, global int *part, local int *tile, int add,
                    read_only image2d_t image, sampler_t how) {
    int i = get_global_id(0) - 1;
    tile[i] = read_imagei(image, how, (int2)(i, 0)).x;
    whole[i] = tile[i] * STEP + add;
    part[i] = i;
}
kernel void follow(global ulong *table) { *(global int *)table[0] += 1; }
