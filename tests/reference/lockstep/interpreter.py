"""Runs a kernel's sub-groups in lock step, one statement at a time, under masks.

A value is a number, or None if lock step does not decide it.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ..language import Binary, Select, Variable
from ..work_item import OPERATORS
from . import language as ast

MOST_STEPS = 400


class Unsuitable(Exception):
    """The kernel is too long, misuses a barrier, or is steered by a value that is not decided."""


class Access(NamedTuple):
    sub_group: "SubGroup"
    lane: int
    step: int
    # How many barriers of the group, and how many of any kind, came before it.
    epochs: tuple
    statement: object
    writes: bool
    value: int | None


class Fork(NamedTuple):
    """The steps of one arm of a branch, and steps that a GPU may run before or after those."""

    arm: range
    alternative: range
    # The arm leaves a loop. A compiler may move it behind the loop, which lock step then orders.
    leaves_loop: bool


@dataclass(eq=False)
class Scope:
    """A function's call, a loop or one iteration, which lanes may leave by a jump."""

    keyword: str
    left: set = field(default_factory=set)
    # The forks whose alternatives end with this scope, each with its start in place of a range.
    arms: list = field(default_factory=list)


class Launch:
    """`undecided` holds the addresses whose contents are not to be relied on."""

    def __init__(self, kernel, undecided):
        self.kernel, self.undecided = kernel, undecided
        # An address is an array's name and the global id of the work-item at that element.
        self.memory = {("data", item): it for item, it in enumerate(kernel.initial_data)}
        self.memory |= {("out", item): 0 for item in range(kernel.items)}
        self.accesses = defaultdict(list)
        for group in range(kernel.groups):
            firsts = range(0, kernel.group_size, kernel.sub_group_size)
            runs = [SubGroup(self, group, first).start() for first in firsts]
            while any(barriers := [next(run, None) for run in runs]):
                require(len(set(barriers)) == 1)

    def read(self, address):
        return None if address in self.undecided else self.memory[address]


def require(condition):
    if not condition:
        raise Unsuitable


