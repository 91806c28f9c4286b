"""Random expressions without side effects, whose values OpenCL defines to the last bit.

Signed arithmetic goes through unsigned types, and floats stay finite and use only operations that
are correctly rounded.
"""

from dataclasses import dataclass, replace
from random import Random

BITS = {"char": 8, "short": 16, "int": 32, "long": 64, "float": 32, "double": 64}
INTEGERS = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"]
SCALARS = [*INTEGERS, "int", "uint", "float", "float", "double"]
LANES = [1] * 12 + [2, 2, 3, 3, 4, 4, 8, 16]
COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]


@dataclass(frozen=True)
class Type:
    scalar: str
    lanes: int = 1

    def __str__(self) -> str:
        return self.scalar + (str(self.lanes) if self.lanes > 1 else "")

    @property
    def is_float(self) -> bool:
        return self.scalar in ("float", "double")

    @property
    def bits(self) -> int:
        return BITS[self.scalar.removeprefix("u")]

    @property
    def signed(self) -> "Type":
        return replace(self, scalar={8: "char", 16: "short", 32: "int", 64: "long"}[self.bits])

    @property
    def unsigned(self) -> "Type":
        return replace(self, scalar="u" + self.signed.scalar)

    def lane(self, text: str, index: int) -> str:
        return f"{text}.s{index:x}" if self.lanes > 1 else text


UINT = Type("uint")


@dataclass(frozen=True)
class Place:
    """A variable or member that holds a value of `type`, or an array of them."""

    text: str
    type: Type
    dimensions: tuple[int, ...] = ()
    writable: bool = True


def random_type(random: Random) -> Type:
    return Type(random.choice(SCALARS), random.choice(LANES))


def bounded(text: str, ty: Type) -> str:
    """Keeps a float so small that no expression of such floats overflows."""
    return f"clamp({text}, ({ty})(-999), ({ty})(999))" if ty.is_float else text


