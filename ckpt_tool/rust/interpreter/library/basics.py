"""Rust's prelude, `std::mem`, and the methods that any value has."""

from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.cloning import cloned
from ckpt_tool.rust.interpreter.coercion import integer
from ckpt_tool.rust.interpreter.control import choose
from ckpt_tool.rust.interpreter.derives import convert
from ckpt_tool.rust.interpreter.joining import length_of
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import ANY_OWNER, constant, function, method
from ckpt_tool.rust.interpreter.machine import Leave
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import (
    NONE,
    UNIT,
    Closure,
    Items,
    Many,
    OneOf,
    Record,
    Ref,
    Unknown,
    Value,
    err,
    ok,
    some,
)
from ckpt_tool.serde.types import Int

_WRAPPERS = {"Some": some, "Ok": ok, "Err": err}
_FITS_EVERY_INTEGER = range(128)


@constant(ANY_OWNER, "None")
def _none(owner: Type, name: str) -> Value:
    return NONE


@function(("std", "Option", "Result", "anyhow"), *_WRAPPERS)
def _wrap(call: Call) -> Value:
    return _WRAPPERS[call.name](call.raw(0))


@function(("Box", "Rc", "Arc"), "new")
@function("Cow", "Owned", "Borrowed")
@function("convert", "identity")
def _first_argument(call: Call) -> Value:
    return call.raw(0)


@function(("LazyLock", "LazyCell", "once_cell::Lazy"), "new")
def _lazy(call: Call) -> Value:
    return call.invoke(0, expected=call.expected.argument(0))


@function(("std", "mem"), "drop")
def _drop(call: Call) -> Value | None:
    """A struct may have a `Drop` of its own."""
    return None if isinstance(call.argument(0), Record) else UNIT


@function("process", "exit")
def _exit(call: Call) -> Value:
    raise Leave("stop", call.frame.unknown(call.node, "ends the program"))


@function("mem", "take")
def _take(call: Call) -> Value | None:
    place, old = call.raw(0), call.argument(0)
    if not isinstance(place, Ref):
        return None
    left: Value = call.frame.unknown(call.node)
    if type_of(old).head == "Option":
        left = NONE
    elif isinstance(old, Items | Many) and call.expected.head == "Vec":
        left = Items(())
    call.frame.machine.write(place, left)
    return old


@function("mem", "replace")
def _replace(call: Call) -> Value | None:
    place = call.raw(0)
    if not isinstance(place, Ref):
        return None
    old = call.frame.machine.read(place)
    call.frame.machine.write(place, call.raw(1))
    return old


@function("mem", "swap")
def _swap(call: Call) -> Value | None:
    machine, first, second = call.frame.machine, call.raw(0), call.raw(1)
    if not (isinstance(first, Ref) and isinstance(second, Ref)):
        return None
    old = machine.read(first)
    machine.write(first, machine.read(second))
    machine.write(second, old)
    return UNIT


@function("Into", "into")
@function(ANY_OWNER, "from")
def _from(call: Call) -> Value:
    names_no_type = call.owner.head in ("From", "Into", "Box", "Arc")
    return convert(call.frame, call.node, call.argument(0), call.expected if names_no_type else call.owner)


@method(ANY_OWNER, "into")
def _into(call: Call) -> Value:
    return convert(call.frame, call.node, call.receiver, call.expected)


@function((*INTEGER_TYPES, "[]"), "try_from")
def _try_from(call: Call) -> Value | None:
    return _tried(call, call.argument(0), call.owner)


@method(ANY_OWNER, "try_into")
def _try_into(call: Call) -> Value | None:
    return _tried(call, call.receiver, call.expected.item)


def _tried(call: Call, value: Value, to: Type) -> Value | None:
    if isinstance(value, Items | Many) and to.head in ("[]", None):
        wanted, length = to.argument(1).head, length_of(value)
        if isinstance(wanted, int) and isinstance(length, int):
            return ok(value) if wanted == length else err(call.unknown())
        return OneOf((ok(value), err(call.unknown())), call.unknown().doubt)
    if isinstance(value, int) and to.head in INTEGER_TYPES:
        low, high = Int(str(to.head)).bounds
        return ok(integer(value, to.head)) if low <= value <= high else err(call.unknown())
    if isinstance(value, int) and int(value) in _FITS_EVERY_INTEGER and to.head is None:
        return ok(Unknown(call.unknown().doubt, ANY, lambda wanted: convert(call.frame, call.node, value, wanted)))
    return None


@method(ANY_OWNER, "clone")
def _clone(call: Call) -> Value | None:
    return None if call.arguments else cloned(call.frame, call.node, call.receiver)


@method(ANY_OWNER, "clone_from")
def _clone_from(call: Call) -> Value:
    return call.update(cloned(call.frame, call.node, call.argument(0)))


@method(ANY_OWNER, "to_owned", "borrow", "as_ref")
def _same_value(call: Call) -> Value | None:
    value = call.receiver
    is_users = isinstance(value, Record) and isinstance(value.type.head, TypeDef)
    if call.arguments or is_users:
        return None
    return cloned(call.frame, call.node, value) if call.name == "to_owned" else value


@method(ANY_OWNER, "then_some")
def _then_some(call: Call) -> Value:
    return choose(call.frame, call.node, call.receiver, lambda: some(call.raw(0)), lambda: NONE)


@method(ANY_OWNER, "then")
def _then(call: Call) -> Value | None:
    def content() -> Value:
        return some(call.invoke(0, expected=call.expected.item))

    if not isinstance(call.argument(0), Closure):
        return None
    return choose(call.frame, call.node, call.receiver, content, lambda: NONE)
