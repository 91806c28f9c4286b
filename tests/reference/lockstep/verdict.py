"""Says which races lock step orders, which it leaves unordered, and which results it decides."""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

from .interpreter import Launch
from .printer import line_numbers

ORDERED, UNORDERED, EITHER = "ordered", "unordered", "either"


class Race(NamedTuple):
    address: tuple
    lines: tuple
    order: str
    # Two stores of one value are no race, so a race of stores is certain only if the values differ.
    is_certain: bool


class Verdict:
    def __init__(self, kernel):
        self.kernel, self.lines = kernel, line_numbers(kernel)
        # Nothing that steers the kernel may come from the undecided addresses, so both runs make
        # the same accesses.
        unordered = (it for it in self.find_races(Launch(kernel, set())) if it.order != ORDERED)
        launch = Launch(kernel, {race.address for race in unordered})
        self.races = set(self.find_races(launch))
        self.results = {
            array: [launch.read((array, item)) for item in range(kernel.items)]
            for array in ("data", "out")
        }

    def find_races(self, launch):
        for address, accesses in launch.accesses.items():
            by_epoch = defaultdict(list)
            for access in accesses:
                by_epoch[access.epochs[0]].append(access)
            stored = [access.value for access in accesses if access.writes]
            are_distinct = None not in stored and len(set(stored)) == len(stored)
            for first, second in (pair for it in by_epoch.values() for pair in combinations(it, 2)):
                if (first.writes or second.writes) and (how := order(first, second)):
                    lines = tuple(sorted({self.lines[it.statement] for it in (first, second)}))
                    yield Race(address, lines, how, first.writes != second.writes or are_distinct)


def order(first, second):
    """How lock step orders two conflicting accesses of one interval. None if they don't race."""
    sub_group = first.sub_group
    if sub_group is not second.sub_group:
        return UNORDERED
    if first.lane == second.lane or first.epochs != second.epochs:
        return None
    if first.step == second.step:
        return UNORDERED
    forks = [it for it in sub_group.forks if first.step in it.arm and second.step in it.alternative]
    between = sub_group.masks[first.step : second.step + 1]
    if not forks or any({first.lane, second.lane} <= mask for mask in between):
        return ORDERED
    return EITHER if any(fork.leaves_loop for fork in forks) else UNORDERED
