"""Structured kernels over `uint`s, with one array in local memory and one in global memory."""

from dataclasses import dataclass, field

from ..language import Expression, Variable, statement

# Each has an element for every work-item of a group. A group has its own slice of `data`.
ARRAYS = ("tile", "data")
# The local id, the id within the sub-group, and that sub-group's size and first local id.
ME, LANE, WIDTH, FIRST = map(Variable, ("me", "lane", "width", "first"))
VARIABLES = tuple(map(Variable, "abc"))


@dataclass(frozen=True)
class Read(Expression):
    array: str
    index: Expression | int


@dataclass(frozen=True)
class Increment(Expression):
    """`++variable`."""

    variable: Variable


@statement
class Assign:
    variable: Variable
    value: Expression | int


@statement
class Store:
    """With an operator it is a compound assignment, such as `+=`."""

    target: Read
    value: Expression | int
    operator: str = ""


@statement
class Collective:
    """Calls `sub_group_NAME`. The first argument is the value, and a second one is a lane."""

    variable: Variable
    name: str
    arguments: tuple


@statement
class Call:
    variable: Variable
    function: "Function"
    argument: Expression | int


@statement
class Barrier:
    members: str


@statement
class If:
    condition: Expression
    then: list
    otherwise: list = field(default_factory=list)


@statement
class Loop:
    """A `for`, `while` or `do` loop. A `for` loop declares a variable, and steps it."""

    keyword: str
    condition: Expression | int
    body: list
    start: Assign | None = None
    step: Assign | None = None


@statement
class Jump:
    """`break`, `continue` or `return`. It is always the last statement of its block."""

    keyword: str


@dataclass(eq=False)
class Function:
    """Its variables start from `a`, which is its argument, and it returns `a`."""

    name: str
    body: list = field(default_factory=list)
    counters: list = field(default_factory=list)


@dataclass(eq=False)
class Kernel(Function):
    groups: int = 1
    group_size: int = 1
    sub_group_size: int = 1
    is_volatile: bool = False
    helpers: list = field(default_factory=list)

    @property
    def items(self):
        return self.groups * self.group_size

    @property
    def initial_data(self):
        return [(37 * item + 11) % 101 for item in range(self.items)]


# The element of `out` that belongs to the work-item.
RESULT = Read("out", ME)
