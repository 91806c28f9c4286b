"""A finding hides what follows from it, and nothing else.

These are the pairs that the seeded kernels of `test_reference.py` do not generate. Each kernel runs
as 8 work-items, with `id` as the global id.
"""

import json

import pytest

ZEROS, ONES, FRESH = "<size=32 fill=0>", "<size=32 fill=1>", "<size=32 noinit>"
READ_ONLY = "<size=32 fill=1 ro>"
OPENCL_3 = "--build-options -cl-std=CL3.0 --sub-group-size 4"
RACE = "out[0] = id;"
DIVERGENCE = "if (id < 4) barrier(CLK_LOCAL_MEM_FENCE);"
ODD_ADDRESS = "*(global int *)((global char *)in + 1)"


@pytest.fixture(params=["", "--eager", "--unoptimised"])
def errors(request, check, write):
    """Runs a kernel of `in` and `out`, and returns the sorted kinds of its errors."""

    def run(body, first=ONES, second=ZEROS, flags="", group=8):
        head = "kernel void k(global int *in, global int *out) {\nint id = get_global_id(0);\n"
        write("k.cl", head + body.replace("; ", ";\n") + "\n}\n")
        launch = write("k.sim", f"k.cl\nk\n8 1 1\n{group} 1 1\n{first}\n{second}\n")
        result = check(*request.param.split(), *flags.split(), launch)
        kinds = sorted(it["kind"] for it in result.findings if it["severity"] == "error")
        assert result.status == bool(kinds), result.stderr
        return " ".join(kinds)

    return run


@pytest.mark.parametrize(
    "bad_read",
    [
        "int a = atomic_inc(&in[id + 8]);",
        "int a = vload4(id + 2, in).x;",
        "struct S { int x[4]; } s = ((global struct S *)in)[id + 2]; int a = s.x[id & 3];",
    ],
)
def test_a_bad_read_hides_no_unrelated_race(errors, bad_read):
    assert errors(f"{bad_read} out[0] = id + a;") == "data-race out-of-bounds"


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("out[id] = in[id + 8] + 100 / id;", "division-by-zero out-of-bounds"),
        (f"out[id] = in[id + 1]; {DIVERGENCE}", "barrier-divergence out-of-bounds"),
        ("out[in[id + 8] - 1] = 1;", "out-of-bounds"),
        ("if (in[id + 1]) barrier(CLK_LOCAL_MEM_FENCE);", "out-of-bounds"),
        ("if (!in[id + 1]) __builtin_unreachable();", "out-of-bounds"),
        ("int t[4]; t[id & 3] = in[id + 1]; out[id] = 100 / t[id & 3];", "out-of-bounds"),
    ],
)
def test_a_made_up_zero_hides_only_what_it_decides(errors, body, kinds):
    assert errors(body) == kinds


def test_an_undefined_index_hides_no_unrelated_race(errors):
    assert errors(f"int a = in[in[id] & 7]; {RACE}", FRESH) == "data-race uninitialized"


@pytest.mark.parametrize(
    ("rest", "kind"),
    [
        (f"if (id < 2) {RACE}", "data-race"),
        ("local int t[8]; if (id < 2) out[id] = t[id] + 1;", "uninitialized"),
    ],
)
def test_divergence_hides_nothing_that_its_barrier_would_not_mend(errors, rest, kind):
    assert errors(f"{DIVERGENCE} {rest}") == f"barrier-divergence {kind}"


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("t[id] = id; out[id] = in[t[id ^ 1] % 3];", "data-race"),
        ("t[id] = id; out[id] = t[id + 1] + 1;", "data-race uninitialized"),
        (
            "t[0] += id; barrier(CLK_LOCAL_MEM_FENCE); out[id] = t[0] + 1;",
            "data-race uninitialized",
        ),
    ],
)
def test_a_race_explains_only_values_that_another_order_would_define(errors, body, kinds):
    assert errors(f"local int t[9]; {body}") == kinds


