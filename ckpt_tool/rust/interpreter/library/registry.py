"""Where a plug-in module says what a library's functions, methods and macros do.

    @function("fs", "read_to_string")
    def _read(call: Call) -> Value | None:
        return ok(FileContent(call.argument(0), call.node.place))

A handler returns None for a call that it does not know, and the next one is tried. The user's own code comes first.
A library's object is a `Record` of a type that is only a name, such as `Record(Type("PytorchStore"), None, fields)`.

The owner of a function or a method is named by:

    "Vec", "fs", "PytorchStore"          the last name, for a type or a module of Rust or Burn
    "serde_json", "serde_json::Value"    the crate and the last name, for any other crate
    derives("Module")                    a derive, for the user's types and for Burn's layers
    INTEGER, FLOAT, LIST, ...            the kind of value
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import product

from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.library.call import Call, MissingArgument
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import (
    Cycle,
    FileContent,
    Float,
    Items,
    Many,
    Range,
    Record,
    Symbol,
    Tensor,
    Unknown,
    Untyped,
    Value,
)
from ckpt_tool.rust.syntax import Node

Handler = Callable[[Call], Value | None]
MacroHandler = Callable[[Frame, Node, Type], Value | None]
ConstantHandler = Callable[[Type, str], Value | None]
Owners = str | tuple[str, ...]

INTEGER = "an integer or a bool"
FLOAT = "a float"
LIST = "a Vec, an array or a tuple"
ITERATOR = "an iterator or a range"
FILE_CONTENT = "the content of a file"
UNTYPED = "a value that was read with no struct for it"
UNKNOWN = "an unknown value"
ANY_OWNER = "anything"
ANY_NAME = "*"
STRUCT_LITERAL = "{ .. }"
"""As a function's name, this stands for `Owner { .. }`. Its one argument is a record of the fields that are written."""

_Table = dict[tuple[str, str], list[Handler]]
_FUNCTIONS: _Table = {}
_METHODS: _Table = {}
_CONSTANTS: dict[tuple[str, str], ConstantHandler] = {}
_MACROS: dict[str, MacroHandler] = {}
_OWNER_BY_CLASS: dict[type, str] = {
    Float: FLOAT,
    Tensor: "Tensor",
    Range: ITERATOR,
    Cycle: ITERATOR,
    FileContent: FILE_CONTENT,
    Untyped: UNTYPED,
}


def derives(name: str) -> str:
    """The owner that stands for every type with this derive."""
    return f"derive({name})"


def function(owners: Owners, *names: str) -> Callable[[Handler], Handler]:
    """Register a handler for `owner::name(...)`."""
    return _registering(_FUNCTIONS, owners, names)


def method(owners: Owners, *names: str) -> Callable[[Handler], Handler]:
    """Register a handler for `value.name(...)`."""
    return _registering(_METHODS, owners, names)


def constant(owners: Owners, *names: str) -> Callable[[ConstantHandler], ConstantHandler]:
    """Register a handler for `owner::NAME`, a unit struct or a variant. It gets the owner and the name."""

    def register(handler: ConstantHandler) -> ConstantHandler:
        _CONSTANTS.update(dict.fromkeys(_keys(owners, names), handler))
        return handler

    return register


def macro(*names: str) -> Callable[[MacroHandler], MacroHandler]:
    """Register a handler for `name!(...)`. It gets the call's syntax, and the type that is expected of it."""

    def register(handler: MacroHandler) -> MacroHandler:
        _MACROS.update(dict.fromkeys(names, handler))
        return handler

    return register


def _registering(table: _Table, owners: Owners, names: tuple[str, ...]) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        for key in _keys(owners, names):
            # The latest comes first, so that a plug-in can refine what the interpreter knows.
            table.setdefault(key, []).insert(0, handler)
        return handler

    return register


def _keys(owners: Owners, names: tuple[str, ...]) -> Iterable[tuple[str, str]]:
    return product((owners,) if isinstance(owners, str) else owners, names)


def run_constant(owner: Type, name: str) -> Value | None:
    """The value of `owner::name`, or None if no plug-in knows."""
    for key in product((*owners_of_type(owner.head), ANY_OWNER), (name, ANY_NAME)):
        value = _CONSTANTS[key](owner, name) if key in _CONSTANTS else None
        if value is not None:
            return value
    return None


def run_function(call: Call) -> Value | None:
    """What `call.owner::name(...)` gives, or None if no plug-in knows."""
    return _first_answer(_FUNCTIONS, owners_of_type(call.owner.wrapper or call.owner.head), call)


def run_method(call: Call) -> Value | None:
    """What `call.receiver.name(...)` gives, or None if no plug-in knows."""
    return _first_answer(_METHODS, _owners_of_value(call.receiver), call)


def run_macro(frame: Frame, node: Node, name: str, expected: Type) -> Value | None:
    """What a macro call gives, or None if no plug-in knows."""
    handler = _MACROS.get(name)
    return handler(frame, node, expected) if handler else None


def _first_answer(table: _Table, owners: tuple[str, ...], call: Call) -> Value | None:
    for name in (call.name, ANY_NAME):
        for owner in (*owners, ANY_OWNER):
            for handler in table.get((owner, name), ()):
                try:
                    result = handler(call)
                except MissingArgument:
                    continue
                if result is not None:
                    return result
    return None


@lru_cache(maxsize=256)
def owners_of_type(head: TypeDef | str | int | None) -> tuple[str, ...]:
    """The names under which plug-ins know a type."""
    if isinstance(head, TypeDef):
        by_derive = tuple(derives(name) for name in sorted(head.derives))
        return (head.name, *by_derive) if head.is_burns else by_derive
    if not isinstance(head, str):
        return ()
    crate, *rest = head.split("::")
    return (f"{crate}::{rest[-1]}",) if rest else (crate,)


def _owners_of_value(value: Value) -> tuple[str, ...]:
    if isinstance(value, Record):
        return owners_of_type(value.type.head)
    if isinstance(value, Items | Many):
        return (ITERATOR,) if value.kind == "iterator" else (LIST,)
    if isinstance(value, int):
        return (INTEGER,)
    if isinstance(value, Unknown):
        return (*owners_of_type(value.type.head), UNKNOWN)
    if isinstance(value, Symbol):
        return (value.owner,)
    if type(value) in _OWNER_BY_CLASS:
        return (_OWNER_BY_CLASS[type(value)],)
    return owners_of_type(type_of(value).head)
