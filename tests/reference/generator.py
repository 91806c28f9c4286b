"""Makes a random kernel from a seed."""

import random

from . import scenarios
from .builder import Builder
from .language import Kernel
from .traffic import traffic

SCENARIOS = [
    *[scenarios.exchange] * 4,
    *[scenarios.bad_read] * 3,
    *[scenarios.collision, scenarios.copies] * 2,
    scenarios.long_bad_read,
    scenarios.early_read,
    scenarios.update,
    scenarios.bad_write,
    scenarios.division,
    scenarios.counter,
    scenarios.unset_variable,
    scenarios.drain,
]
# Pairs of a number of groups and their size. A group of 6 ends in a partial sub-group and pack.
SMALL = [(1, 8), (2, 8), (3, 8), (3, 4), (2, 6), (2, 16)]
# Enough work-items for counted repeats, and for the proof that only large launches get.
LARGE = [(18, 64), (18, 64), (18, 64), (34, 64)]
LARGE_EVERY = 20


def generate(seed):
    rng, is_large = random.Random(seed), seed % LARGE_EVERY == 0
    kernel = Kernel(f"seed_{seed}", *rng.choice(LARGE if is_large else SMALL))
    builder = Builder(kernel, rng)
    if seed % (3 * LARGE_EVERY) == 0:
        # Most other scenarios would keep these from running in packs.
        chosen = [scenarios.drain, *[scenarios.update] * builder.chance(0.5)]
    elif is_large:
        chosen = rng.choices(SCENARIOS, k=2)
    elif seed % 2:
        chosen = [traffic, *rng.choices(SCENARIOS, k=rng.choice([0, 0, 1]))]
    else:
        chosen = rng.choices(SCENARIOS, k=rng.choice([1, 2, 2, 3]))
    rng.shuffle(chosen)
    if builder.chance(0.1):
        chosen.append(scenarios.total)
    if builder.chance(0.06):
        chosen += [scenarios.divergence, *[scenarios.collision] * builder.chance(0.5)]
    for scenario in chosen:
        kernel.body += scenario(builder)
    return kernel
