"""Random access patterns as kernels, and a slow, plain model of which of them race."""

import itertools
import random
from dataclasses import dataclass, field

GROUPS, GROUP_SIZE, SUB_GROUP_SIZE, BYTES = 3, 4, 2, 16
ITEMS = range(GROUPS * GROUP_SIZE)
TYPES = {1: "uchar", 2: "ushort", 4: "uint"}
FENCES = {"g": "CLK_GLOBAL_MEM_FENCE", "l": "CLK_LOCAL_MEM_FENCE"}
SCOPES = {"device": len(ITEMS), "work_group": GROUP_SIZE}


@dataclass
class Access:
    item: int
    memory: str
    offset: int
    size: int
    kind: str
    value: int
    scope: str
    after: set

    def races_with(self, other):
        """None, "warning" or "error", given that neither happens before the other."""
        if self.item == other.item or self.memory != other.memory:
            return None
        if self.memory == "l" and not together(self.item, other.item, GROUP_SIZE):
            return None
        if self.offset + self.size <= other.offset or other.offset + other.size <= self.offset:
            return None
        kinds = {self.kind, other.kind}
        if kinds == {"atomic"}:
            reach = min(SCOPES[self.scope], SCOPES[other.scope])
            return None if together(self.item, other.item, reach) else "error"
        if kinds == {"read"} or kinds == {"write"} and self.value == other.value:
            return None
        return "warning" if kinds == {"read", "atomic"} else "error"


def together(a, b, width):
    return a // width == b // width


@dataclass
class Pattern:
    """Each work-item knows, for each memory, the set of accesses that happen before its next."""

    lines: list = field(default_factory=list)
    accesses: list = field(default_factory=list)
    known: dict = field(default_factory=lambda: {(i, m): set() for i in ITEMS for m in FENCES})
    flags: int = 0

    def access(self, rng, items, sizes):
        memory, kind = rng.choice("gl"), rng.choice(["read", "read", "write", "write", "atomic"])
        size = 4 if kind == "atomic" else rng.choice(sizes)
        offset, value, scope = (
            rng.randrange(0, BYTES, size),
            rng.randrange(2),
            rng.choice([*SCOPES]),
        )
        space = "global" if memory == "g" else "local"
        place = (
            f"({space} {'atomic_uint' if kind == 'atomic' else TYPES[size]} *)({memory} + {offset})"
        )
        relaxed = f"memory_order_relaxed, memory_scope_{scope}"
        code = {
            "read": f"sum += *{place};",
            "write": f"*{place} = ({TYPES[size]}){value * 0x01010101}u;",
            "atomic": f"atomic_fetch_add_explicit({place}, 3, {relaxed});",
        }[kind]
        self.lines.append(f"if ({' || '.join(f'id == {item}' for item in items)}) {code}")
        for item in items:
            known = self.known[item, memory]
            self.accesses.append(Access(item, memory, offset, size, kind, value, scope, set(known)))
            known.add(len(self.accesses) - 1)

    def barrier(self, memories, width):
        name = "barrier" if width == GROUP_SIZE else "sub_group_barrier"
        self.lines.append(f"{name}({' | '.join(FENCES[memory] for memory in memories)});")
        for memory, start in itertools.product(memories, ITEMS[::width]):
            members = range(start, start + width)
            pooled = set().union(*(self.known[item, memory] for item in members))
            self.known.update({(item, memory): set(pooled) for item in members})

    def hand_over(self, rng, giver, taker):
        """The taker waits for a flag of its own that the giver sets."""
        flag, self.flags = f"flags + {self.flags}", self.flags + 1
        fenced, scope = (
            rng.choice(["", "g", "l", "gl"]),
            rng.choice(["device", "device", "work_group"]),
        )
        release, acquire = (
            rng.choice([order] * 5 + ["relaxed"]) for order in ("release", "acquire")
        )

        def fence(order):
            flags = " | ".join(FENCES[memory] for memory in fenced)
            call = f"atomic_work_item_fence({flags}, memory_order_{order}, memory_scope_{scope});"
            return call if fenced else ""

        def ordered(order):
            return f"memory_order_{'relaxed' if fenced else order}, memory_scope_{scope}"

        store = f"atomic_store_explicit({flag}, 1, {ordered(release)});"
        wait = f"while (!atomic_load_explicit({flag}, {ordered(acquire)}));"
        self.lines.append(f"if (id == {giver}) {{ {fence(release)} {store} }}")
        self.lines.append(f"if (id == {taker}) {{ {wait} {fence(acquire)} }}")
        if "relaxed" not in (release, acquire) and together(giver, taker, SCOPES[scope]):
            for memory in fenced or "gl":
                self.known[taker, memory] |= self.known[giver, memory]

    def verdicts(self):
        """The worst severity of a race in each memory that has one."""
        worst = {}
        for later, access in enumerate(self.accesses):
            for earlier in set(range(later)) - access.after:
                severity = access.races_with(self.accesses[earlier])
                if severity and worst.get(access.memory) != "error":
                    worst[access.memory] = severity
        return worst

    def source(self, name):
        body = "\n    ".join(self.lines)
        return f"""kernel void {name}(global uchar *g, global atomic_int *flags,
        global uint *out) {{
    local uchar l[{BYTES}] __attribute__((aligned(4)));
    uint id = get_global_id(0), sum = 0;
    if (get_local_id(0) == 0) for (int i = 0; i < {BYTES // 4}; i++) ((local uint *)l)[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    {body}
    out[id] = sum;
}}
"""


def pattern(seed):
    rng = random.Random(seed)
    made, sizes = Pattern(), rng.choice([[4], [4], [1], [1, 2, 4]])
    cast = rng.sample(ITEMS[: rng.choice([GROUP_SIZE, len(ITEMS)])], rng.randint(2, 4))
    steps = ["access"] * 3 + rng.choice(
        [["barrier"], ["barrier", "sub-group"], ["barrier", "flag", "flag"]]
    )
    # The checker lets two of a crowd stand for all of it.
    for _ in range(rng.choice([0, 0, 1, 2])):
        made.access(rng, rng.sample(ITEMS, 8), sizes)
    for _ in range(rng.randint(4, 24)):
        step = rng.choice(steps)
        if step == "access":
            made.access(rng, rng.sample(cast, rng.choice([1, 1, 1, 2])), sizes)
        elif step == "flag":
            made.hand_over(rng, *rng.sample(cast, 2))
        else:
            made.barrier(
                rng.choice(["g", "l", "gl", "gl"]),
                GROUP_SIZE if step == "barrier" else SUB_GROUP_SIZE,
            )
    return made
