"""What `clscope verify` proves, what it refutes, and what it must leave unknown."""

import pytest
from verifying import program

STATUS = {"proved": 0, "refuted": 1, "unknown": 3}
RIGHT = {
    "own_element": "a[g] = b[g + n];",
    "trips_from_argument": "for (int i = 0; i < n; i++) { t[l] = i; SYNC; a[g] += t[63-l]; SYNC; }",
    "grid_stride": "for (int i = g; i < n; i += get_global_size(0)) a[i]++;",
    "tree": "for (int s = 32; s > 0; s /= 2) { SYNC; if (l < s) t[l] += t[l + s]; }",
    "scan": """for (int s = 1; s < 64; s *= 2) {
        int v = l >= s ? t[l - s] : 0; SYNC; t[l] += v; SYNC; }""",
    "flag_read_by_all": "if (l == 0) t[0] = b[g]; SYNC; if (t[0]) SYNC;",
    "equal_stores": "if (b[g]) a[0] = n;",
    "ticket": "a[atomic_inc(b)] = g;",
    "private_array": "int p[9]; for (int i = 0; i < n && i < 9; i++) p[i] = i; a[g] = p[0];",
    "user_invariant": """int x = 0;
        for (int i = 0; __invariant(x % 2 == 0), i < n; i++) x += 2 * b[i]; t[l + x % 2] = l;""",
    "required": "__requires(n == 0); t[l + n] = l; __assert(n < 1);",
    "read_twice": "if (a[g] >= 0 && a[g] < 4) a[g] = table[a[g]];",
    "read_back": "a[g] = n & 3; b[g] = table[a[g]];",
    "long_stride": "for (size_t i = g; i < n; i += get_global_size(0)) a[i]++;",
    "rows": "__requires(n <= 5000); if (l < n) a[group * n + l] = g;",
    "chunks": "__requires(n <= 1000); for (int i = 0; i < n; i++) a[g * n + i] = i;",
    "fixed_chunks": "__requires(n == 69); for (int i = 0; i < n; i++) a[g * n + i] = i;",
    "double_buffer": """local int u[2][64]; int c = 0; for (int i = 0; i < n; i++) { u[c][l] = u[c ^
        1][l ^ 1]; c ^= 1; SYNC; }""",
    "swapped_buffers": """local int u[64]; local int *p = t, *q = u; for (int i = 0; i < n; i++) {
        p[l] = q[63 - l]; SYNC; local int *r = p; p = q; q = r; }""",
    "ticket_after_reset": """local int c; if (l == 0) c = 0; SYNC; a[(size_t)group << 32 |
        (uint)atomic_inc(&c)] = g;""",
    "copied_in": "COPY(t, b + 64 * group); a[g] = t[63 - l];",
    "copied_and_fenced": "COPY(t, a + 64 * group); barrier(CLK_GLOBAL_MEM_FENCE); a[g] = t[l];",
    "device_scope": "a[g] = 1; BARRIER(GLOBAL, device); b[g] = a[g ^ 32];",
    "sub_group_scope": "a[g] = 1; BARRIER(GLOBAL, sub_group); b[g] = a[g ^ 31];",
    "scope_ignored_for_local": "t[l] = 1; BARRIER(LOCAL, sub_group); a[g] = t[l ^ 32];",
    "within_sub_group": """for (int i = 0; i < n; i++) { t[l] = i; SUB_SYNC; a[g] += t[l ^ 1];
        SUB_SYNC; }""",
    "guarded_predecessor": "if (g > 0) a[g] = b[g - 1];",
    "index_from_buffer": "a[g] = b[b[g] - 1];",
    "reversed_by_argument": "a[g] = b[n - 1 - g];",
    "counted_down": "for (int i = n; i != 0; i--) a[g] += b[i - 1];",
    "overflows_far_away": "for (int i = g; i < n; i += 1000) a[g] += b[i / 2] + b[i % 7];",
    "moved_back_and_forth": "global int *p = a - 1; p[g + 1] = g;",
    "halo_from_argument": "for (int i = 0; i < 999; i++) a[g] += b[n + 2 * l - i];",
    "nothing_copied": """event_t e = async_work_group_copy(t, b - 1, 0, 0);
        wait_group_events(1, &e);""",
    "no_body": "int i = elsewhere(n); set(&i); if (i == l) t[i] = g;",
}
WRONG = {
    "neighbour": "a[g] = a[g + 1];",
    "one_scalar_value": "a[n == 12345 ? 0 : g] = g;",
    "scatter": "a[b[g]] = g;",
    "across_passes": "for (int i = 0; i < n; i++) { t[l] = i; SYNC; a[g] += t[63 - l]; }",
    "late_pass": "for (int i = 0; i < n; i++) if (i == 700) a[0] = g;",
    "after_loop": "int i = 0; while (i < n) i++; if (i == 5) a[0] = g;",
    "uneven_trips": "for (int i = 0; i < l; i++) SYNC;",
    "early_exit": "for (int i = 0; i < n; i++) { if (i == 3 && l == 9) break; SYNC; }",
    "other_group": "a[g] = 1; barrier(CLK_GLOBAL_MEM_FENCE); a[g ^ 64] = 2;",
    "wrong_fence": "a[g] = 1; SYNC; a[g ^ 1] = 2;",
    "one_byte": "a[g] = 1; ((global char *)a)[4 * g + 7] = 2;",
    "float_test": "if (as_float(b[g]) > 0.5f) a[0] = g;",
    "private_bounds": "int p[4] = {0}; a[g] = p[n & 7];",
    "swapped_pointers": """local int u[32]; local int *p = t, *q = u;
        for (int i = 0; i < n; i++) { p[l] = i; local int *r = p; p = q; q = r; }""",
    "endless": "while (1) { a[0] = g; if (b[0] == 0) break; }",
    "false_assertion": "__assert(n != 7);",
    "false_invariant": "for (int i = 0; __invariant(i < 5), i < n; i++) a[g] = i;",
    "assumed_elsewhere": "if (n == 2) __assume(0); if (n == 1) a[0] = g;",
    "changed_between_reads": "if (a[g] == 0) { a[g] = n; b[g] = table[a[g]]; }",
    "changed_in_a_loop": """if (a[g] == 0) { for (int i = 0; i < n; i++) a[g]++;
        b[g] = table[a[g]]; }""",
    "changed_by_another": """t[l] = 0; SYNC; int x = t[0]; SYNC; if (l == 0) t[0] = 1; SYNC;
        if (t[0] != x) a[0] = g;""",
    "stored_only_sometimes": "if (n) a[g] = 0; b[g] = table[a[g]];",
    "stale_private": "int p[2] = {0}; for (int i = 0; i < n; i++) p[i & 1] = 1; t[l + p[1]] = 1;",
    "narrow_index": "a[(uchar)(g*4)] = g;",
    "overlapping_vectors": "vstore4((int4)(g), 0, a + 3 * g);",
    "shared_lanes": "((global int4*)a)[g/2].xy = (int2)(g);",
    "padding": """typedef struct { char c; int i; } S; S s = {1, g}; ((global S*)a)[g] = s; b[g] =
        ((global char*)a)[8*(g^1)+5];""",
    "equal_but_narrower": "if (g==0) a[0] = 1; if (g==1) ((global char*)a)[1] = 1;",
    "equal_in_each_pass": "for (int i = 0; i < n; i++) a[0] = i;",
    "flags_from_argument": "t[l] = l; barrier(n & 3); a[g] = t[l^1];",
    "helper_called_twice": "if (l & 1) sync(); else sync();",
    "no_pass": "t[l] = l; for (int i = 0; i < n; i++) SYNC; a[g] = t[l^1];",
    "skipped_barrier": """for (int i = 0; i < n; i++) { t[(l+i)&63] = l; if (i % 7 == 6) continue;
        SYNC; }""",
    "different_passes": "for (int i = 0; i < 2; i++) if ((l & 1) == i) SYNC;",
    "fall_through": "switch (l) { case 3: case 4: a[g/8] = g; default: break; }",
    "goto_loop": "int i = 0; again: t[(l+i)&63] = l; if (++i < n) goto again;",
    "atomic_and_plain": "atomic_inc(a); if (g == 9) a[0] = 0;",
    "ticket_given_back": "int i = atomic_inc(b); atomic_dec(b); a[i] = g;",
    "ticket_of_each_group": "if (l == 0) t[0] = 0; SYNC; a[atomic_inc(t)] = g;",
    "ticket_wraps": "a[atomic_add(b, 0x40000000) >> 30 & 3] = g;",
    "private_byte": "int p[2] = {g, g}; ((char*)p)[n & 7] = 0; a[p[0]] = g;",
    "table_repeats": "a[table[l & 3] + 4 * (g / 4)] = g;",
    "shifted_out": "uint s = 1; for (int i = 0; i < n; i++) { s <<= 1; if (!s) a[0] = g; }",
    "not_a_number": "float f = as_float(n); if (!(f < 0) && !(f >= 0)) a[0] = g;",
    "double_buffer_unfenced": """local int u[2][64]; int c = 0; for (int i = 0; i < n; i++) {
        u[c][l] = u[c^1][l^1]; c ^= 1; if (i != 2) SYNC; }""",
    "third_phase": """int c = 0; for (int i = 0; i < n; i++) { c = (c + 1) % 3; if (c == 0 && i ==
        5) a[0] = g; }""",
    "row_too_long": "__requires(n > 0 && n < 100); if (l <= n) a[group * n + l] = g;",
    "chunk_too_long": """__requires(n > 0 && n < 100); for (int i = 0; i <= n; i++) a[g * n + i] =
        g;""",
    "quotient_and_half": "__requires(n > 0); a[g / n * n + g % n / 2] = g;",
    "copy_read_early": """event_t e = async_work_group_copy(t, b, 64, 0); a[g] = t[l];
        wait_group_events(1, &e);""",
    "copy_never_awaited": "async_work_group_copy(t, b, 64, 0);",
    "sub_group_barrier_only": "t[l] = l; sub_group_barrier(CLK_LOCAL_MEM_FENCE); a[g] = t[l ^ 32];",
    "narrow_scope": """atomic_fetch_add_explicit((global atomic_int *)a, 1, memory_order_relaxed,
        memory_scope_work_group);""",
    "generic_pointer": "int *p = n ? (int *)t : (int *)a; p[l] = g;",
    "behind_undefined_index": "int x; if (n) x = g; a[x] = g;",
    "behind_misalignment": "t[l] = l; atomic_inc((local int *)((local char *)t + 1));",
    "beside_no_body": "a[0] = g + elsewhere(g);",
    "null_from_no_body": "find()[g] = 1;",
    "beyond_sub_group_scope": "a[g] = 1; BARRIER(GLOBAL, sub_group); b[g] = a[g ^ 32];",
    "work_item_scope": "a[g] = 1; BARRIER(GLOBAL, work_item); b[g] = a[g ^ 1];",
    "image_fence": "a[g] = 1; BARRIER(IMAGE, work_group); b[g] = a[g ^ 1];",
    "one_sub_group_barrier": """for (int i = 0; i < n; i++) { t[l] = i; SUB_SYNC;
        a[g] += t[l ^ 1]; }""",
    "ticket_reset_in_sub_group": """local int c; if (l == 0) c = 0; SYNC; int x = 0;
        if (l == 0) { x = atomic_inc(&c); c = 0; } SUB_SYNC; if (l == 1) x = atomic_inc(&c);
        if (l < 2) a[group + 2 * x] = g;""",
    "uneven_sub_group_flags": "sub_group_barrier(l & 1 ? CLK_LOCAL_MEM_FENCE : 0);",
    "uneven_scopes": """work_group_barrier(CLK_GLOBAL_MEM_FENCE,
        l & 1 ? memory_scope_device : memory_scope_work_group);""",
    "write_before_start": "a[g - 1] = g;",
    "read_before_start": "if (n == 7) a[g] = b[g - 1];",
    "atomic_before_start": "atomic_inc(a - 1);",
    "vector_before_start": "a[g] = vload4(0, b + g - 3).w;",
    "struct_before_start": """typedef struct { int x[9]; } S;
        ((global S *)a)[g] = ((global S *)b)[-1];""",
    "copy_before_start": "COPY(t, b + 64 * group - 1);",
    "chosen_before_start": "a[n == 5 ? -1 - g : g] = g;",
    "before_start_for_any_width": "__requires(n > 0 && n < 99); a[g] = b[(group - 1) * n + l];",
    "before_start_in_last_iteration": "for (int i = n - 1; i >= 0; i--) a[g] += b[i - 1];",
    "before_start_in_first_iteration": """int j = -1;
        for (int i = 0; i < n; i++) { a[g] += b[j]; j += b[i] & 1; }""",
}
BEYOND = {
    "through_memory": "t[l] = l; SYNC; int i = t[63 - l]; SYNC; t[i] = 0;",
    "float_index": "t[(int)(l * 0.5f + 0.25f) * 2 + (l & 1)] = l;",
    "made_pointer": "*(global int *)((size_t)a + 4 * g) = 1;",
    "foreign_annotation": "__assert(__no_write(a));",
    "contradiction": "__requires(n > 0); __requires(n < 0); a[0] = g;",
    "copy_source_reused": "COPY(t, a + 64 * group); a[g] = t[l];",
    "undefined_stores": "local int u[1]; u[0] = t[0];",
    "set_elsewhere": "int i = g; set(&i); a[i] = g;",
    "kept_elsewhere": "int i; set(&i); i = g; elsewhere(n); a[i] = g;",
    "never_returns": "if (n) { elsewhere(n); __builtin_unreachable(); }",
    "changed_elsewhere": "change(a);",
    "unsigned_below_zero": "a[(uint)g - 1] = g;",
    "into_a_loop": "int i = 0; if (n) goto in; top: i++; in: a[g] = i; if (i < 3) goto top;",
    "wraps_at_last": "for (uint i = g; i < (uint)n; i += 129) a[i] = g;",
}


@pytest.mark.parametrize("verdict", STATUS)
def test_kernel_files(verdict, verify, check, write):
    bodies = {"proved": RIGHT, "refuted": WRONG, "unknown": BEYOND}[verdict]
    groups = "4096" if verdict == "proved" else "2"
    sizes = ("--local-size", "64", "--num-groups", groups)
    result = verify(
        write("k.cl", program(bodies)), *sizes, "--build-options=-cl-std=CL2.0", timeout=600
    )
    assert result.verdicts == dict.fromkeys(bodies, verdict), result.stderr
    assert result.status == STATUS[verdict]
    for kernel in result.report["kernels"]:
        if verdict == "refuted":
            assert {it["sites"][0]["file"] for it in result.findings} == {"k.cl"}
            again = check(kernel["counterexamples"][0])
            assert again.status == 1 and again.findings[0]["sites"][0]["file"].endswith(".cl")
        if verdict == "unknown":
            assert kernel["reason"] and kernel["help"] and kernel["sites"][0]["file"] == "k.cl"
