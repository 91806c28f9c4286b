"""Prints a kernel as OpenCL C 3.0, with one statement to a line."""

from . import language as ast

TYPES = {1: "uchar", 2: "ushort", 4: "uint"}


def source(kernel):
    return "".join(f"{text}\n" for _, text in lines(kernel))


def line_numbers(kernel):
    """Maps each statement to its line, counted from the kernel's first."""
    return {statement: number for number, (statement, _) in enumerate(lines(kernel), 1)}


def lines(kernel):
    """Yields each line's statement, if it has one, and its text."""
    types = {"global": "global uint *", "image": "read_write image2d_t "}
    parameters = ", ".join(types[view.storage.memory] + view.name for view in kernel.parameters)
    yield None, f"kernel void {kernel.name}({parameters}) {{"
    for view in kernel.views:
        if view.storage.memory == "local":
            yield None, f"  local uint {view.name}[{view.storage.size // 4}];"
    ids = "id = get_global_id(0), local_id = get_local_id(0), group_id = get_group_id(0)"
    yield None, f"  uint {ids};"
    for variable, first in kernel.variables.items():
        yield None, f"  uint {variable.name}{'' if first is None else f' = {first}'};"
    yield from block(kernel.body, "  ")
    yield None, "}"


def block(body, indent):
    for statement in body:
        yield statement, indent + first_line(statement)
        if isinstance(statement, ast.If | ast.For):
            yield from block(statement.body, indent + "  ")
            yield None, indent + "}"


def first_line(statement):
    match statement:
        case ast.Assign(variable, value):
            return f"{variable.name} = {expression(value)};"
        case ast.Load(variable, element) if element.view.storage.memory == "image":
            return f"{variable.name} = read_imageui({texel(element)}).x;"
        case ast.Load(variable, element):
            return f"{variable.name} = {lvalue(element)};"
        case ast.Store(element, value) if element.view.storage.memory == "image":
            return f"write_imageui({texel(element)}, (uint4)({expression(value)}));"
        case ast.Store(element, value):
            return f"{lvalue(element)} = {expression(value)};"
        case ast.Atomic():
            return atomic(statement)
        case ast.Fence(memories, None):
            return f"mem_fence({flags(memories)});"
        case ast.Fence(memories, order, scope):
            return f"atomic_work_item_fence({flags(memories)}, {ordering(order, scope)});"
        case ast.Barrier(memories, members, None):
            return f"{'' if members == 'work_group' else 'sub_group_'}barrier({flags(memories)});"
        case ast.Barrier(memories, members, scope):
            return f"{members}_barrier({flags(memories)}, memory_scope_{scope});"
        case ast.If(condition):
            return f"if ({expression(condition)}) {{"
        case ast.For(ast.Variable(name), count):
            return f"for ({name} = 0; {name} < {operand(count)}; {name}++) {{"
    raise TypeError(statement)


def atomic(statement):
    pointer, until = f"&{lvalue(statement.element)}", statement.until
    if statement.order is None:
        return {
            "add": f"atomic_inc({pointer});",
            "store": f"atomic_xchg({pointer}, 1);",
            "wait": f"while (atomic_or({pointer}, 0) != {until});",
        }[statement.operation]
    pointer = f"({statement.element.view.storage.memory} atomic_uint *){pointer}"
    how = ordering(statement.order, statement.scope)
    return {
        "add": f"atomic_fetch_add_explicit({pointer}, 1, {how});",
        "store": f"atomic_store_explicit({pointer}, 1, {how});",
        "wait": f"while (atomic_load_explicit({pointer}, {how}) != {until});",
    }[statement.operation]


def ordering(order, scope):
    return f"memory_order_{order}, memory_scope_{scope}"


def flags(memories):
    return " | ".join(f"CLK_{memory.upper()}_MEM_FENCE" for memory in memories) or "0"


def lvalue(element):
    view, size = element.view, element.size
    array = view.name if size == 4 else f"(({view.storage.memory} {TYPES[size]} *){view.name})"
    return f"{array}[{expression(element.index)}]"


def texel(element):
    return f"{element.view.name}, (int2)({expression(element.index)}, 0)"


def expression(node):
    match node:
        case int():
            return f"{node}u"
        case ast.Variable(name):
            return name
        case ast.Binary(operator, left, right):
            return f"{operand(left)} {operator} {operand(right)}"
        case ast.SignedProduct(left, right):
            return f"(uint)((int){operand(left)} * (int){operand(right)})"
        case ast.Select(condition, chosen, otherwise):
            return f"{operand(condition)} ? {operand(chosen)} : {operand(otherwise)}"
    raise TypeError(node)


def operand(node):
    return expression(node) if isinstance(node, int | ast.Variable) else f"({expression(node)})"
