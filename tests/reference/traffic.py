"""Random accesses by a few work-items to a few bytes, between barriers, releases and acquires."""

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
    memories = ast.MEMORIES if style == "images" else BOTH
    ways = {memory: b.two_ways("shared", WORDS, memory) for memory in memories}
    flags = b.array("flags", [0] * MOST_STEPS)
    sizes, loaded, total = b.one_of([4], [4], [1], [1, 2, 4]), b.variable(), b.variable()
    among = b.one_of(ast.SUB_GROUP_SIZE, kernel.group_size, kernel.group_size, kernel.items)
    cast = rng.sample(range(among), rng.randint(2, 4))

    def access(items):
        memory = rng.choice(memories)
        kind = b.one_of("load", "load", "store", "store", "load" if memory == "image" else "atomic")
        size = 4 if kind == "atomic" or memory == "image" else rng.choice(sizes)
        element = rng.choice(ways[memory])(rng.randrange(4 * WORDS // size), size)
        order = None if style == "mem_fence" else "relaxed"
        body = {
            "load": [ast.Load(loaded, element), ast.Assign(total, total + loaded)],
            "store": [ast.Store(element, b.one_of(0, 0x01010101) % 256**size)],
            "atomic": [
                ast.Atomic("add", element, order, rng.choice(SCOPES) if order else "device")
            ],
        }[kind]
        return only(items, body)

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
            body += hand_over(b, Element(flags, step), givers, taker)
        elif style == "mem_fence" and b.chance(0.7):
            body += legacy_hand_over(Element(flags, step), givers, taker)
        else:
            body.append(
                ast.Barrier(BOTH) if style == "mem_fence" else b.barrier(rng.choice(memories))
            )
    return [*body, ast.Store(b.output(), total)]


def only(items, body):
    return ast.If(reduce(or_, (ID.equals(item) for item in items)), body)


def hand_over(b, flag, givers, taker):
    """The taker waits for a flag. Each side orders by its atomic or by a fence, or fails to."""

    def side(operation, order):
        order, scope = b.one_of(*[order] * 7, "relaxed"), b.one_of("device", "device", *SCOPES)
        fenced = b.one_of((), (), ("local",), ("global",), BOTH, BOTH)
        atomic = ast.Atomic(operation, flag, "relaxed" if fenced else order, scope, len(givers))
        fence_scope = b.one_of(scope, scope, *SCOPES)
        return [atomic, ast.Fence(fenced, order, fence_scope)] if fenced else [atomic]

    giving = side("store" if len(givers) == 1 else "add", "release")
    return [only(givers, giving[::-1]), only([taker], side("wait", "acquire"))]


def legacy_hand_over(flag, givers, taker):
    giving = [ast.Fence(BOTH), ast.Atomic("add", flag)]
    taking = [ast.Atomic("wait", flag, until=len(givers)), ast.Fence(BOTH)]
    return [only(givers, giving), only([taker], taking)]
