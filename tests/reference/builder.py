"""The parts that random kernels share: objects, variables, barriers and uses of a value."""

from . import language as ast
from .language import ID, Element

# Sub-buffers start at a multiple of the device's base address alignment.
SUB_BUFFER_START = 128
# No value in a kernel equals this, so a comparison with it goes one way even for a racy value.
NEVER = 0x7654321
# The engine counts a finding's repeats inline once it has seen 1,024 of them.
MANY = 1100


class Builder:
    """Adds objects to a kernel. A name is a stem and a number, with `_alias` for a second view."""

    def __init__(self, kernel, rng):
        self.kernel, self.rng = kernel, rng

    def chance(self, probability):
        return self.rng.random() < probability

    def one_of(self, *choices):
        return self.rng.choice(choices)

    def variable(self, first=0):
        variable = ast.Variable(f"v{len(self.kernel.variables)}")
        self.kernel.variables[variable] = first
        return variable

    def array(self, stem, words, memory="global", defined=None):
        """An array of these words, of which only the first `defined` have been written."""
        initial = b"".join(word.to_bytes(4, "little") for word in words[:defined])
        name = f"{stem}{len(self.kernel.views)}"
        storage = ast.Storage(name, memory, 4 * len(words), b"" if memory == "local" else initial)
        self.kernel.views.append(ast.View(name, storage))
        return self.kernel.views[-1]

    def aliased_array(self, stem, count, is_defined):
        """Two arguments for one buffer, and the offset in the first at which the second starts."""
        start = self.one_of(0, 0, SUB_BUFFER_START)
        whole = self.array(stem, [0] * (count + start // 4), defined=None if is_defined else 0)
        self.kernel.views.append(ast.View(f"{whole.name}_alias", whole.storage, start))
        return whole, self.kernel.views[-1], start

    def two_ways(self, stem, count, memory="global", is_defined=True, aliased=0.3):
        """Two functions from an index and a size to an Element, perhaps by different arguments."""
        if memory == "global" and self.chance(aliased):
            whole, part, start = self.aliased_array(stem, count, is_defined)
        else:
            whole = part = self.array(stem, [0] * count, memory, None if is_defined else 0)
            start = 0
        ways = [
            lambda index, size: Element(whole, index + start // size if start else index, size),
            lambda index, size: Element(part, index, size),
        ]
        return self.rng.sample(ways, 2)

    def suppressible(self, stem):
        """Some runs suppress the findings on objects whose names start with `known`."""
        return self.one_of(stem, stem, "known")

    def output(self):
        """An element for each work-item's result."""
        return Element(self.array("out", [0] * self.kernel.items), ID)

    def some_items(self):
        """A condition that holds for one work-item, a few, or most."""
        last, any_item = self.kernel.items - 1, self.rng.randrange(self.kernel.items)
        return self.one_of(
            ID.equals(any_item), ID >= last - 3, ID < last, ast.LOCAL_ID < 2, (ID % 2).equals(0)
        )

    def barrier(self, memory):
        """A barrier that more often than not orders this memory for the whole group."""
        memories = [it for it in ast.MEMORIES if self.chance(0.8 if it == memory else 0.4)]
        members = self.one_of("work_group", "work_group", "work_group", "sub_group")
        return ast.Barrier(tuple(memories), members, self.one_of(None, None, *ast.SCOPES))

    def use(self, value):
        """Statements that need a value to be defined, and do the same whatever its number is."""
        out = self.output()
        match self.one_of("result", "result", "branch", "divisor", "index"):
            case "result":
                return [ast.Store(out, value + 1)]
            case "branch":
                return [ast.If((value + ID).equals(NEVER), [ast.Store(out, 1)])]
            case "divisor":
                return [ast.Store(out, 1000 // (value % 7 + 1))]
            case _:
                return [ast.Load(self.variable(), Element(self.array("table", [5] * 3), value % 3))]
