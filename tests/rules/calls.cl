// Checks across real calls. test_rules.py says how these kernels are run.
// A function that calls itself cannot be inlined, so each of these recurses n times first.
typedef struct { int head[4]; int rest[4]; int last; } Pair;
typedef struct { int set, unset; } Half;

int load(int *p, int i, int n) { return n ? load(p, i, n - 1) : p[i]; }
void store(int *p, int value, int n) { if (n) store(p, value, n - 1); else *p = value; }
int same(int value, int n) { return n ? same(value, n - 1) : value; }
int *step(int *p, int n) { return n ? step(p + 1, n - 1) : p; }
Half half_set(int n) { if (n) return half_set(n - 1); Half h; h.set = 1; return h; }
int quotient(int by, int n) { return n ? quotient(by, n - 1) : 100 / by; }
int own_array(int n) { int a[4]; a[n & 3] = n; return (n ? own_array(n - 1) : 0) + a[n & 3]; }
int outer_array(int n) { int a[4]; if (n) a[n & 3] = 1; return n ? outer_array(n - 1) : a[G & 3]; }
int past_own_array(int n) { int a[4] = {0}; return n ? past_own_array(n - 1) : a[G % 5]; }
int endless(int n) { return n ? 1 + endless(n + 1) : 0; }
int is_odd(int n);
int is_even(int n) { return n ? is_odd(n - 1) : 1; }
int is_odd(int n) { return n ? is_even(n - 1) : 0; }

KERNEL(read_inside) { out[G] = load(in, G, n); }
KERNEL(read_outside) { out[G] = load(in, 60 + G, n); } // out-of-bounds
KERNEL(read_of_two_buffers) { out[G] = load(in, G, n) + load(G ? in : fresh + 64, 0, n); } // out-of-bounds
KERNEL(past_the_callers_array) { int a[4] = {0}; out[G] = load(a, G % 5, n); } // out-of-bounds
KERNEL(past_a_member) { Pair p = {0}; out[G] = load(p.rest, G % 5, n); } // out-of-bounds
KERNEL(returned_pointer_inside) { out[G] = *step(in + G, n); }
KERNEL(returned_pointer_outside) { out[G] = *step(in + 60, n); } // out-of-bounds
KERNEL(own_stores) { store(out + G, G, n); }
KERNEL(colliding_stores) { store(out + G / 2, G, n); } // data-race
KERNEL(store_then_barrier) {
    local int t[8];
    store(t + L, G, n);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[G] = load(t, 7 - L, n);
}
KERNEL(store_without_barrier) { local int t[8]; store(t + L, G, n); out[G] = t[7 - L]; } // data-race
KERNEL(callee_defines_a_variable) { int x; store(&x, 1, n); out[G] = x + 1; }
KERNEL(undefined_through_a_call) { if (same(fresh[G], n)) out[G] = 1; } // uninitialized
KERNEL(undefined_bits_masked_after_a_call) { if (same(fresh[G] & 0xF0, n) & 1) out[G] = 1; }
KERNEL(defined_member_of_a_result) { if (half_set(n).set) out[G] = 1; }
KERNEL(undefined_member_of_a_result) { if (half_set(n).unset) out[G] = 1; } // uninitialized
KERNEL(division_in_a_callee) { out[G] = quotient(G, n); } // division-by-zero
KERNEL(no_division_by_a_made_up_zero) { out[G] = 1 / load(out, 64 + G, n); } // out-of-bounds
KERNEL(made_up_zero_as_an_argument) { out[G] = quotient(in[64 + G], n); } // out-of-bounds
KERNEL(each_call_has_its_variables) { if (own_array(n + G) != (n + G) * (n + G + 1) / 2) out[-1] = 0; }
KERNEL(each_call_starts_undefined) { if (outer_array(n)) out[G] = 1; } // uninitialized
KERNEL(past_one_calls_array) { out[G] = past_own_array(n); } // out-of-bounds
KERNEL(mutual_recursion) { if (is_even(G) == G % 2) out[-1] = 0; }
KERNEL(runaway) { out[G] = endless(n); } // stack-overflow
