"""Prints a kernel and its helpers as OpenCL C 3.0, with one statement to a line."""

from ..language import Binary, Select, Variable
from . import language as ast

IDS = (
    "uint me = get_local_id(0), lane = get_sub_group_local_id(), width = get_sub_group_size(), "
    "first = me - lane;"
)
FENCES = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"


def source(kernel):
    return "".join(f"{text}\n" for _, text in lines(kernel))


def line_numbers(kernel):
    return {statement: number for number, (statement, _) in enumerate(lines(kernel), 1)}


def lines(kernel):
    """Yields each line's statement, if it has one, and its text."""
    volatile = "volatile " * kernel.is_volatile
    data = f"{volatile}global uint *data"
    for helper in kernel.helpers:
        yield None, f"uint {helper.name}({volatile}local uint *tile, {data}, uint a) {{"
        yield from function(helper, "return a")
        yield None, "  return a;"
        yield None, "}"
    yield None, f"__attribute__((intel_reqd_sub_group_size({kernel.sub_group_size})))"
    yield None, f"kernel void {kernel.name}({data}, global uint *out) {{"
    yield None, f"  {volatile}local uint tile[{kernel.group_size}];"
    yield None, "  uint a = get_global_id(0), start = a - get_local_id(0);"
    yield None, "  data += start, out += start;"
    yield from function(kernel, "return")
    yield None, "}"


def function(function, leave):
    counters = "".join(f", {counter.name} = 0" for counter in function.counters)
    yield None, f"  {IDS}"
    yield None, f"  uint b = a + lane, c = me * me{counters};"
    yield from block(function.body, "  ", leave)


def block(body, indent, leave):
    def inner(body):
        return block(body, indent + "  ", leave)

    for statement in body:
        match statement:
            case ast.If(condition, then, otherwise):
                yield statement, f"{indent}if ({expression(condition)}) {{"
                yield from inner(then)
                if otherwise:
                    yield None, f"{indent}}} else {{"
                    yield from inner(otherwise)
                yield None, f"{indent}}}"
            case ast.Loop("do", condition, body):
                yield None, f"{indent}do {{"
                yield from inner(body)
                yield statement, f"{indent}}} while ({expression(condition)});"
            case ast.Loop(keyword, condition, body, start, step):
                head = expression(condition)
                head = f"uint {simple(start)}; {head}; {simple(step)}" if start else head
                yield statement, f"{indent}{keyword} ({head}) {{"
                yield from inner(body)
                yield None, f"{indent}}}"
            case ast.Jump("return"):
                yield statement, f"{indent}{leave};"
            case _:
                yield statement, f"{indent}{simple(statement)};"


def simple(statement):
    match statement:
        case ast.Assign(variable, value):
            return f"{variable.name} = {expression(value)}"
        case ast.Store(target, value, operator):
            return f"{expression(target)} {operator}= {expression(value)}"
        case ast.Collective(variable, name, arguments):
            call = f"sub_group_{name}({', '.join(map(expression, arguments))})"
            return f"{variable.name} = {call}{'.x' * (name == 'ballot')}"
        case ast.Call(variable, helper, argument):
            return f"{variable.name} = {helper.name}(tile, data, {expression(argument)})"
        case ast.Barrier(members):
            return f"{members}_barrier({FENCES})"
        case ast.Jump(keyword):
            return keyword
    raise TypeError(statement)


def expression(node):
    match node:
        case int():
            return f"{node}u"
        case Variable(name):
            return name
        case ast.Increment(variable):
            return f"++{variable.name}"
        case ast.Read(array, index):
            return f"{array}[{expression(index)}]"
        case Binary(operator, left, right):
            return f"{operand(left)} {operator} {operand(right)}"
        case Select(condition, chosen, otherwise):
            return f"{operand(condition)} ? {operand(chosen)} : {operand(otherwise)}"
    raise TypeError(node)


def operand(node):
    return f"({expression(node)})" if isinstance(node, Binary | Select) else expression(node)
