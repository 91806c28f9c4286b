"""Short pieces of a kernel that every work-item runs, each on objects of its own.

A scenario may or may not have a bug; only the model knows. No path through a kernel may depend on
a racy or undefined value, since the model explores just one order of the work-items.
"""

from . import language as ast
from .builder import MANY, NEVER
from .language import GROUP_ID, ID, LOCAL_ID, Assign, Element, For, If, Load, Store


def exchange(b):
    """Work-items pass values through memory at affine indices, for the proof of race freedom."""
    size, memory = b.kernel.group_size, b.one_of("local", "global", "global", "image")
    width, stride = 4 if memory == "image" else b.one_of(1, 2, 4, 4), b.one_of(1, 1, 2)
    count = (size if memory == "local" else b.kernel.items) * stride + 2
    is_defined = memory == "image" or b.chance(0.5)
    write, read = b.two_ways(b.suppressible("stage"), count, memory, is_defined)
    own = LOCAL_ID if memory == "local" else ID
    mirrored = size - 1 - LOCAL_ID if memory == "local" else GROUP_ID * size + (size - 1) - LOCAL_ID
    other, value = b.one_of(own, own ^ 1, own + 1, own + 1, mirrored, mirrored), b.variable()
    store = Store(write(own * stride, width), ID + 1)
    first = [If(b.some_items(), [store])] if b.chance(0.2) else [store]
    second = [Load(value, read(other * stride, width)), *b.use(value)]
    if b.chance(0.3):
        first, second = second, first
    body = first + [b.barrier(memory)] * b.chance(0.75) + second
    if b.chance(0.2) and b.kernel.items < MANY:
        return [For(b.variable(), 2, body + [b.barrier(memory)] * b.chance(0.8))]
    return body


def early_read(b):
    """Reads of undefined local memory race with later writes. The last element may get none."""
    size, value = b.kernel.group_size, b.variable()
    tile = b.array(b.suppressible("tile"), [0] * (size + 1), "local")
    return [
        Load(value, Element(tile, b.one_of(LOCAL_ID ^ 1, LOCAL_ID + 1))),
        Store(b.output(), value + 1),
        ast.Barrier(("global",)),
        Store(Element(tile, LOCAL_ID), ID),
    ]


