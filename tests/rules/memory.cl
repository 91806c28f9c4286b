// Bounds, alignment and lifetimes. test_rules.py says how these kernels are run.
typedef struct { int id; int items[4]; int count; } Bag;
typedef struct { int head[4]; int rest[4]; } Pair;
typedef struct { int length; int tail[1]; } Open;
typedef struct { int *at; } Cursor;
constant int TABLE[4] = {1, 2, 3, 4};

KERNEL(before_the_start) { out[G] = in[G - 1]; } // out-of-bounds
KERNEL(far_away) { out[(long)n << 40] = 1; } // out-of-bounds
KERNEL(into_another_buffer) { in[out - in] = 1; } // out-of-bounds
KERNEL(through_null) { global int *p = n ? 0 : out; p[G] = 1; } // out-of-bounds
KERNEL(through_an_integer) { *(global int *)(ulong)(n * 4096) = 1; } // out-of-bounds
KERNEL(vector_over_the_end) { out[G] = vload4(0, in + 46 + G).x; } // out-of-bounds
KERNEL(constant_table) { out[G] = TABLE[G]; } // out-of-bounds
KERNEL(private_array) { int a[4] = {0}; a[G % 5] = 1; out[G] = a[0]; } // out-of-bounds
KERNEL(unrolled_loop) { int a[4]; for (int i = 0; i <= 4; i++) a[i] = i; out[G] = a[1]; } // out-of-bounds
KERNEL(atomic_past_the_end) { atomic_inc(out + 60 + G); } // out-of-bounds
KERNEL(update_past_the_end) { out[60 + G] += 1; } // out-of-bounds
KERNEL(struct_past_the_end) { Bag bag = ((global Bag *)in)[G]; out[G] = bag.id; } // out-of-bounds
KERNEL(no_division_by_the_zero) { out[G] = 1 / in[64 + G]; } // out-of-bounds
KERNEL(no_race_on_the_zero) { out[in[56 + G]] = G; } // out-of-bounds
KERNEL(negative_column) { int t[2][4] = {{0}}; out[G] = t[1][G % 2 - 1]; } // out-of-bounds
KERNEL(chosen_array) {
    int a[2] = {0}, b[8] = {0}, *p = G % 2 ? a : b;
    out[G] = p[3]; // out-of-bounds
}
KERNEL(walk_off_a_member) {
    Bag bag = {0};
    for (int *p = bag.items; p < bag.items + n + 1; p++) *p = 1; // out-of-bounds
    out[G] = bag.count;
}
KERNEL(copy_past_the_end) {
    local int tile[8];
    event_t done = async_work_group_copy(tile, in + 60, 8, 0); // out-of-bounds
    wait_group_events(1, &done);
    out[G] = tile[L];
}
KERNEL(ok_whole_struct_through_first_member) { Pair p = {{0}, {7}}; int *all = p.head; out[G] = all[n]; }
KERNEL(ok_open_tail) { out[G] = ((global Open *)in)->tail[G]; }
KERNEL(ok_address_only) { global int *p = in - 1000; out[G] = p[1000 + G]; }
KERNEL(ok_round_trip) { out[G] = *(global int *)(((ulong)in + 4 * G) & ~3ul); }
KERNEL(ok_stray_pointer_in_memory) {
    int a[4] = {1, 2, 3, 4}, b[4] = {0}, *rows[2] = {b - 9, a - 9};
    out[G] = rows[G % 2][9 + G % 4];
}
KERNEL(ok_pointer_in_struct) {
    int a[4] = {1, 2, 3, 4};
    Cursor cursors[2] = {{a}, {a + 4}};
    out[G] = cursors[G % 2].at[-(G % 2)];
}

KERNEL(int_at_odd_byte) { out[G] = *(global int *)((global char *)in + G); } // misaligned
KERNEL(one_lane) { ((global int4 *)(out + 1))[G % 8 + G / 8 * 7].y = 1; } // misaligned
KERNEL(private_bytes) { char b[16] = {0}; out[G] = *(int *)(b + G % 4); } // misaligned
typedef struct __attribute__((packed)) { char tag; int value; } Packed;
KERNEL(ok_packed) { out[G] = ((global Packed *)in)[G].value; }

int *leak(int value) { int kept = value; return &kept; }
int *leak_array(int at) { int kept[4] = {0}; kept[at] = 1; return kept; }
KERNEL(dead_variable) { out[G] = *leak(G); } // use-after-free
KERNEL(dead_array) { leak_array(G % 4)[G % 2] = 1; } // use-after-free

KERNEL(remainder_by_zero) { out[G] = n % G; } // division-by-zero
KERNEL(one_lane_by_zero) { out[G] = ((int2)(n) / (int2)(1, G)).x; } // division-by-zero
KERNEL(unused_quotient) { int unused = n / G; } // division-by-zero
KERNEL(ok_lowest_by_minus_one) { out[G] = (INT_MIN + G) / (n - 5) + (INT_MIN + G) % (n - 5); }
KERNEL(unreachable) { if (G == 9) __builtin_unreachable(); } // assertion

typedef struct { int v[24]; } Long;

KERNEL(long_copies_carry_their_values) {
    Long zeroed = {0}, copied = *(global Long *)(in + G);
    zeroed.v[n] = 1;
    out[G] = 1 / (zeroed.v[n] + zeroed.v[G + 5] + copied.v[G + n] - 2 * G - n == 1);
}

KERNEL(long_copy_from_past_the_end) {
    Long copied = *(global Long *)(in + 26 + G); // out-of-bounds
    out[G] = copied.v[n];
}

KERNEL(long_copy_to_a_shared_place) {
    Long own = {G};
    own.v[n] = 1;
    *(global Long *)(out + G) = own; // data-race
}
