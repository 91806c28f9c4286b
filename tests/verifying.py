"""What the tests of `clscope verify` share."""

COVERED = {"data-race", "barrier-divergence", "out-of-bounds"}
PRELUDE = """#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define SUB_SYNC sub_group_barrier(CLK_LOCAL_MEM_FENCE)
#define BARRIER(what, scope) work_group_barrier(CLK_##what##_MEM_FENCE, memory_scope_##scope)
#define COPY(to, from) event_t e = async_work_group_copy(to, from, 64, 0); wait_group_events(1, &e)
void sync(void) { SYNC; }
constant int table[4] = {0, 1, 2, 2};
int elsewhere(int); void set(private int *); void change(global int *); global int *find(void);
"""
HEAD = """(global int *a, global int *b, int n) {
    local int t[64]; int l = get_local_id(0), g = get_global_id(0), group = get_group_id(0);"""


def program(bodies: dict[str, str]) -> str:
    return PRELUDE + "".join(f"kernel void {it}{HEAD}\n{text}\n}}\n" for it, text in bodies.items())