@pytest.mark.parametrize(
    ("body", "first", "kinds"),
    [
        (f"{ODD_ADDRESS} = id;", ONES, "data-race misaligned"),
        ("in[0] = id;", READ_ONLY, "data-race read-only-write"),
        (f"if (id == 0) {ODD_ADDRESS} = 1;", READ_ONLY, "misaligned read-only-write"),
    ],
)
def test_a_flawed_access_gets_every_check(errors, body, first, kinds):
    assert errors(body, first) == kinds


@pytest.mark.parametrize(
    ("skipped", "body", "first", "kind"),
    [
        ("out-of-bounds", "out[id] = 100 / in[id + 1];", ONES, "division-by-zero"),
        ("barrier-divergence", f"{DIVERGENCE} if (id < 2) {RACE}", ONES, "data-race"),
        ("misaligned", f"out[id] = 1 + {ODD_ADDRESS};", FRESH, "uninitialized"),
        ("write-only-read", "in[id] += 1;", "<size=32 noinit wo>", "uninitialized"),
        ("uninitialized", "out[100 + (in[id] & 1)] = 1;", FRESH, "out-of-bounds"),
        ("data-race", "int a = in[id ^ 1]; in[id] = 1; out[id] = a + 1;", FRESH, "uninitialized"),
    ],
)
def test_a_skipped_finding_hides_nothing(errors, skipped, body, first, kind):
    assert errors(body, first, flags=f"--skip {skipped}") == kind


@pytest.mark.parametrize(
    ("suppressed", "body", "kinds"),
    [
        ("out-of-bounds", f"int a = in[id + 8]; {RACE}", "data-race"),
        ("uninitialized", "out[id] = in[id] + out[id];", "uninitialized"),
        ("uninitialized", "out[id] = out[id] + in[id];", "uninitialized"),
        ("data-race", "in[id] = 1; out[id] = in[id ^ 1] + 1;", ""),
    ],
)
def test_a_suppression_covers_its_own_bug_alone(errors, write, suppressed, body, kinds):
    known = {"version": 1, "suppressions": [{"kind": suppressed, "object": "in"}]}
    flags = f"--suppressions {write('known.json', json.dumps(known))}"
    assert errors(body, FRESH, FRESH, flags) == kinds


def test_definedness_belongs_to_a_buffer_and_not_to_its_argument(errors):
    assert errors("in[id] = 1; out[id] += 1;", FRESH, "<same=0>") == ""
    copy = "local int t[8]; in[id] = t[id]; out[id] += 1;"
    assert errors(copy, ONES, "<same=0>") == "uninitialized"


@pytest.mark.parametrize(
    ("scope", "kinds"),
    [
        ("memory_scope_work_item", "data-race"),
        ("out[0] ? memory_scope_device : memory_scope_sub_group", "data-race"),
        ("out[0] ? memory_scope_sub_group : memory_scope_device", ""),
    ],
)
def test_a_barrier_orders_only_its_memory_scope(errors, scope, kinds):
    barrier = f"work_group_barrier(CLK_GLOBAL_MEM_FENCE, {scope});"
    assert errors(f"in[id] = id; {barrier} if (id) out[id] = in[7 - id];", flags=OPENCL_3) == kinds


@pytest.mark.parametrize(("memory", "kinds"), [("GLOBAL", ""), ("LOCAL", "data-race")])
def test_a_mem_fence_excuses_only_the_memory_that_it_names(errors, memory, kinds):
    writer = f"if (id == 0) {{ in[0] = 1; mem_fence(CLK_{memory}_MEM_FENCE); atomic_inc(out); }}"
    reader = "if (id == 4) { while (!atomic_or(out, 0)); in[0] = 2; }"
    assert errors(f"{writer} {reader}", group=4) == kinds


def test_a_race_says_why_the_barrier_does_not_order_it(check, write):
    source = """kernel void k(global int *a) {
        a[get_local_id(0)] = 1;
        work_group_barrier(CLK_IMAGE_MEM_FENCE);
        a[8 + get_local_id(0)] = a[7 - get_local_id(0)];
    }"""
    write("k.cl", source)
    result = check(*OPENCL_3.split(), write("k.sim", "k.cl k 8 1 1 8 1 1 <size=64 fill=0>"))
    assert result.kinds == ["data-race"] and "lacks `CLK_GLOBAL_MEM_FENCE`" in result.stderr