def collision(b):
    """Neighbours store to one element, or two chosen work-items do."""
    memory, width = b.one_of("local", "global"), b.one_of(1, 2, 4)
    first, second = b.two_ways(b.suppressible("slots"), b.kernel.items, memory)
    if b.chance(0.5):
        return [Store(first(ID // 2, width), b.one_of(ID, ID, ID // 2, 7))]
    group = b.one_of(0, b.kernel.groups - 1) * b.kernel.group_size
    one, other = (group + it for it in b.rng.sample(range(b.kernel.group_size), 2))
    return [
        If(ID.equals(one), [Store(first(0, width), 1)]),
        If(ID.equals(other), [Store(second(0, width), b.one_of(1, 2, 2))]),
    ]


def update(b):
    """An update in place, which shows a store that is run twice or not undone."""
    width, value = b.one_of(1, 2, 4), b.variable()
    read, write = b.two_ways("data", b.kernel.items)
    return [Load(value, read(ID, width)), Store(write(ID, width), value * 3 + ID + 1)]


def read_past_end(b, value):
    """Loads `id + 1`, except in the work-items that read outside, once or many times."""
    items = b.kernel.items
    inside = b.one_of(items - 1, items - 2, items // 2, 1)
    table = b.array(b.suppressible("table"), range(1, inside + 1))
    if items >= MANY or b.chance(0.5):
        return [Load(value, Element(table, ID))]
    step, looping = b.variable(), b.one_of(0, items - 1)
    count = ast.Select(ID.equals(looping), MANY + items, 1)
    return [For(step, count, [Load(value, Element(table, ID + step))])]


def bad_read(b):
    """A read outside its object, and something that does or does not follow from its zero."""
    value, items = b.variable(), b.kernel.items
    body = read_past_end(b, value)
    if b.chance(0.2):
        body.append(Assign(value, b.one_of(ID, ID // 2)))
    # Thousands of stores to one element would make too many pairs for the model.
    spread = ID // 2 * 2 if items >= MANY else 0
    match b.one_of("nothing", "result", "racing result", "index", "bad index", "divisor", "branch"):
        case "result":
            body.append(Store(b.output(), value + 1))
        case "racing result":
            body.append(Store(Element(b.output().view, ID // 2), value * 2 + ID))
        case "index":
            body.append(Store(Element(b.array("slots", [0] * 2 * items), value + spread), ID))
        case "bad index":
            body.append(Store(Element(b.output().view, (value - 1) % NEVER), ID))
        case "divisor":
            body.append(Store(b.output(), 1000 // value))
        case "branch":
            body.append(If(value.equals(0), [Store(Element(b.output().view, spread), ID)]))
    return body


def long_bad_read(b):
    """One work-item reads far outside its object, and then others may race."""
    step, looping = b.variable(), b.one_of(0, b.kernel.items - b.kernel.group_size)
    element = Element(b.array(b.suppressible("table"), [1] * 4), step)
    return [If(ID.equals(looping), [For(step, MANY, [Load(b.variable(), element)])]), *collision(b)]


def bad_write(b):
    memory, width = b.one_of("local", "global"), b.one_of(1, 2, 4)
    count = b.one_of(b.kernel.items * width // 4 - 1, 1) or 1
    view = b.array(b.suppressible("short"), [0] * count, memory)
    return [Store(Element(view, ID, width), ID)]


def division(b):
    items, divisor = b.kernel.items, b.variable()
    zeros = b.one_of([], [0], [items - 1], range(items))
    table = b.array("divisors", [0 if item in zeros else 3 for item in range(items)])
    return [Load(divisor, Element(table, ID)), Store(b.output(), 1000 // divisor)]


def counter(b):
    """A plain read beside atomics, which is a warning, of a counter that may never be set."""
    memory, value = b.one_of("local", "local", "global"), b.variable()
    counts = b.array("count", [0] * (b.kernel.items // 4 + 1), memory, b.one_of(None, 0))
    element = Element(counts, ID // 4)
    reset = [If((ID % 4).equals(0), [Store(element, 0)]), ast.Barrier((memory,))]
    steps = [[Load(value, element), *b.use(value)], [ast.Atomic("add", element)]]
    first, second = b.rng.sample(steps, 2)
    return reset * b.chance(0.3) + first + second


def total(b):
    """One work-item reads a total, which some group adds to and then resets."""
    element, size = Element(b.array("total", [0]), 0), b.kernel.group_size
    reader, first = b.rng.randrange(b.kernel.items), b.rng.randrange(b.kernel.groups) * size
    add = ast.Atomic("add", element, "relaxed", b.one_of("work_group", "device"))
    return [
        If(ID.equals(reader), [Load(b.variable(), element)]),
        If(ID.equals(first), [add]),
        ast.Barrier(("global",)),
        *[If(ID.equals(first + 1), [Store(element, 0)])] * b.chance(0.8),
    ]


def copies(b):
    """Each work-item moves defined and undefined bytes of its own, through aliased arguments."""
    items, value = b.kernel.items, b.variable()
    fresh, _ = b.two_ways("fresh", items, is_defined=False, aliased=0)
    ways = b.two_ways("kept", items, is_defined=b.chance(0.6), aliased=0.8)

    def part(way):
        width = b.one_of(4, 4, 4, 2, 1)
        return way(ID * (4 // width) + b.rng.randrange(4 // width), width)

    body = []
    for step in b.one_of(["copy"], ["set"], ["copy", "set"], ["set", "copy"]):
        if step == "set":
            body.append(Store(part(b.one_of(*ways)), 9))
            continue
        body.append(Load(value, fresh(ID, 4)))
        if b.chance(0.2):
            staged = Element(b.array("staged", [0] * b.kernel.group_size, "local"), LOCAL_ID)
            body += [Store(staged, value), Load(value, staged)]
        body.append(Store(ways[0](ID, 4), value))
    return [*body, Load(value, part(ways[1])), *b.use(value)]


def unset_variable(b):
    value, condition = b.variable(first=None), b.some_items()
    used = b.one_of(value, value, ast.Select(condition, value, 0))
    return [If(condition, [Assign(value, ID)]), *b.use(used)]


def drain(b):
    """Overflows everywhere, then takes and clears values of which the last few were never set.

    A pack has cleared those by the time that it meets them, so its undo must make them undefined.
    """
    items, weight, taken = b.kernel.items, b.variable(), b.variable()
    primed = items - b.one_of(0, 1, 4, 4, 4, 8)
    factors = b.array("factors", [1 << 20 if b.chance(0.9) else 3] * items)
    is_primed_by_host = b.chance(0.5)
    carry = Element(b.array("carry", [2] * items, defined=primed if is_primed_by_host else 0), ID)
    result = b.one_of(taken, taken, taken, ast.Select(ID < primed, taken, 0))
    return [
        Load(weight, Element(factors, ID)),
        Assign(weight, ast.SignedProduct(weight, 5001)),
        *[If(ID < primed, [Store(carry, 2)])] * (not is_primed_by_host),
        Load(taken, carry),
        Store(carry, 0),
        Store(b.output(), result + weight),
    ]


def divergence(b):
    """A barrier that some work-items skip. No other barrier may follow it in the kernel."""
    value = b.variable()
    body = read_past_end(b, value) if b.chance(0.6) else [Assign(value, 1)]
    condition = b.one_of(value >= 1, b.some_items())
    return [*body, If(condition, [ast.Barrier(("local",))])]
