"""Random accesses by a few work-items to a few bytes, between barriers, releases and acquires.

What is ordered must not depend on who runs first. So atomics on a flag run in a fixed order, and a
kernel with fences has no other atomics, through which the fences might synchronise by chance.
"""

from dataclasses import replace
from functools import reduce
from operator import or_

from . import language as ast
from .language import ID, LOCAL_ID, SCOPES, Element

WORDS = 4
MOST_STEPS = 24
BOTH = ("local", "global")


def traffic(b):
    rng, kernel = b.rng, b.kernel
    style = b.one_of("barriers", "barriers", "images", "releases", "releases", "mem_fence")
    has_fences = style == "mem_fence" or b.chance(0.6 if style == "releases" else 0.3)
    memories = ast.MEMORIES if style == "images" else BOTH
    ways = {memory: b.two_ways("shared", WORDS, memory) for memory in memories}
    flags = b.array("flags", [0] * MOST_STEPS)
    sizes, loaded, total = b.one_of([4], [4], [1], [1, 2, 4]), b.variable(), b.variable()
    among = b.one_of(ast.SUB_GROUP_SIZE, kernel.group_size, kernel.group_size, kernel.items)
    cast = rng.sample(range(among), rng.randint(2, 4))

    def access(items):
        memory = rng.choice(memories)
        is_atomic = not has_fences and memory != "image" and b.chance(0.3)
        size = 4 if is_atomic or memory == "image" else rng.choice(sizes)
        element = rng.choice(ways[memory])(rng.randrange(4 * WORDS // size), size)
        if is_atomic:
            order, scope = b.one_of((None, "device"), *(("relaxed", it) for it in SCOPES))
            return only(items, [ast.Atomic("add", element, order, scope)])
        if b.chance(0.5):
            return only(items, [ast.Load(loaded, element), ast.Assign(total, total + loaded)])
        return only(items, [ast.Store(element, b.one_of(0, 0x01010101) % 256**size)])

    def barrier():
        made = ast.Barrier(BOTH) if style == "mem_fence" else b.barrier(rng.choice(memories))
        return replace(made, scope=None) if made.is_fence and not has_fences else made

    body = [ast.If(LOCAL_ID < WORDS, [ast.Store(ways["local"][0](LOCAL_ID, 4), 0)])]
    body.append(ast.Barrier(BOTH))
    # The engine keeps only two of a crowd's accesses, which must stand for all of them.
    crowd = min(8, kernel.items)
    body += [access(rng.sample(range(kernel.items), crowd)) for _ in range(b.one_of(0, 0, 1, 2))]
    for step in range(rng.randint(4, MOST_STEPS)):
        taker, *givers = rng.sample(cast, min(len(cast), b.one_of(2, 2, 3)))
        if b.chance(0.55):
            body.append(access(rng.sample(cast, b.one_of(1, 1, 1, 2))))
        elif style == "releases" and b.chance(0.7):
            body += hand_over(b, Element(flags, step), givers, taker, has_fences)
        elif style == "mem_fence" and b.chance(0.7):
            body += legacy_hand_over(Element(flags, step), givers, taker)
        else:
            body.append(barrier())
    return [*body, ast.Store(b.output(), total)]


def only(items, body):
    return ast.If(reduce(or_, (ID.equals(item) for item in items)), body)


def hand_over(b, flag, givers, taker, has_fences):
    """Givers count up a flag for the taker. Each orders by its atomic or a fence, or fails to."""

    def side(operation, order):
        order, scope = b.one_of(*[order] * 7, "relaxed"), b.one_of("device", "device", *SCOPES)
        fenced = b.one_of((), ("local",), ("global",), BOTH, BOTH) if has_fences else ()
        atomic = ast.Atomic(operation, flag, "relaxed" if fenced else order, scope, len(givers))
        fences = [ast.Fence(fenced, order, b.one_of(scope, scope, *SCOPES))] if fenced else []
        return atomic, fences

    body = []
    for turn, giver in enumerate(givers):
        atomic, fences = side("add" if turn else b.one_of("store", "add"), "release")
        waits = [ast.Atomic("wait", flag, "relaxed", atomic.scope, turn)] if turn else []
        body.append(only([giver], [*waits, *fences, atomic]))
    atomic, fences = side("wait", "acquire")
    return [*body, only([taker], [atomic, *fences])]


def legacy_hand_over(flag, givers, taker):
    def wait(count):
        # An OpenCL 1.x atomic always writes, so spinning on one would publish to the givers.
        return [ast.Atomic("wait", flag, order, until=count) for order in ("relaxed", None)]

    body = [
        only([giver], [*(wait(turn) if turn else []), ast.Fence(BOTH), ast.Atomic("add", flag)])
        for turn, giver in enumerate(givers)
    ]
    return [*body, only([taker], [*wait(len(givers)), ast.Fence(BOTH)])]
