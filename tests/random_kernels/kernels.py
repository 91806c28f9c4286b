"""Random kernels that are right, or that hold one planted bug.

A kernel takes `INPUTS` words, and gives a hash of every variable for each work-item, a word of
scratch for each, and a counter for each of `ATOMICS`.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from random import Random

from .expressions import UINT, Expressions, Place, Type, random_type

GROUP = 16
ITEMS = 3 * GROUP
INPUTS = 64
# Each commutes with itself, so a counter's last value doesn't depend on the schedule.
ATOMICS = ["add", "sub", "max", "or", "xor"]
PRELUDE = "#pragma OPENCL FP_CONTRACT OFF\n"
PARAMETERS = "global const uint *in, global ulong *out, global uint *scratch, global uint *counters"

# `{v}` is a fresh name, and `{e}` any `uint` expression.
BUGS = {
    "out-of-bounds": [
        "h += in[gid + INPUTS - ITEMS + 1];",
        "h += in[(int)gid - 1];",
        "for (uint {v} = 0; {v} <= INPUTS; {v}++) h += in[{v}];",
        "h += vload4(gid / 3, in + 1).w;",
        "counters[gid + 1000] = {e};",
        "uint {v}[4] = {{1, 2, 3, {e}}}; h += {v}[gid % 5];",
        "uint {v}[2][3] = {{{{{e}}}}}; {v}[0][gid % 4] = 1; h += {v}[1][0];",
        "tile[lid + 1] = {e}; barrier(CLK_LOCAL_MEM_FENCE);",
    ],
    "data-race": [
        "tile[lid] = gid; h += tile[(lid + 1) % GROUP]; barrier(CLK_LOCAL_MEM_FENCE);",
        "tile[lid / 2] = gid; barrier(CLK_LOCAL_MEM_FENCE);",
        "tile[lid] = gid; barrier(CLK_GLOBAL_MEM_FENCE); h += tile[lid ^ 1];",
        "scratch[gid] = gid + 1; barrier(CLK_GLOBAL_MEM_FENCE); h += scratch[ITEMS - 1 - gid];",
        "counters[0] += gid;",
    ],
    "uninitialized": [
        "uint {v}; if (gid & 1) {v} = {e}; h += {v};",
        "uint {v}; if (gid > 3) {v} = {e}; if ({v} > 5) h++;",
        "uint {v}[4]; {v}[0] = {v}[1] = {v}[3] = {e}; h += {v}[gid % 4];",
        "uint4 {v}; {v}.xyw = (uint3)({e}); h += {v}.x + {v}.z;",
        "uint {v}; for (uint i = 0; i < lid; i++) {v} = i; h += in[{v} % INPUTS];",
    ],
    "division-by-zero": ["h += {e} / (gid % 7);", "h += ((int2)(gid) % (int2)(3, lid)).y;"],
    "barrier-divergence": [
        "if (lid < 5) barrier(CLK_LOCAL_MEM_FENCE);",
        "for (uint {v} = 0; {v} < 1 + lid % 2; {v}++) barrier(CLK_LOCAL_MEM_FENCE);",
    ],
}


@dataclass(frozen=True)
class Helper:
    name: str
    result: Type
    parameter: Type


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.name = f"k{seed}"
        self.names = (f"v{number}" for number in count())
        self.lines: list[str] = []
        self.indent = 0
        self.places: list[Place] = []
        self.make = Expressions(self.random, self.places)
        self.record = f"{self.name}_record"
        self.members = [self.shaped(f"m{number}") for number in range(self.random.randint(2, 4))]
        self.records: list[str] = []
        self.helpers: list[Helper] = []
        self.in_kernel = False

    def emit(self, line: str) -> None:
        self.lines.append("    " * self.indent + line)

    @contextmanager
    def block(self, head: str, *places: Place, tail: str = "") -> Iterator[None]:
        known, records = len(self.places), len(self.records)
        self.emit(f"{head} {{".lstrip())
        self.indent += 1
        self.places += places
        yield
        self.indent -= 1
        self.emit("}" + tail)
        del self.places[known:], self.records[records:]

    def shaped(self, name: str) -> Place:
        dimensions = self.random.choice([(), (), (), (3,), (4,), (2, 3)])
        ty = random_type(self.random)
        return Place(name, replace(ty, lanes=min(ty.lanes, 4)) if dimensions else ty, dimensions)

    @staticmethod
    def declaration(place: Place) -> str:
        return f"{place.type} {place.text}" + "".join(f"[{size}]" for size in place.dimensions)

    def initializer(self, ty: Type, dimensions: tuple[int, ...]) -> str:
        if not dimensions:
            return self.make.value(ty, self.random.randint(0, 1))
        given = range(self.random.randint(1, dimensions[0]))
        return "{" + ", ".join(self.initializer(ty, dimensions[1:]) for _ in given) + "}"

    def members_of(self, record: str) -> list[Place]:
        return [replace(member, text=f"{record}.{member.text}") for member in self.members]

    def declare(self) -> None:
        place = self.shaped(next(self.names))
        self.emit(f"{self.declaration(place)} = {self.initializer(place.type, place.dimensions)};")
        self.places.append(place)

    def declare_record(self) -> None:
        name = next(self.names)
        values = (self.initializer(member.type, member.dimensions) for member in self.members)
        self.emit(f"{self.record} {name} = {{{', '.join(values)}}};")
        self.records.append(name)
        self.places += self.members_of(name)

    def target(self) -> Place:
        place = self.random.choice([place for place in self.places if place.writable])
        return Place(self.make.element(place), place.type)

    def assign(self) -> None:
        place = self.target()
        text, ty = place.text, place.type
        if ty.lanes > 1 and self.random.random() < 0.4:
            lanes = self.random.sample(range(ty.lanes), self.random.randint(1, 2))
            text += ".s" + "".join(f"{lane:x}" for lane in lanes)
            ty = Type(ty.scalar, len(lanes))
        operator = "=" if ty.is_float else self.random.choice(["=", "=", "^="])
        self.emit(f"{text} {operator} {self.make.value(ty)};")

    def alias(self) -> None:
        """Declares a pointer to one of two variables."""
        first, name, other = self.target(), next(self.names), next(self.names)
        self.emit(f"{first.type} {other} = {self.make.value(first.type, 1)};")
        self.emit(f"{first.type} *{name} = {self.make.condition()} ? &{first.text} : &{other};")
        self.places += [Place(other, first.type), Place(f"(*{name})", first.type)]

    def copy_record(self) -> None:
        self.emit(f"{self.random.choice(self.records)} = {self.random.choice(self.records)};")

    def call(self) -> None:
        if not self.helpers:
            return
        helper, name = self.random.choice(self.helpers), next(self.names)
        pointed, copied = self.random.choices(self.records, k=2)
        arguments = f"{self.make.value(UINT, 1)}, {self.make.value(helper.parameter, 1)}"
        self.emit(f"{helper.result} {name} = {helper.name}({arguments}, &{pointed}, {copied});")
        self.places.append(Place(name, helper.result))

    def observe(self) -> None:
        self.hash(self.target())

    def hash(self, place: Place) -> None:
        if place.dimensions:
            index = next(self.names)
            with self.block(f"for (int {index} = 0; {index} < {place.dimensions[0]}; {index}++)"):
                self.hash(Place(f"{place.text}[{index}]", place.type, place.dimensions[1:]))
            return
        word = Type(place.type.unsigned.scalar)
        lanes = (place.type.lane(place.text, lane) for lane in range(place.type.lanes))
        # Adding zero hides the sign of a zero, which `fmin` and `fmax` may choose.
        lanes = (f"as_{word}({lane} + 0)" if place.type.is_float else lane for lane in lanes)
        self.emit(" ".join(f"h = h * 1000003 + {lane};" for lane in lanes))

    def atomic(self) -> None:
        index = self.random.randrange(len(ATOMICS))
        self.emit(f"atomic_{ATOMICS[index]}(&counters[{index}], {self.make.value(UINT, 1)});")

    def update_scratch(self) -> None:
        self.emit(f"scratch[gid] += {self.make.value(UINT, 1)};")

    def branch(self, depth: int) -> None:
        with self.block(f"if ({self.make.condition()})"):
            self.statements(depth)
        if self.random.random() < 0.5:
            with self.block("else"):
                self.statements(depth)

    def switch(self, depth: int) -> None:
        with self.block(f"switch ({self.make.value(UINT, 1)} % 5)"):
            for label in [*(f"case {n}:" for n in self.random.sample(range(5), 2)), "default:"]:
                with self.block(label, tail=self.random.choice(["", " break;", " break;"])):
                    self.statements(depth)

    def loop(self, depth: int) -> None:
        index, trips = next(self.names), self.make.index(5)
        head, tail = self.random.choice(
            [
                (f"for (uint {index} = 0; {index} < {trips}; {index}++)", ""),
                (f"for (uint {index} = {trips}; {index}-- > 1;)", ""),
                (f"uint {index} = 0; do", f" while (++{index} < {trips});"),
            ]
        )
        with self.block(head, Place(index, UINT, writable=False), tail=tail):
            self.statements(depth)
            if self.random.random() < 0.4:
                leave = self.random.choice(["break", "continue"])
                self.emit(f"if ({self.make.condition()}) {leave};")
                self.assign()

    def statements(self, depth: int) -> None:
        plain = [self.assign] * 6 + [self.declare, self.alias, self.copy_record, self.call]
        plain += [self.observe, self.atomic, self.update_scratch] if self.in_kernel else []
        for _ in range(self.random.randint(1, 3)):
            if depth > 0 and self.random.random() < 0.4:
                self.random.choice([self.branch, self.loop, self.loop, self.switch])(depth - 1)
            else:
                self.random.choice(plain)()

    def exchange(self) -> None:
        """Passes values around the group."""
        fence, mine, theirs = self.random.choice(
            [
                ("LOCAL", "tile[lid]", f"tile[{self.make.index(GROUP)}]"),
                ("LOCAL", "tile[GROUP - 1 - lid]", "tile[(lid + 1) % GROUP]"),
                ("GLOBAL", "scratch[gid]", f"scratch[gid - lid + {self.make.index(GROUP)}]"),
            ]
        )
        barrier, name = f"barrier(CLK_{fence}_MEM_FENCE);", next(self.names)
        self.emit(f"{barrier} {mine} = {self.make.value(UINT)}; {barrier}")
        if fence == "LOCAL" and self.random.random() < 0.3:
            self.emit(f"atomic_add(&tile[{self.make.index(GROUP)}], gid); {barrier}")
        self.emit(f"uint {name} = {theirs}; {barrier}")
        self.places.append(Place(name, UINT))

    def together(self, body: Callable[[], None]) -> None:
        """Puts `body` under control flow that the whole group follows, at least once."""
        index = next(self.names)
        head = f"for (uint {index} = 0; {index} <= get_group_id(0); {index}++)"
        with self.block(self.random.choice([head, "if (get_group_id(0) != 1)", ""])):
            self.statements(1)
            body()
            self.observe()

    def helper(self) -> None:
        result, parameter = random_type(self.random), random_type(self.random)
        helper = Helper(f"{self.name}_helper{len(self.helpers)}", result, parameter)
        parameters = f"uint n, {parameter} x, {self.record} *p, {self.record} r"
        places = [Place("n", UINT), Place("x", parameter), *self.members_of("(*p)")]
        with self.block(f"{result} {helper.name}({parameters})", *places, *self.members_of("r")):
            self.records += ["(*p)", "r"]
            self.statements(1)
            self.emit(f"if ({self.make.condition()}) return {self.make.value(result)};")
            self.assign()
            self.emit(f"return {self.make.value(result)};")
        self.helpers.append(helper)

    def plant(self, kind: str) -> None:
        bug = self.random.choice(BUGS[kind])
        self.emit(bug.format(v=next(self.names), e=self.make.value(UINT, 1)) + f" // {kind}")

    def kernel(self, bug: str | None) -> None:
        ids = [Place(name, UINT, writable=False) for name in ("gid", "lid")]
        inputs = Place("in", UINT, (INPUTS,), writable=False)
        with self.block(f"kernel void {self.name}({PARAMETERS})", *ids, inputs, inputs):
            self.in_kernel = True
            self.emit(f"enum {{ GROUP = {GROUP}, ITEMS = {ITEMS}, INPUTS = {INPUTS} }};")
            self.emit("local uint tile[GROUP];")
            self.emit("uint gid = get_global_id(0), lid = get_local_id(0); ulong h = 0;")
            for declare in [self.declare] * 3 + [self.declare_record] * 2:
                declare()
            steps: list[Callable[[], None]] = [lambda: self.statements(2)] * 3
            steps += [self.call, self.exchange, lambda: self.together(self.exchange)]
            if bug:
                steps.append(lambda: self.together(lambda: self.plant(bug)))
            self.random.shuffle(steps)
            for step in steps:
                step()
            for place in [place for place in self.places if place.writable]:
                self.hash(place)
            self.emit("out[gid] = h;")


def generate(seed: int, bug: str | None = None) -> str:
    """The kernel `k<seed>` and its helpers. The line of a planted bug ends with its kind."""
    generator = Generator(seed)
    with generator.block("typedef struct", tail=f" {generator.record};"):
        for member in generator.members:
            generator.emit(generator.declaration(member) + ";")
    for _ in range(2):
        generator.helper()
    generator.kernel(bug)
    return PRELUDE + "\n".join(generator.lines) + "\n"


if __name__ == "__main__":
    print(generate(int(sys.argv[1]), *sys.argv[2:]))