class SubGroup:
    def __init__(self, launch, group, first):
        self.launch, self.group, self.first = launch, group, first
        kernel = launch.kernel
        self.lanes = frozenset(range(min(kernel.sub_group_size, kernel.group_size - first)))
        self.base, self.epochs = group * kernel.group_size, (0, 0)
        # The active lanes of each step so far.
        self.masks, self.forks = [], []
        self.scopes, self.variables, self.statement = [], {}, None
        # How many of the enclosing arms end by leaving a loop.
        self.leaving = 0

    def start(self):
        ids = {lane: self.base + self.first + lane for lane in self.lanes}
        yield from self.call(self.launch.kernel, ids)

    def step(self, mask):
        self.masks.append(frozenset(mask))
        require(len(self.masks) < MOST_STEPS)

    def call(self, function, arguments):
        def frame(lane, a):
            me = self.first + lane
            ids = {"me": me, "lane": lane, "first": self.first}
            values = {"width": len(self.lanes), "a": a, "b": apply("+", a, lane), "c": me * me}
            return ids | values | {counter.name: 0 for counter in function.counters}

        outer = self.variables, self.scopes
        self.variables = {lane: frame(lane, a) for lane, a in arguments.items()}
        self.scopes = [Scope("return")]
        yield from self.block(function.body, set(arguments))
        self.close_scope()
        results = {lane: frame["a"] for lane, frame in self.variables.items()}
        self.variables, self.scopes = outer
        return results

    def close_scope(self):
        """Returns the lanes that jumped to the end of the innermost scope."""
        scope, now = self.scopes.pop(), len(self.masks)
        self.forks += [Fork(arm, range(start, now), leaves) for arm, start, leaves in scope.arms]
        return scope.left

    def block(self, body, mask):
        """Yields each barrier of the group. Returns the lanes that reach the block's end."""
        for statement in body:
            if mask:
                self.statement = statement
                self.step(mask)
                mask = yield from self.execute(statement, mask)
        return mask

    def execute(self, statement, mask):
        match statement:
            case ast.Assign(variable, value):
                self.assign(variable, self.values(value, mask))
            case ast.Store(target, value, operator):
                values = self.values(Binary(operator, target, value) if operator else value, mask)
                addresses = {lane: self.address(target, lane) for lane in mask}
                self.step(mask)
                for lane, address in addresses.items():
                    self.record(address, lane, True, values[lane])
                    self.launch.memory[address] = values[lane]
            case ast.Collective(variable, name, arguments):
                require(name in NON_UNIFORM or mask == self.lanes)
                results = collective(name, *(self.values(it, mask) for it in arguments))
                # Lanes that leave a loop in different iterations may or may not meet on the way.
                self.assign(variable, dict.fromkeys(mask) if self.leaving else results)
            case ast.Call(variable, function, argument):
                self.assign(variable, (yield from self.call(function, self.values(argument, mask))))
            case ast.Barrier(members):
                require(mask == self.lanes and not self.leaving)
                self.epochs = (self.epochs[0] + (members == "work_group"), self.epochs[1] + 1)
                yield from [statement] if members == "work_group" else []
            case ast.If():
                return (yield from self.branch(statement, mask))
            case ast.Loop():
                return (yield from self.loop(statement, mask))
            case ast.Jump(keyword):
                self.target_of(keyword).left |= mask
                return set()
            case _:
                raise TypeError(statement)
        return mask

    def target_of(self, keyword):
        return next(scope for scope in reversed(self.scopes) if scope.keyword == keyword)

    def branch(self, statement, mask):
        taken, arms, rest = self.passing(statement.condition, mask), [], set()
        for body, lanes in (statement.then, taken), (statement.otherwise, mask - taken):
            jump = body[-1].keyword if body and isinstance(body[-1], ast.Jump) else None
            leaves_loop = jump in ("break", "return") and len(self.scopes) > 1
            start = len(self.masks)
            self.leaving += leaves_loop
            rest |= yield from self.block(body, lanes)
            self.leaving -= leaves_loop
            arms.append((range(start, len(self.masks)), jump, leaves_loop))
        (then, _, then_leaves), (otherwise, _, otherwise_leaves) = arms
        self.forks.append(Fork(then, otherwise, then_leaves or otherwise_leaves))
        for steps, jump, leaves_loop in arms:
            if jump:
                # All that the jump skips is an alternative to its arm.
                self.target_of(jump).arms.append((steps, len(self.masks), leaves_loop))
        return rest

    def loop(self, loop, mask):
        def test(mask):
            self.statement = loop
            self.step(mask)
            passed = self.passing(loop.condition, mask)
            self.scopes[-1].left |= mask - passed
            return passed

        self.scopes.append(Scope("break"))
        if loop.start:
            self.assign(loop.start.variable, self.values(loop.start.value, mask))
        mask = mask if loop.keyword == "do" else test(mask)
        while mask:
            self.scopes.append(Scope("continue"))
            mask = (yield from self.block(loop.body, mask)) | self.close_scope()
            if loop.step:
                self.assign(loop.step.variable, self.values(loop.step.value, mask))
            mask = test(mask)
        return self.close_scope()

    def assign(self, variable, values):
        for lane, value in values.items():
            self.variables[lane][variable.name] = value

    def values(self, node, mask):
        return {lane: self.evaluate(node, lane) for lane in sorted(mask)}

    def passing(self, condition, mask):
        return {lane for lane in mask if self.decided(condition, lane)}

    def decided(self, node, lane):
        value = self.evaluate(node, lane)
        require(value is not None)
        return value

    def address(self, element, lane):
        index = self.decided(element.index, lane)
        require(index < self.launch.kernel.group_size)
        return element.array, self.base + index

    def record(self, address, lane, writes, value):
        step = len(self.masks) - 1
        access = Access(self, lane, step, self.epochs, self.statement, writes, value)
        self.launch.accesses[address].append(access)

    def evaluate(self, node, lane):
        match node:
            case int():
                return node
            case Variable(name):
                return self.variables[lane][name]
            case ast.Increment(Variable(name)):
                self.variables[lane][name] += 1
                return self.variables[lane][name]
            case ast.Read():
                address = self.address(node, lane)
                self.record(address, lane, False, None)
                return self.launch.read(address)
            case Binary(operator, left, right):
                return apply(operator, self.evaluate(left, lane), self.evaluate(right, lane))
            case Select(condition, chosen, otherwise):
                return self.evaluate(chosen if self.decided(condition, lane) else otherwise, lane)
        raise TypeError(node)


def apply(operator, left, right):
    return None if None in (left, right) else OPERATORS[operator](left, right) % 2**32


UNIFORM = ("reduce_add", "scan_inclusive_add", "broadcast")
NON_UNIFORM = (
    "non_uniform_reduce_add",
    "non_uniform_scan_exclusive_add",
    "broadcast_first",
    "ballot",
    "shuffle",
)


def collective(name, values, sources=None):
    """`values` and `sources` map each active lane, in order, to its arguments."""
    require(not sources or set(sources.values()) <= set(values))
    if None in values.values():
        return dict.fromkeys(values)

    def result(lane):
        match name.removeprefix("non_uniform_"):
            case "reduce_add":
                return sum(values.values())
            case "scan_inclusive_add":
                return sum(value for other, value in values.items() if other <= lane)
            case "scan_exclusive_add":
                return sum(value for other, value in values.items() if other < lane)
            case "broadcast_first":
                return values[min(values)]
            case "ballot":
                return sum(1 << other for other, value in values.items() if value)
            case "broadcast" | "shuffle":
                return values[sources[lane]]
        raise ValueError(name)

    return {lane: result(lane) % 2**32 for lane in values}
