"""What one run of a kernel did. It records facts, and leaves every judgement to `verdict`."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from .clocks import Clocks
from .language import Storage

NOTHING = frozenset()


class Value(NamedTuple):
    number: int
    # The reads that it was computed from.
    reads: frozenset = NOTHING
    # Pairs of a read and a byte that nothing had written when the read took it.
    undefined: frozenset = NOTHING
    # Nothing says what the number is, as after a division by zero.
    is_arbitrary: bool = False
    # The Value of each byte, for as long as the whole has only been moved.
    parts: tuple | None = None


class Access(NamedTuple):
    item: int
    epoch: int
    line: int
    storage: Storage
    # Addresses of bytes. Each work-group has its own range of them for a local array.
    bytes: range
    writes: bool
    # The scope of an atomic.
    scope: str | None = None
    # The reads that its address, and the branches around it, were computed from.
    control: frozenset = NOTHING
    stored: Value | None = None
    after_divergence: bool = False

    @property
    def is_outside(self):
        return not self.bytes


class Fault(NamedTuple):
    """A bad access, division by zero, overflow or divergence, with the reads that led to it."""

    kind: str
    object: str | None
    line: int
    control: frozenset


class Use(NamedTuple):
    """A value that must be defined: a condition, an index, a divisor or a result."""

    line: int
    value: Value


@dataclass
class Trace:
    clocks: Clocks
    accesses: set = field(default_factory=set)
    faults: set = field(default_factory=set)
    uses: set = field(default_factory=set)
    # By storage and address, the Value of each byte that has been written.
    memory: dict = field(default_factory=lambda: defaultdict(dict))


def computed(number, *operands):
    """A value that depends on every bit of its operands."""
    reads, undefined, is_arbitrary = NOTHING, NOTHING, False
    for operand in operands:
        reads, undefined = reads | operand.reads, undefined | operand.undefined
        is_arbitrary |= operand.is_arbitrary
    return Value(number % 2**32, reads, undefined, is_arbitrary)
