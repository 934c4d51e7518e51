"""Methods and constants of integers and floats."""

import math
import operator
import sys
from collections.abc import Callable

from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.coercion import coerce, integer
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import ANY_NAME, FLOAT, INTEGER, constant, function, method, run_method
from ckpt_tool.rust.interpreter.numbers import agreed, divide, on_floats, on_integers
from ckpt_tool.rust.interpreter.values import NONE, Float, TypedInt, Value, float_literal, some, to_f32
from ckpt_tool.serde.types import Int

_CONSTANTS = {"PI": math.pi, "TAU": math.tau, "E": math.e, "SQRT_2": math.sqrt(2), "LN_2": math.log(2)}


def _power(base: int, exponent: int) -> int:
    if not 0 <= exponent <= 128:
        raise OverflowError
    return int(base**exponent)


def _integer_log2(number: int) -> int:
    if number <= 0:
        raise ValueError
    return number.bit_length() - 1


def _round(number: float) -> float:
    """Halves go away from zero, not to the even neighbour as in Python."""
    whole = math.trunc(number)
    return whole + math.copysign(1, number) if abs(number - whole) >= 0.5 else whole


_ON_INTEGERS: dict[str, Callable[..., int]] = {
    "abs": abs,
    "abs_diff": lambda a, b: abs(a - b),
    "clamp": lambda a, low, high: max(low, min(high, a)),
    "div_ceil": lambda a, b: -(-a // b),
    "div_euclid": lambda a, b: (a - a % abs(b)) // b,
    "ilog2": _integer_log2,
    "isqrt": math.isqrt,
    "max": max,
    "min": min,
    "next_multiple_of": lambda a, b: -(-a // b) * b,
    "next_power_of_two": lambda a: 1 << max(a - 1, 0).bit_length(),
    "pow": _power,
    "rem_euclid": lambda a, b: a % abs(b),
    "trailing_zeros": lambda a: _integer_log2(a & -a),
}
_TESTS: dict[str, Callable[..., bool]] = {
    "is_multiple_of": lambda a, b: a % b == 0 if b else a == 0,
    "is_power_of_two": lambda a: a > 0 and a.bit_count() == 1,
}
_CHECKED: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": divide,
    "pow": _power,
}
_ON_FLOATS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in ("ceil", "cos", "exp", "floor", "log10", "log2", "sin", "sqrt", "trunc")},
    "abs": abs,
    "clamp": lambda a, low, high: max(low, min(high, a)),
    "fract": lambda a: a - math.trunc(a),
    "ln": math.log,
    "max": max,
    "min": min,
    "powf": math.pow,
    "recip": lambda a: 1 / a,
    "round": _round,
}


@constant(tuple(INTEGER_TYPES), "MIN", "MAX")
def _bound(owner: Type, name: str) -> Value:
    low, high = Int(str(owner.head)).bounds
    return integer(high if name == "MAX" else low, owner.head)


@constant("consts", *_CONSTANTS)
def _mathematical(owner: Type, name: str) -> Value:
    return float_literal(_CONSTANTS[name])


@constant(("f32", "f64"), "EPSILON")
def _epsilon(owner: Type, name: str) -> Value:
    return coerce(Float(sys.float_info.epsilon, 2.0**-23), owner)


@function("cmp", "max", "min")
def _as_method(call: Call) -> Value | None:
    if not isinstance(call.argument(0), int):
        return call.unknown()
    return run_method(Call(call.frame, call.node, call.name, call.arguments[1:], ANY, (), call.argument(0)))


@method((INTEGER, FLOAT), ANY_NAME)
def _of_a_number(call: Call) -> Value | None:
    value, name = call.receiver, call.name
    others = [call.frame.machine.plain(argument) for argument in call.arguments]
    integers = [other for other in others if isinstance(other, int)]
    result: Value | None = None
    try:
        if isinstance(value, int) and len(integers) == len(others):
            result = _integer_method(name, value, integers)
        elif isinstance(value, Float):
            result = _float_method(name, value, others)
    except TypeError:  # the wrong number of arguments
        return None
    is_pure = name in _ON_INTEGERS or name in _ON_FLOATS or name.startswith(("checked_", "saturating_", "to_", "pow"))
    return call.unknown() if result is None and is_pure else result


def _integer_method(name: str, value: int, others: list[int]) -> Value | None:
    if name in _TESTS:
        return _TESTS[name](value, *others)
    if name in ("ilog2", "trailing_zeros"):  # the result has a type of its own
        return on_integers(_ON_INTEGERS[name], value, *others, like=(0,))
    if name in _ON_INTEGERS:
        return on_integers(_ON_INTEGERS[name], value, *others, like=(value,) if name == "pow" else ())
    manner, _, operation = name.partition("_")
    if manner not in ("checked", "saturating") or operation not in _CHECKED:
        return None
    exact = on_integers(_CHECKED[operation], value, *others, like=(value,) if operation == "pow" else ())
    if exact is None:
        return None
    low = Int(value.type).bounds[0] if isinstance(value, TypedInt) else 0
    if manner == "checked":
        return some(exact) if exact >= low else NONE
    return max(exact, low)


def _float_method(name: str, value: Float, others: list[Value]) -> Value | None:
    match name, others:
        case "powi", [int(exponent)] if 0 <= exponent < 2**31:
            return _repeated_squares(value, exponent)
        case (("is_finite" | "is_nan"), []):
            answer = agreed(math.isfinite if name == "is_finite" else math.isnan, value)
            return None if answer is None else bool(answer)
        case "log", [Float() as base]:  # Rust rounds each logarithm, and then divides
            above, below = on_floats(math.log, value), on_floats(math.log, base)
            return on_floats(operator.truediv, above, below) if above and below else None
    floats = [other for other in others if isinstance(other, Float)]
    if name not in _ON_FLOATS or len(floats) != len(others):
        return None
    return on_floats(_ON_FLOATS[name], value, *floats)


def _repeated_squares(base: Float, exponent: int) -> Float | None:
    """`powi` rounds after each multiplication."""
    result: Float | None = Float(1.0, to_f32(1.0))
    square: Float | None = base
    while exponent and result and square:
        if exponent & 1:
            result = on_floats(operator.mul, result, square)
        square = on_floats(operator.mul, square, square)
        exponent >>= 1
    return None if exponent else result
