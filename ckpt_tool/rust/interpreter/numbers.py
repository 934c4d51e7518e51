"""Arithmetic, comparisons and casts, rounded as Rust rounds them."""

import math
import operator
from collections.abc import Callable
from typing import Any

from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.coercion import integer
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.shapes import broadcast
from ckpt_tool.rust.interpreter.text import concatenated, pieces_of
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import (
    Float,
    Items,
    OneOf,
    Record,
    Symbol,
    Tensor,
    Text,
    TypedInt,
    Unknown,
    Value,
    first_unknown,
    to_f32,
)
from ckpt_tool.rust.syntax import Node
from ckpt_tool.serde.types import Int


def divide(a: int, b: int) -> int:
    """Integer division, which in Rust rounds towards zero."""
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def _shift(a: int, b: int) -> int:
    if b >= 128:
        raise OverflowError
    return a << b


_ON_INTEGERS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
    "%": lambda a, b: a - b * divide(a, b),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": _shift,
    ">>": operator.rshift,
}
_ON_FLOATS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": math.fmod,
}
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
USIZE = Type("usize")


def on_integers(function: Callable[..., int], *operands: int, like: tuple[int, ...] = ()) -> int | None:
    """None where Rust would overflow or panic. The result has the type of `like`, by default of the operands."""
    name = next((operand.type for operand in like or operands if isinstance(operand, TypedInt)), None)
    try:
        result = function(*operands)
    except (ArithmeticError, ValueError):
        return None
    low, high = Int(name).bounds if name else (-(2**63), 2**64 - 1)
    return integer(result, name) if low <= result <= high else None


def on_floats(function: Callable[..., float], *operands: Float) -> Float | None:
    """The result at each width that the operands may have. None where it is not a number."""

    def at_width(numbers: list[float | None]) -> float | None:
        return None if None in numbers else float(function(*numbers))

    try:
        wide = at_width([operand.wide for operand in operands])
        narrow = at_width([operand.narrow for operand in operands])
    except (ArithmeticError, ValueError):
        return None
    if narrow is None:
        return None if wide is None else Float(wide, None)
    return Float(wide, to_f32(narrow))


def agreed(function: Callable[..., int], *operands: Float) -> int | None:
    """An answer that does not depend on whether untyped literals turn out to be f32 or f64."""
    widths = [numbers for numbers in zip(*operands, strict=True) if None not in numbers]
    answers = {function(*numbers) for numbers in widths}
    return answers.pop() if len(answers) == 1 else None


def arithmetic(frame: Frame, node: Node, symbol: str, a: Value, b: Value) -> Value:
    """`a symbol b`, for numbers, strings and tensors."""
    result: Value | None = None
    if isinstance(a, bool) and isinstance(b, bool) and symbol in "&|^":
        result = bool(_ON_INTEGERS[symbol](a, b))
    elif isinstance(a, int) and isinstance(b, int):
        result = on_integers(_ON_INTEGERS[symbol], a, b, like=(a,) if symbol in ("<<", ">>") else ())
    elif isinstance(a, Float) and isinstance(b, Float) and symbol in _ON_FLOATS:
        result = on_floats(_ON_FLOATS[symbol], a, b)
    elif symbol == "+" and (isinstance(a, str | Text) or isinstance(b, str | Text)):
        doubt = frame.unknown(node).doubt
        result = concatenated([*pieces_of(a, doubt), *pieces_of(b, doubt)])
    elif isinstance(tensor := frame.opened(a), Tensor):
        result = broadcast(tensor, frame.opened(b))
    elif isinstance(tensor := frame.opened(b), Tensor):
        result = broadcast(tensor, a)
    if result is not None:
        return result
    unknown = first_unknown([a, b]) or frame.unknown(node)
    return unknown.of(USIZE if isinstance(a, int) or type_of(a) == USIZE else ANY)


def compare(frame: Frame, node: Node, symbol: str, a: Value, b: Value) -> bool | Unknown:
    """`a symbol b`, or the unknown that keeps it from being decided."""
    test = COMPARISONS[symbol]
    if (isinstance(a, int) and isinstance(b, int)) or (isinstance(a, str) and isinstance(b, str)):
        return test(a, b)
    if isinstance(a, Float) and isinstance(b, Float) and (answer := agreed(test, a, b)) is not None:
        return bool(answer)
    if symbol in ("==", "!=") and (pairs := _parts_to_compare(a, b)) is not None:
        frame.machine.spend(len(pairs))
        equal = [compare(frame, node, "==", *map(frame.machine.plain, parts)) for parts in pairs]
        if any(answer is False for answer in equal):
            return symbol == "!="
        return first_unknown(equal) or symbol == "=="
    return Unknown(frame.doubt(a if isinstance(a, Unknown | OneOf | Text) else b, node))


def _parts_to_compare(a: Value, b: Value) -> list[tuple[Value, Value]] | None:
    if isinstance(a, Items) and isinstance(b, Items):
        return [(len(a.items), len(b.items)), *zip(a.items, b.items, strict=False)]
    if isinstance(a, Symbol) and isinstance(b, Symbol):
        return [(a.name, b.name)]
    if isinstance(a, Record) and isinstance(b, Record) and a.type.head == b.type.head:
        if isinstance(a.type.head, TypeDef) and "PartialEq" not in a.type.head.derives:
            return None
        shared = [(a.fields[name], b.fields[name]) for name in a.fields.keys() & b.fields.keys()]
        return [(str(a.variant), str(b.variant)), *shared]
    return None


def cast(value: Value, to: object) -> Value | None:
    """`value as to`, or None if that is not known."""
    if to in INTEGER_TYPES:
        return _as_integer(value, str(to))
    if to not in ("f32", "f64") or not isinstance(value, int | Float):
        return None
    numbers = {float(value)} if isinstance(value, int) else {number for number in value if number is not None}
    if to == "f32":
        numbers = set(map(to_f32, numbers))
    if len(numbers) != 1:
        return None
    return Float(None, numbers.pop()) if to == "f32" else Float(numbers.pop(), None)


def _as_integer(value: Value, to: str) -> int | None:
    """An integer wraps around, and a float saturates."""
    low, high = Int(to).bounds
    if isinstance(value, str) and len(value) == 1:  # a `char`
        value = ord(value)
    if isinstance(value, int):
        return integer((value - low) % (high - low + 1) + low, to)
    if not isinstance(value, Float):
        return None
    whole = agreed(lambda number: 0 if math.isnan(number) else int(max(low, min(high, number))), value)
    return None if whole is None else integer(whole, to)
