"""Happens-before, as vector clocks: barriers, fences, release and acquire.

A work-item's run is cut into epochs at each point where it synchronises. In each epoch it has one
vector clock for each of the orders below, which maps other work-items to the last of their epochs
that came before. Clocks are never changed in place.
"""

from collections import defaultdict
from typing import NamedTuple

from .language import MEMORIES, Fence

# Beside the memory model's order for each memory, there is a looser one that also trusts
# `mem_fence` with OpenCL 1.x atomics, and the order in which statements must execute.
LOOSE = {memory: f"{memory}, loosely" for memory in MEMORIES}
EXECUTION = "execution"
ORDERS = [*MEMORIES, *LOOSE.values(), EXECUTION]
ATOMIC_MEMORIES = ("local", "global")


class Release(NamedTuple):
    """What a work-item publishes to those that share all of `scopes` with it."""

    item: int
    scopes: tuple
    clocks: dict


def orders(memories, is_legacy=False):
    return [LOOSE[memory] for memory in memories] + ([] if is_legacy else list(memories))


def join(clocks):
    joined = {}
    for clock in {id(clock): clock for clock in clocks}.values():
        for item, epoch in clock.items():
            joined[item] = max(epoch, joined.get(item, epoch))
    return joined


class Clocks:
    def __init__(self, kernel):
        self.kernel = kernel
        start = dict.fromkeys(ORDERS, {})
        self.history = [[start] for _ in range(kernel.items)]
        self.release_sequences = defaultdict(list)
        # By work-item: its release fences, and the releases that its atomic reads have seen.
        self.fences, self.seen = defaultdict(list), defaultdict(list)

    def epoch(self, item):
        return len(self.history[item]) - 1

    def is_before(self, order, first, second):
        """Whether one access comes before another work-item's access, in this order."""
        return self.history[second.item][second.epoch][order].get(first.item, -1) >= first.epoch

    def barrier(self, barrier, items):
        """Orders each named memory among those of the work-items that share the memory scope."""
        fencing = items if barrier.is_fence else []
        for item in fencing:
            self.fence(item, Fence(barrier.memories, "acquire", barrier.scope))
        self.pool(barrier, items)
        for item in fencing:
            self.fence(item, Fence(barrier.memories, "release", barrier.scope))

    def pool(self, barrier, items):
        scopes = {EXECUTION: "device"}
        for memory in barrier.memories:
            scope = barrier.members if memory == "local" else barrier.scope or barrier.members
            scopes |= dict.fromkeys(orders([memory]), scope)
        learnt = {item: {} for item in items}
        for order, scope in scopes.items():
            instances = defaultdict(list)
            for item in items:
                instances[self.kernel.instance(scope, item)].append(item)
            for members in instances.values():
                pooled = join(self.history[item][-1][order] for item in members)
                pooled |= {item: self.epoch(item) for item in members}
                for item in members:
                    learnt[item][order] = pooled
        for item in items:
            self.advance(item, learnt[item])

    def fence(self, item, fence):
        fenced = orders(fence.memories, is_legacy=fence.order is None)
        if fence.order in ("acquire", None):
            self.acquire(item, self.seen[item], fenced, fence.scope)
        if fence.order in ("release", None):
            self.fences[item].append(self.release(item, fenced, fence.scope))

    def atomic_write(self, item, atomic, location):
        releases = [*self.fences[item], self.release(item, [EXECUTION], "device")]
        if atomic.order == "release":
            releases.append(self.release(item, orders(ATOMIC_MEMORIES), atomic.scope))
        if atomic.operation == "store":
            self.release_sequences[location].clear()
        self.release_sequences[location] += within(atomic.scope, releases)

    def atomic_read(self, item, atomic, location):
        releases = self.release_sequences[location]
        self.acquire(item, [it._replace(scopes=()) for it in releases], [EXECUTION], "device")
        self.seen[item] += within(atomic.scope, releases)
        if atomic.order == "acquire":
            self.acquire(item, releases, orders(ATOMIC_MEMORIES), atomic.scope)

    def release(self, item, released, scope):
        now, own = self.history[item][-1], {item: self.epoch(item)}
        self.advance(item, {})
        return Release(item, (scope,), {order: now[order] | own for order in released})

    def acquire(self, item, releases, acquired, scope):
        now = self.history[item][-1]
        visible = [
            release.clocks
            for release in within(scope, releases)
            if self.kernel.share(release.scopes, item, release.item)
        ]
        learnt = {
            order: join(clocks.get(order, {}) for clocks in [now, *visible]) for order in acquired
        }
        self.advance(item, learnt)

    def advance(self, item, learnt):
        self.history[item].append(self.history[item][-1] | learnt)


def within(scope, releases):
    return [release._replace(scopes=(*release.scopes, scope)) for release in releases]
