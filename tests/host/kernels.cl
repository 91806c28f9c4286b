typedef struct {
    int count;
    float weights[2];
} Settings;

constant int offsets[3] = {10, 20, 30};

int square(int n) {
    int product = n * n; // @square
    return product;
}

kernel void reverse(global int *data, Settings settings, local int *spare) {
    local int tile[4];
    int id = get_global_id(0); // @first
    int place = get_local_id(0);
    float4 colour = (float4)(id, 1, 2, 3);
    float16 wide = 0.5f;
    int history[2] = {data[id], offsets[1]};
    spare[place] = settings.count;
    tile[place] = square(history[0]); // @fill
    barrier(CLK_LOCAL_MEM_FENCE); // @barrier
    int total = 0; // @after
    for (int i = 0; i < 2; i++) {
        int step = i + 1;
        total += step; // @loop
    }
    data[id] = tile[3 - place] + total; // @store
}

kernel void decide(global int *data) {
    int id = get_global_id(0);
    if (data[id] > 3) // @decide
        data[id] = 0;
}

kernel void twice(global int *data) {
    data[get_global_id(0)] *= 2;
}

kernel void past_tile(global int *data) {
    local int tile[4];
    tile[get_local_id(0) + 1] = 1; // @past_tile
    barrier(CLK_LOCAL_MEM_FENCE);
}

kernel void stale_tile(global int *data) {
    local int tile[4];
    if (get_group_id(0) == 0)
        tile[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (tile[0]) // @stale_tile
        data[get_global_id(0)] = 0;
}

uint scramble(uint state) {
    for (int round = 0; round < 200000; round++)
        state = (state * 1664525 + 1013904223) ^ (state >> 7) ^ (state << 9); // @hot
    return state;
}

kernel void busy(global uint *data) {
    uint seed = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = scramble(seed);
}

kernel void warp_sum(global int *data) {
    volatile local int part[4];
    int place = get_local_id(0);
    part[place] = data[get_global_id(0)];
    for (int gap = 2; gap; gap /= 2) // @gap
        if (place < gap)
            part[place] += part[place + gap]; // @add
    data[get_global_id(0)] = part[0];
}
