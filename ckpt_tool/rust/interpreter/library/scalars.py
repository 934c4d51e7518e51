"""Methods of integers, floats, booleans and strings."""

import math
import operator
from collections.abc import Callable

from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.numbers import agreed, divide, on_floats, on_integers
from ckpt_tool.rust.interpreter.values import NONE, Float, TypedInt, Value, some, to_f32
from ckpt_tool.serde.types import Int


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


def scalar_method(call: Call) -> Value | None:
    value, name = call.receiver, call.name
    others = [call.argument(n) for n in range(len(call.arguments))]
    result: Value | None = None
    try:
        if isinstance(value, int) and len(numbers := [each for each in others if isinstance(each, int)]) == len(others):
            result = _integer_method(name, value, numbers)
        elif isinstance(value, Float):
            result = _float_method(name, value, others)
    except TypeError:  # the wrong number of arguments
        return None
    is_pure = name in _ON_INTEGERS or name in _ON_FLOATS or name.startswith(("checked_", "saturating_", "to_", "pow"))
    return call.unknown() if result is None and is_pure else result


def _integer_method(name: str, value: int, others: list[int]) -> Value | None:
    if name in _TESTS:
        return _TESTS[name](value, *others)
    if name in _ON_INTEGERS:
        like = (0,) if name in ("ilog2", "trailing_zeros") else (value,) if name == "pow" else ()
        return on_integers(_ON_INTEGERS[name], value, *others, like=like)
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
    if name == "powi" and len(others) == 1 and isinstance(exponent := others[0], int) and 0 <= exponent < 2**31:
        return _repeated_squares(value, exponent)
    if name in ("is_finite", "is_nan"):
        answer = agreed(math.isfinite if name == "is_finite" else math.isnan, value)
        return None if answer is None else bool(answer)
    numbers = [each for each in others if isinstance(each, Float)]
    if name == "log" and len(numbers) == len(others) == 1:  # Rust rounds each logarithm, and then divides
        own, base = on_floats(math.log, value), on_floats(math.log, numbers[0])
        return own and base and on_floats(operator.truediv, own, base)
    return on_floats(_ON_FLOATS[name], value, *numbers) if name in _ON_FLOATS and len(numbers) == len(others) else None


def _repeated_squares(base: Float, exponent: int) -> Float | None:
    """`powi` rounds after each multiplication."""
    result: Float | None = Float(1.0, to_f32(1.0))
    square: Float | None = base
    while exponent and result and square:
        result = on_floats(operator.mul, result, square) if exponent & 1 else result
        square, exponent = on_floats(operator.mul, square, square), exponent >> 1
    return None if exponent else result