class Expressions:
    def __init__(self, random: Random, places: list[Place]) -> None:
        self.random = random
        self.places = places

    def value(self, ty: Type, depth: int = 2) -> str:
        """An expression that may be stored."""
        return bounded(self.any(ty, depth), ty)

    def any(self, ty: Type, depth: int) -> str:
        if depth <= 0:
            return self.literal(ty) if self.random.random() < 0.2 else self.read(ty)
        arithmetic = self.floating if ty.is_float else self.integer
        forms = [arithmetic] * 5 + [self.choice, self.conversion, self.assembly]
        return self.random.choice(forms)(ty, depth - 1)

    def condition(self) -> str:
        ty = Type(self.random.choice(SCALARS))
        test = f"{self.any(ty, 1)} {self.random.choice(COMPARISONS)} {self.any(ty, 0)}"
        bit = f"({self.read(UINT)} & {1 << self.random.randrange(4)})"
        return self.random.choice([test, bit, f"{bit} && {test}", f"!{bit} || {test}"])

    def literal(self, ty: Type) -> str:
        if ty.is_float:
            return f"(({ty})({self.random.randint(-99, 99) / 8}f))"
        edge = (1 << self.random.randint(1, ty.bits)) - 1
        number = self.random.choice([self.random.randrange(9), edge, self.random.getrandbits(64)])
        return f"(({ty})(({ty.scalar}){number}UL))"

    def element(self, place: Place) -> str:
        return place.text + "".join(f"[{self.index(size)}]" for size in place.dimensions)

    def index(self, size: int) -> str:
        if self.random.random() < 0.3:
            return str(self.random.randrange(size))
        plain = [p for p in self.places if not (p.dimensions or p.type.is_float)]
        place = self.random.choice(plain)
        return f"(uint){place.type.lane(place.text, 0)} % {size}"

    def read(self, ty: Type) -> str:
        alike = [place for place in self.places if place.type == ty]
        place = self.random.choice(alike if alike and self.random.random() < 0.6 else self.places)
        text = self.element(place)
        if place.type.lanes == 1 and ty.lanes > 1:
            text = f"(({place.type.scalar}{ty.lanes})({text}))"
        elif place.type.lanes != ty.lanes:
            lanes = self.random.choices(range(place.type.lanes), k=ty.lanes)
            text += ".s" + "".join(f"{lane:x}" for lane in lanes)
        return self.converted(text, Type(place.type.scalar, ty.lanes), ty)

    def converted(self, text: str, source: Type, ty: Type) -> str:
        if source == ty:
            return text
        if ty.is_float:
            small = text if source.is_float else f"({source})({text} % ({source})101)"
            return bounded(f"convert_{ty}({small})", ty)
        if source.is_float:
            rounding = self.random.choice(["", "_rte", "_rtp", "_rtn"])
            return f"convert_{ty}_sat{rounding}({bounded(text, source)})"
        return f"convert_{ty}{self.random.choice(['', '', '_sat'])}({text})"

    def conversion(self, ty: Type, depth: int) -> str:
        source = Type(self.random.choice(SCALARS), ty.lanes)
        return self.converted(self.any(source, depth), source, ty)

    def choice(self, ty: Type, depth: int) -> str:
        a, b, c, d = (self.any(ty, nested) for nested in (depth, depth, 0, 0))
        test = f"{c} {self.random.choice(COMPARISONS)} {d}"
        forms = [f"({self.condition()} ? {a} : {b})", f"({test} ? {a} : {b})"]
        forms.append(f"select({a}, {b}, ({ty.signed})({test}))")
        return f"(({ty}){self.random.choice(forms)})"

    def assembly(self, ty: Type, depth: int) -> str:
        """Takes vectors apart and puts them together."""
        if ty.lanes == 1:
            whole = Type(ty.scalar, self.random.choice([2, 3, 4]))
            return whole.lane(f"({self.any(whole, depth)})", self.random.randrange(whole.lanes))
        if ty.lanes in (2, 4) and self.random.random() < 0.3:
            return f"shuffle({self.any(ty, depth)}, {self.any(ty.unsigned, 0)})"
        halves = (Type(ty.scalar, lanes) for lanes in (ty.lanes // 2, (ty.lanes + 1) // 2))
        return f"(({ty})({', '.join(self.any(half, depth) for half in halves)}))"

    def floating(self, ty: Type, depth: int) -> str:
        a, b, c = (self.any(ty, nested) for nested in (depth, depth, 0))
        forms = [f"({a} {operator} {b})" for operator in "+-*"] * 2
        forms += [f"{name}({a})" for name in ("-", "fabs", "floor", "ceil", "trunc", "rint")]
        forms += [f"fmin({a}, {b})", f"fmax({a}, {b})", f"fma({a}, {b}, {c})"]
        forms += [f"({a} / (fabs({b}) + 1))", f"sqrt(fabs({a}))"]
        return f"({self.random.choice(forms)})"

    def integer(self, ty: Type, depth: int) -> str:
        a, b, c = (self.any(ty, nested) for nested in (depth, depth, 0))
        # Narrow scalars would be promoted to `int`, in which they could overflow.
        ring = UINT if ty.lanes == 1 and ty.bits < 32 else ty.unsigned
        wrapping = f"convert_{ring}({a}) {self.random.choice(['+', '-', '*', '<<'])} "
        forms = [f"convert_{ty}({wrapping}convert_{ring}({b}))"] * 6
        forms += [f"{a} {operator} {b}" for operator in ("&", "|", "^", ">>")]
        forms += [f"{a} {operator} (({b} & ({ty})63) + ({ty})1)" for operator in "/%"]
        forms += [f"~{a}", f"convert_{ty}({a} {self.random.choice(COMPARISONS)} {b})"]
        pair = ["min", "max", "add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate"]
        forms += [f"{self.random.choice(pair)}({a}, {b})"] * 3
        forms += [f"{self.random.choice(['clz', 'popcount'])}({a})", f"bitselect({a}, {b}, {c})"]
        return f"(({ty})({self.random.choice(forms)}))"
