void put(global int *data, size_t i) { data[i] = 1; }
kernel void bugs(global int *data, global int *total) {
    put(data, get_global_id(0) + 1);
    *total += 1;
}
