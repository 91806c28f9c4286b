"""Executes the statements of one work-item, and records what they do in the trace."""

import operator

from . import language as ast
from .trace import NOTHING, Access, Fault, Use, Value, computed

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "^": operator.xor,
    "|": operator.or_,
    "<": operator.lt,
    ">=": operator.ge,
    "==": operator.eq,
}
ARBITRARY = Value(0, is_arbitrary=True)


class WorkItem:
    def __init__(self, kernel, line_numbers, trace, item):
        self.line_numbers, self.trace, self.item = line_numbers, trace, item
        self.group, local_id = divmod(item, kernel.group_size)
        self.line, self.has_diverged = 0, False
        # The reads behind the enclosing branches, and behind all branches around barriers.
        self.control = self.barrier_control = NOTHING
        first = {ast.ID: item, ast.LOCAL_ID: local_id, ast.GROUP_ID: self.group} | kernel.variables
        self.variables = {
            variable: self.unset(variable) if number is None else Value(number)
            for variable, number in first.items()
        }

    def unset(self, variable):
        read = Access(self.item, 0, 0, ast.Storage(variable.name, "private", 4), range(4), False)
        return Value(0, undefined=frozenset([(read, 0)]))

    def run(self, body):
        """Yields each barrier that it reaches, and each atomic while that has to wait."""
        for statement in body:
            self.line = self.line_numbers[statement]
            match statement:
                case ast.Assign(variable, value):
                    self.variables[variable] = self.evaluate(value)
                case ast.Load(variable, element):
                    self.variables[variable] = self.load(self.locate(element, writes=False))
                case ast.Store(element, value):
                    self.store(self.locate(element, writes=True), self.evaluate(value))
                case ast.Atomic():
                    yield from self.atomic(statement)
                case ast.Fence():
                    self.trace.clocks.fence(self.item, statement)
                case ast.Barrier():
                    yield statement
                case ast.If(condition, inner):
                    taken = self.use(self.evaluate(condition))
                    if any(isinstance(it, ast.Barrier) for it in inner):
                        self.barrier_control |= taken.reads
                    outer, self.control = self.control, self.control | taken.reads
                    yield from self.run(inner if taken.number else [])
                    self.control = outer
                case ast.For(variable, count, inner):
                    for iteration in range(self.evaluate(count).number):
                        self.variables[variable] = Value(iteration)
                        yield from self.run(inner)
                case _:
                    raise TypeError(statement)

    def evaluate(self, node):
        match node:
            case int():
                return Value(node)
            case ast.Variable():
                return self.variables[node]
            case ast.Binary(symbol, left, right):
                left, right = self.evaluate(left), self.evaluate(right)
                if symbol in "/%" and self.use(right).number == 0:
                    self.fault("division-by-zero", None, right.reads)
                    return ARBITRARY
                return computed(OPERATORS[symbol](left.number, right.number), left, right)
            case ast.SignedProduct(left, right):
                left, right = self.evaluate(left), self.evaluate(right)
                if left.number * right.number >= 2**31:
                    self.fault("numeric", None, NOTHING)
                return computed(left.number * right.number, left, right)
            case ast.Select(condition, chosen, otherwise):
                return self.evaluate(chosen if self.evaluate(condition).number else otherwise)
        raise TypeError(node)

    def use(self, value):
        if value.reads or value.undefined:
            self.trace.uses.add(Use(self.line, value))
        return value

    def fault(self, kind, name, reads):
        self.trace.faults.add(Fault(kind, name, self.line, self.control | reads))

    def locate(self, element, writes, scope=None):
        """The access to an element, which has no bytes if that is outside its object."""
        storage, index = element.view.storage, self.use(self.evaluate(element.index))
        start = element.view.start + index.number * element.size
        base = self.group * storage.size if storage.memory == "local" else 0
        span = range(base + start, base + start + element.size)
        if start + element.size > storage.size:
            self.fault("out-of-bounds", storage.name, index.reads)
            span = range(0)
        epoch, control = self.trace.clocks.epoch(self.item), self.control | index.reads
        access = Access(self.item, epoch, self.line, storage, span, writes, scope, control)
        return access._replace(after_divergence=True) if self.has_diverged else access

    def load(self, access):
        self.trace.accesses.add(access)
        parts = tuple(self.byte(access, address) for address in access.bytes)
        value = computed(int.from_bytes(bytes(part.number for part in parts), "little"), *parts)
        reads = value.reads | access.control | {access}
        return value._replace(reads=reads, parts=parts)

    def byte(self, access, address):
        written, initial = self.trace.memory[access.storage], access.storage.initial
        if address in written:
            return written[address]
        if address < len(initial):
            return Value(initial[address])
        return Value(0, undefined=frozenset([(access, address)]))

    def store(self, access, value):
        origins = {read.storage.memory for read, _ in value.undefined}
        is_buffer_copy = value.parts and origins == {"global"}
        if access.storage.memory != "local" and not is_buffer_copy:
            # Undefined bits are reported here, and not again where the result is read.
            value = ARBITRARY if self.use(value).undefined else value
        self.trace.accesses.add(access._replace(stored=value))
        for index, address in enumerate(access.bytes):
            part = value.parts[index] if index < len(value.parts or ()) else value
            number = value.number >> 8 * index & 0xFF
            byte = Value(number, value.reads, part.undefined, part.is_arbitrary)
            self.trace.memory[access.storage][address] = byte

    def atomic(self, atomic):
        access = self.locate(atomic.element, atomic.operation != "wait", atomic.scope)
        location = (access.storage, access.bytes)
        if atomic.operation == "wait":
            while self.load(access).number != atomic.until:
                yield atomic
            self.trace.clocks.atomic_read(self.item, atomic, location)
        else:
            old = self.load(access._replace(writes=False)) if atomic.operation == "add" else None
            self.store(access, computed(old.number + 1, old) if old else Value(1))
            self.trace.clocks.atomic_write(self.item, atomic, location)
