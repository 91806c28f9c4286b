// Calls are inlined, and their variables are promoted.
int twice(int x) { int y = x; return x + y; }
kernel void calls(global int *out, int n) { *out = twice(twice(n)); }

// Unrolling makes the indices constant, so the array is promoted too.
kernel void small_array(global int *out) {
    int items[2];
    for (int i = 0; i < 2; i++) items[i] = out[i];
    out[2] = items[0] - items[1];
}

// Only the lanes that the source names are accessed.
kernel void one_lane(global int4 *v) { v[0].z = v[1].y; }

// A read of an uninitialised variable stays visible, and names the variable.
kernel void uninitialised(global int *out) { int never; *out = never; }

// A use after return is still checked once the variable is promoted.
private int *dangling(void) { int gone = 1; private int *p = &gone; return p; }
kernel void after_return(global int *out) { *out = *dangling(); }
