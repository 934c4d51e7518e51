"""Sends a call to the part of the library that knows its receiver, and holds what applies to any value."""

import math
import sys

from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import ANY, Type, merged
from ckpt_tool.rust.interpreter.coercion import coerce, integer
from ckpt_tool.rust.interpreter.control import choose
from ckpt_tool.rust.interpreter.derives import convert
from ckpt_tool.rust.interpreter.iteration import is_iterator, length_of
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.iterators import iterator_function, iterator_method
from ckpt_tool.rust.interpreter.library.lists import list_method
from ckpt_tool.rust.interpreter.library.modules import burn_function, module_method
from ckpt_tool.rust.interpreter.library.options import option_method
from ckpt_tool.rust.interpreter.library.scalars import scalar_method
from ckpt_tool.rust.interpreter.library.tensors import tensor_method
from ckpt_tool.rust.interpreter.machine import Leave
from ckpt_tool.rust.interpreter.values import (
    NONE,
    UNIT,
    Closure,
    Float,
    Items,
    Many,
    Record,
    Ref,
    Symbol,
    Tensor,
    Unknown,
    Value,
    err,
    float_literal,
    ok,
    some,
    type_of,
)
from ckpt_tool.serde.types import Int

_CONSTANTS = {"PI": math.pi, "TAU": math.tau, "E": math.e, "SQRT_2": math.sqrt(2), "LN_2": math.log(2)}
_SAME_VALUE = frozenset({"clone", "to_owned", "borrow", "as_ref"})


def library_constant(owner: Type, name: str) -> Value | None:
    head = owner.head
    if name == "None":
        return NONE
    if head in INTEGER_TYPES and name in ("MIN", "MAX"):
        return integer(Int(str(head)).bounds[name == "MAX"], head)
    if head == "consts" and name in _CONSTANTS:
        return float_literal(_CONSTANTS[name])
    if head in ("f32", "f64") and name == "EPSILON":
        return coerce(Float(sys.float_info.epsilon, 2.0**-23), owner)
    return Symbol(str(head), name) if head in ("DType", "FloatDType", "IntDType") else None


def library_function(call: Call, owner: Type) -> Value | None:
    head, name = owner.head, call.name
    match head, name:
        case "anyhow", "Ok":
            return ok(call.raw(0))
        case "std" | "Option" | "Result", "Some" | "Ok" | "Err":
            return {"Some": some, "Ok": ok, "Err": err}[name](call.raw(0))
        case ("Box" | "Rc" | "Arc", "new") | ("Cow", "Owned" | "Borrowed") | ("convert", "identity"):
            return call.raw(0)
        case "Vec", "new" | "with_capacity":
            return Items(())
        case "String", "new":
            return ""
        case "std" | "mem", "drop":
            return UNIT if not isinstance(call.argument(0), Record) else None
        case "process", "exit":
            raise Leave("stop", call.frame.unknown(call.node, "ends the program"))
        case "cmp", "max" | "min":
            return scalar_method(Call(call.frame, call.node, name, call.arguments[1:], ANY, (), call.argument(0)))
        case "mem", "swap" | "replace" | "take":
            return _exchange(call)
        case ("From" | "Into", "from" | "into"):
            return convert(call.frame, call.node, call.argument(0), call.expected)
        case _, "try_from" if head in INTEGER_TYPES or head == "[]":
            return _try_into(call, call.argument(0), owner)
    result = iterator_function(call, owner)
    result = burn_function(call, owner) if result is None else result
    if result is None and name == "from":
        return convert(call.frame, call.node, call.argument(0), call.expected if head in ("Box", "Arc") else owner)
    return result


def _exchange(call: Call) -> Value | None:
    machine, place = call.frame.machine, call.raw(0)
    if not isinstance(place, Ref):
        return None
    old = machine.read(place)
    if call.name == "take":
        empty = Items(()) if isinstance(old, Items | Many) and "Vec" in str(call.expected.head) else None
        machine.write(place, NONE if type_of(old).head == "Option" else empty or call.frame.unknown(call.node))
    elif call.name == "replace":
        machine.write(place, call.raw(1))
    elif isinstance(other := call.raw(1), Ref):
        machine.write(place, machine.read(other))
        machine.write(other, old)
    else:
        return None
    return UNIT if call.name == "swap" else old


def _try_into(call: Call, value: Value, to: Type) -> Value | None:
    if isinstance(value, Items | Many):
        wanted, length = to.argument(1).head, length_of(value)
        if isinstance(wanted, int) and isinstance(length, int) and wanted != length:
            return err(call.unknown())
        return ok(value) if to.head in ("[]", None) and "unwrap_or" not in call.node.text else None
    if isinstance(value, int) and to.head in INTEGER_TYPES:
        low, high = Int(str(to.head)).bounds
        return ok(integer(value, to.head)) if low <= value <= high else err(call.unknown())
    if isinstance(value, int) and 0 <= value < 128 and to.head is None:
        return ok(Unknown(call.unknown().doubt, ANY, lambda wanted: convert(call.frame, call.node, value, wanted)))
    return None


def library_method(call: Call) -> Value | None:
    value, name = call.receiver, call.name
    if name in _SAME_VALUE and not call.arguments:
        # A `clone` of the user's own was tried before this.
        return value if name == "clone" or not _is_users(value) else None
    if name == "into":
        return convert(call.frame, call.node, value, call.expected)
    if name == "try_into":
        return _try_into(call, value, merged(call.expected.item, ANY))
    if name == "then_some" or (name == "then" and isinstance(call.argument(0), Closure)):
        return _then(call)
    if isinstance(value, int | Float | str):
        return scalar_method(call)
    if isinstance(value, Tensor):
        return tensor_method(call)
    if is_iterator(value):
        return iterator_method(call)
    result = None
    if isinstance(value, Record) and value.type.head in ("Option", "Result"):
        result = option_method(call, value)
    elif isinstance(value, Items | Many):
        result = list_method(call, value)
    elif isinstance(value, Unknown) and name in ("iter", "into_iter", "iter_mut"):
        result = iterator_method(call)
    return module_method(call) if result is None else result


def _then(call: Call) -> Value:
    def content() -> Value:
        return some(call.invoke(0, expected=call.expected.item) if call.name == "then" else call.raw(0))

    return choose(call.frame, call.node, call.receiver, content, lambda: NONE)


def _is_users(value: Value) -> bool:
    return isinstance(value, Record) and not isinstance(value.type.head, str)
