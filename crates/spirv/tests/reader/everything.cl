// A little of every part of the language, for the fuzzer to start from.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef struct node { char tag; float3 place; int items[4]; global struct node *next; int tail[]; } node;
typedef struct { short a; double b[2]; } pair;
enum colour { RED, GREEN = 5 };

constant int table[2][3] = {{1, 2, 3}, {4, 5, 6}};
constant int *constant middle = &table[1][1];
global long total = 7;
constant sampler_t nearest = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

pair swapped(pair p, enum colour c) {
    return (pair){c ? p.a : -p.a, {p.b[1], p.b[0]}};
}

kernel void memory(global node *nodes, global float4 *out, pair p, int n) {
    local int tile[4][8];
    int sums[6] = {0};
    for (int i = 0; i < n && i < 4; i++)
        sums[i] += nodes->next->items[i] / table[i & 1][n % 3] + *middle;
    tile[n][get_local_id(0)] = sums[n];
    barrier(CLK_LOCAL_MEM_FENCE);
    switch (total) {
    case 1: out[0][n] = swapped(p, GREEN).b[n]; break;
    case 1L << 40: out[1].zy = as_float2(total); break;
    default: nodes->tail[n] = to_global((int *)nodes->items) != 0;
    }
    event_t copied = async_work_group_strided_copy(tile[0], nodes->items, 2, 2, 0);
    wait_group_events(n, &copied);
    printf("%d %v4hlf %s\n", n, out[2], "text");
}

kernel void numbers(global half2 *h, global uchar4 *bytes, float x, uint n) {
    h[0] = -h[1] * (half)x + (h[2].x < h[2].y ? h[3] : h[4]);
    bytes[0] = convert_uchar4_sat_rte((float4)(sqrt(x), fmod(x, 3), dot(x, x), isnan(x)));
    bytes[1] = as_uchar4(rotate(n, 3u) + popcount(n)) >> vload4(n, (global uchar *)bytes);
}

kernel void together(global atomic_int *counter, global uint *old, int n) {
    atomic_compare_exchange_strong(counter, &n, atomic_fetch_add(counter, 2));
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
    old[0] = atomic_max(old, work_group_scan_inclusive_add(n) + work_group_broadcast(n, 1, 2));
    old[1] = sub_group_shuffle_xor(n, 1) + sub_group_non_uniform_all_equal(n) + sub_group_elect();
    old[2] = sub_group_ballot_find_lsb(sub_group_ballot(n) & get_sub_group_lt_mask());
}

kernel void images(read_only image2d_t in, write_only image3d_t out, sampler_t given) {
    float4 texel = read_imagef(in, nearest, (int2)(1, 2)) + read_imagef(in, given, (float2)0.5f);
    write_imagef(out, (int4)(get_image_dim(in), get_image_channel_order(in), 0), texel);
}
