"""A small kernel language. Every value is a `uint`, and a statement makes at most one access."""

from dataclasses import dataclass, field

SUB_GROUP_SIZE = 4
MEMORIES = ("local", "global", "image")
SCOPES = ("sub_group", "work_group", "device")


@dataclass(frozen=True, eq=False)
class Storage:
    """A buffer, local array or image. `initial` is its defined start; the rest is undefined."""

    name: str
    memory: str
    size: int
    initial: bytes = b""


@dataclass(frozen=True, eq=False)
class View:
    """The name by which a kernel uses a storage, or a sub-buffer from `start` to its end."""

    name: str
    storage: Storage
    start: int = 0


class Expression:
    """Python's arithmetic operators build expressions, whose constants are plain integers."""

    def __add__(self, other):
        return Binary("+", self, other)

    def __sub__(self, other):
        return Binary("-", self, other)

    def __rsub__(self, other):
        return Binary("-", other, self)

    def __mul__(self, other):
        return Binary("*", self, other)

    def __floordiv__(self, other):
        return Binary("/", self, other)

    def __rfloordiv__(self, other):
        return Binary("/", other, self)

    def __mod__(self, other):
        return Binary("%", self, other)

    def __xor__(self, other):
        return Binary("^", self, other)

    def __or__(self, other):
        return Binary("|", self, other)

    def __lt__(self, other):
        return Binary("<", self, other)

    def __ge__(self, other):
        return Binary(">=", self, other)

    def equals(self, other):
        return Binary("==", self, other)


@dataclass(frozen=True)
class Variable(Expression):
    name: str


ID, LOCAL_ID, GROUP_ID = Variable("id"), Variable("local_id"), Variable("group_id")


@dataclass(frozen=True)
class Binary(Expression):
    operator: str
    left: Expression | int
    right: Expression | int


@dataclass(frozen=True)
class SignedProduct(Expression):
    """A product of `int`s, whose overflow is a `numeric` warning."""

    left: Expression | int
    right: Expression | int


@dataclass(frozen=True)
class Select(Expression):
    condition: Expression
    chosen: Expression | int
    otherwise: Expression | int


@dataclass(frozen=True)
class Element:
    """Element `index` of a view that is taken as an array of `size`-byte integers."""

    view: View
    index: Expression | int
    size: int = 4


# Statements are compared by identity, since each stands for its own line.
statement = dataclass(frozen=True, eq=False)


@statement
class Assign:
    variable: Variable
    value: Expression | int


@statement
class Load:
    variable: Variable
    element: Element


@statement
class Store:
    element: Element
    value: Expression | int


@statement
class Atomic:
    """Adds 1, stores 1, or waits for the value `until`. With no order it is an OpenCL 1.x one."""

    operation: str
    element: Element
    order: str | None = None
    scope: str = "device"
    until: int = 1


@statement
class Fence:
    """`atomic_work_item_fence`, or `mem_fence` if it has no order."""

    memories: tuple
    order: str | None = None
    scope: str = "device"


@statement
class Barrier:
    """`members` is the scope whose work-items wait for each other; `scope` is the memory scope."""

    memories: tuple
    members: str = "work_group"
    scope: str | None = None

    @property
    def is_fence(self):
        """Whether its memory scope reaches beyond its members, as a fence's does."""
        return SCOPES.index(self.scope or self.members) > SCOPES.index(self.members)


@statement
class If:
    condition: Expression
    body: list


@statement
class For:
    variable: Variable
    count: Expression | int
    body: list


@dataclass(eq=False)
class Kernel:
    """`variables` maps each private variable to its first value, or to None if it has none."""

    name: str
    groups: int
    group_size: int
    views: list = field(default_factory=list)
    variables: dict = field(default_factory=dict)
    body: list = field(default_factory=list)

    @property
    def items(self):
        return self.groups * self.group_size

    @property
    def parameters(self):
        return [view for view in self.views if view.storage.memory != "local"]

    def instance(self, scope, item):
        """Names the sub-group, work-group or device that holds a work-item."""
        group, local_id = divmod(item, self.group_size)
        return {
            "sub_group": (group, local_id // SUB_GROUP_SIZE),
            "work_group": (group,),
            "device": (),
        }[scope]

    def share(self, scopes, item, other):
        """Whether each of the scopes holds both work-items."""
        return all(self.instance(scope, item) == self.instance(scope, other) for scope in scopes)
