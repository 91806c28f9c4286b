"""Makes a random kernel from a seed."""

import random
from contextlib import suppress

from ..language import Select, Variable
from . import language as ast
from .idioms import IDIOMS, group_reduction
from .interpreter import NON_UNIFORM, UNIFORM, Unsuitable
from .language import FIRST, LANE, ME, VARIABLES, WIDTH, Read
from .verdict import ORDERED, Verdict

# Pairs of a sub-group size and a group size, many with a partial last sub-group.
SHAPES = [(4, 4), (4, 7), (4, 12), (8, 8), (8, 13), (8, 16), (16, 22), (32, 32), (32, 40)]
MOST_DEPTH = 4
# The kinds of statement that a kernel must have, each inside the one before. Without this, few
# would be deep, since most deep ones are rejected.
OUTLINES = [
    "idiom",
    "group_reduction",
    "branch branch",
    "branch idiom",
    "branch call collective",
    "jump",
    "call jump",
    "call loop jump",
    "loop call",
    "loop jump",
    "loop branch jump",
    "loop branch collective",
    "loop loop",
    "loop loop jump",
]


def generate(seed, shapes=SHAPES):
    """Returns the kernel's verdict. Every third kernel has a race that is not surely ordered."""
    rng, outline = random.Random(seed), OUTLINES[seed % len(OUTLINES)].split()
    sub_group_size, group_size = rng.choice(shapes)
    while True:
        kernel = ast.Kernel(f"seed_{seed}", group_size=group_size, sub_group_size=sub_group_size)
        kernel.groups, kernel.is_volatile = rng.choice([1, 1, 2]), rng.random() < 0.5
        Builder(kernel, rng, has_barriers=seed % 5 == 0).fill(outline)
        with suppress(Unsuitable):
            verdict = Verdict(kernel)
            if (seed % 3 == 0) == any(race.order != ORDERED for race in verdict.races):
                return verdict


class Builder:
    def __init__(self, kernel, rng, has_barriers):
        self.kernel, self.rng, self.has_barriers = kernel, rng, has_barriers
        self.function, self.counters, self.depth, self.in_loop = kernel, [], 0, False
        self.wanted = []

    def chance(self, probability):
        return self.rng.random() < probability

    def one_of(self, *choices):
        return self.rng.choice(choices)

    def fill(self, outline):
        body = self.kernel.body
        body += [ast.Store(Read("tile", ME), Read("data", ME) * 3 + 1), ast.Barrier("work_group")]
        for wanted in self.one_of([outline], [[], outline], [outline, []]):
            self.wanted = list(wanted)
            body += self.statements() + self.perhaps_barrier()
        a, b, c = VARIABLES
        body.append(ast.Store(ast.RESULT, a + b * 5 + c * 25 + Read("tile", ME) * 125))

    def perhaps_barrier(self):
        is_uniform = self.depth == 0 and self.function is self.kernel
        return [ast.Barrier("sub_group")] if self.has_barriers and is_uniform else []

    def array(self):
        return self.one_of(*ast.ARRAYS)

    def variable(self):
        return self.one_of(*VARIABLES)

    def small(self):
        """A number that varies with the enclosing loops' iterations, if there are any."""
        return self.one_of(self.rng.randrange(4), *self.counters)

    def element(self, own):
        """More often than not, different lanes get different elements."""
        rotated = FIRST + (LANE + self.small() + 1) % WIDTH
        wide = [(ME + 1) % self.kernel.group_size] * self.chance(0.1)
        other = self.one_of(rotated, rotated, FIRST + (WIDTH - 1 - LANE), FIRST, *wide)
        return Read(self.array(), ME if self.chance(own) else other)

    def value(self):
        first = self.one_of(self.element(0.2), self.element(0.2), self.variable())
        return first * self.one_of(1, 3, 7) + self.one_of(self.variable(), LANE, self.small())

    def condition(self):
        if self.chance(0.15):
            return Select(self.condition(), self.condition(), self.one_of(0, 1))
        mixed = (
            self.one_of(LANE, LANE, LANE // 2, self.variable(), self.element(0.5)) + self.small()
        )
        return self.one_of(mixed % 2, (mixed % 3).equals(0), mixed % 4 < 3, LANE < self.small() + 1)

    def block(self):
        self.depth += 1
        parts = [self.statements() for _ in range(self.one_of(1, 2, 2, 3))]
        self.depth -= 1
        self.rng.shuffle(parts)
        return [statement for part in parts for statement in part]

    def statements(self):
        if self.wanted:
            return getattr(self, self.wanted.pop(0))()
        if self.depth < MOST_DEPTH and self.chance(0.6 / (self.depth + 1)):
            return self.one_of(self.branch, self.loop, self.call, self.idiom, self.jump)()
        return self.one_of(*[self.store, self.load] * 3, self.collective)()

    def group_reduction(self):
        return group_reduction(self, self.array())

    def idiom(self):
        return self.one_of(*IDIOMS)(self, self.array())

    def store(self):
        return [ast.Store(self.element(0.6), self.value(), self.one_of("", "+", "^"))]

    def load(self):
        variable = self.variable()
        return [ast.Assign(variable, variable * 3 + self.element(0.1))]

    def collective(self):
        name = self.one_of(*NON_UNIFORM, *UNIFORM * (self.depth < 2))
        value = self.variable() + LANE
        arguments = {
            "ballot": (value % 2,),
            "broadcast": (value, WIDTH - 1),
            "shuffle": (value, self.one_of(LANE % 2, (LANE + 2) % WIDTH)),
        }
        return [ast.Collective(self.variable(), name, arguments.get(name, (value,)))]

    def branch(self):
        return [ast.If(self.condition(), self.block(), self.block() if self.chance(0.4) else [])]

    def jump(self):
        jump = ast.Jump(self.one_of("return", *["break", "continue"] * 2 * self.in_loop))
        arms = [[*(self.block() if self.chance(0.4) else []), jump], []]
        if self.chance(0.2):
            arms = [self.block(), arms[0]]
        return [ast.If(self.condition(), *arms)]

    def loop(self):
        counter = Variable(f"i{len(self.function.counters)}")
        self.function.counters.append(counter)
        outer = self.counters, self.in_loop
        self.counters, self.in_loop = [*self.counters, counter], True
        body = self.block()
        self.counters, self.in_loop = outer
        count = self.one_of(2, 3, LANE % 3 + 1, LANE % 4, (ME + 1) // 2 % 3)
        if self.chance(0.5):
            start, step = ast.Assign(counter, 0), ast.Assign(counter, counter + 1)
            return [ast.Loop("for", counter < count, body, start, step)]
        # The counter is never reset, so nothing need stand between two loops' headers.
        goes_on = (ast.Increment(counter) + count) % 3
        if self.chance(0.3):
            return [ast.Loop("while", 1, [ast.If(goes_on.equals(0), [ast.Jump("break")]), *body])]
        return [ast.Loop(self.one_of("while", "do"), goes_on, body)]

    def call(self):
        helpers = self.kernel.helpers
        if not helpers or self.wanted or self.chance(0.5):
            outer = self.function, self.counters, self.in_loop
            helper = ast.Function(f"{self.kernel.name}_{self.rng.randrange(10**6)}")
            self.function, self.counters, self.in_loop = helper, [], False
            helper.body = [*self.block(), ast.Assign(VARIABLES[0], self.value())]
            self.function, self.counters, self.in_loop = outer
            helpers.append(helper)
        return [ast.Call(self.variable(), helpers[-1], self.variable())]
