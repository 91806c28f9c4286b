"""Warp-synchronous idioms, from programs for real GPUs. Each takes a builder and an array."""

from ..language import Select, Variable
from .language import FIRST, LANE, ME, WIDTH, Assign, Barrier, If, Loop, Read, Store

GAP = Variable("gap")


def gaps(start, condition, step, body):
    return Loop("for", condition, body, Assign(GAP, start), Assign(GAP, step))


def reduction(b, array):
    def add(gap):
        update = Store(Read(array, ME), Read(array, ME + gap), "+")
        # Some reductions let the lanes whose sums are not needed run too.
        return [If(LANE + gap < WIDTH, [update] if all_run else [If(LANE < gap, [update])]), *sync]

    half, all_run, sync = b.kernel.sub_group_size // 2, b.chance(0.5), b.perhaps_barrier()
    if b.chance(0.5):
        return [gaps(half, GAP, GAP // 2, add(GAP))]
    return [part for level in range(half.bit_length()) for part in add(half >> level)]


def group_reduction(b, array):
    """It has barriers only for as long as more than one sub-group is at work."""
    size, width = b.kernel.group_size, b.kernel.sub_group_size

    def add():
        update = Store(Read(array, ME), Read(array, ME + GAP), "+")
        return If(Select(ME < GAP, ME + GAP < size, 0), [update])

    wide = gaps(64, GAP >= 2 * width, GAP // 2, [add(), Barrier("work_group")])
    narrow = gaps(width, GAP, GAP // 2, [add()])
    return [Barrier("work_group"), wide, If(ME < width, [narrow]), Barrier("work_group")]


def scan(b, array):
    earlier = Read(array, ME - GAP)
    if b.chance(0.5):
        body = [If(LANE >= GAP, [Store(Read(array, ME), earlier, "+")])]
    else:
        kept = b.variable()
        fetch = Assign(kept, Select(LANE >= GAP, earlier, 0))
        body = [fetch, *b.perhaps_barrier(), Store(Read(array, ME), kept, "+")]
    return [gaps(1, GAP < WIDTH, GAP * 2, [*body, *b.perhaps_barrier()])]


def bitonic_merge(b, array):
    own, other, kept = Read(array, ME), Read(array, FIRST + (LANE ^ GAP)), b.variable()
    if b.chance(0.5):
        swap = [Assign(kept, own), Store(own, other), Store(other, kept)]
        body = If(LANE < (LANE ^ GAP), [If(other < own, swap)])
    else:
        body = Store(own, Select((other < own).equals(LANE < (LANE ^ GAP)), other, own))
    step = [If((LANE ^ GAP) < WIDTH, [body]), *b.perhaps_barrier()]
    return [gaps(b.kernel.sub_group_size // 2, GAP, GAP // 2, step)]


def broadcast(b, array):
    slot, sender = Read(array, FIRST), (WIDTH + b.rng.randrange(4)) % WIDTH
    send = If(LANE.equals(sender), [Store(slot, b.value())])
    return [send, *b.perhaps_barrier(), Assign(b.variable(), slot), *b.perhaps_barrier()]


def rotation(b, array):
    return [Store(Read(array, ME), Read(array, FIRST + (LANE + 1) % WIDTH) + b.variable())]


def turns(b, array):
    """The lanes update one element, each in its own iteration."""
    update = Store(Read(array, FIRST), Read(array, FIRST) * 3 + b.variable())
    return [gaps(0, GAP < 4, GAP + 1, [If(LANE.equals(GAP), [update]), *b.perhaps_barrier()])]


IDIOMS = [reduction, reduction, scan, scan, bitonic_merge, broadcast, rotation, turns]
