"""Finds every pair of accesses that race, by trying every pair on every byte."""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

from .clocks import LOOSE
from .trace import Access


class Race(NamedTuple):
    first: Access
    second: Access
    severity: str

    @property
    def storage(self):
        return self.first.storage

    @property
    def bytes(self):
        """The addresses that both accesses touch."""
        first, second = self.first.bytes, self.second.bytes
        return range(max(first.start, second.start), min(first.stop, second.stop))

    @property
    def is_between_stores(self):
        return all(access.writes and access.scope is None for access in self[:2])

    @property
    def stores_equal_values(self):
        def byte(access, address):
            return access.stored.number >> 8 * (address - access.bytes.start) & 0xFF

        return self.is_between_stores and all(
            byte(self.first, address) == byte(self.second, address) for address in self.bytes
        )


def find_races(kernel, trace):
    """Stores of equal values are among the races too. `verdict` says when those count."""
    by_byte = defaultdict(list)
    for access in trace.accesses:
        for address in access.bytes:
            by_byte[access.storage, address].append(access)
    pairs = {
        pair
        for accesses in set(map(tuple, by_byte.values()))
        if any(access.writes for access in accesses)
        for pair in combinations(accesses, 2)
        if pair[0].item != pair[1].item and (pair[0].writes or pair[1].writes)
    }
    races = (Race(*pair, severity(kernel, trace.clocks, *pair)) for pair in pairs)
    return [race for race in races if race.severity]


def severity(kernel, clocks, first, second):
    """Judges two work-items' accesses to one byte, one of them a write. None if they don't race."""

    def are_ordered(order):
        return clocks.is_before(order, first, second) or clocks.is_before(order, second, first)

    memory, scopes = first.storage.memory, (first.scope, second.scope)
    if are_ordered(memory) or all(scopes) and kernel.share(scopes, first.item, second.item):
        return None
    has_plain_read = any(not it.writes and it.scope is None for it in (first, second))
    return "warning" if are_ordered(LOOSE[memory]) or has_plain_read and any(scopes) else "error"
