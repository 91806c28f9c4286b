typedef struct { int count; float4 weights; } Options;

int square(int v) {
    int result = v * v;
    return result;
}

// Each group reverses its tile of squares.
kernel void tiled(global const int *in, global int *out, int scale) {
    local int tile[8];
    int lid = get_local_id(0);
    int gid = get_global_id(0);
    int later;
    Options options = {3, (float4)(0.5f, 1.5f, 2.5f, 3.5f)};
    tile[lid] = square(in[gid]);
    barrier(CLK_LOCAL_MEM_FENCE);
    int sum = tile[7 - lid];
    for (int k = 0; k < options.count; k++)
        sum += k * scale;
    later = sum;
    if (gid == 9)
        printf("nine has %d\n", sum);
    out[gid] = later;
}
