"""Methods of `serde_json::Value`, `toml::Value` and `serde_yaml::Value`, and of their maps."""

from collections.abc import Callable

from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import UNTYPED, method
from ckpt_tool.rust.interpreter.parts import LONGEST_LIST
from ckpt_tool.rust.interpreter.values import NONE, Items, Many, Untyped, Value, float_literal, some
from ckpt_tool.serde.types import Int
from ckpt_tool.serde.values import is_number, key_in

_Handler = Callable[[Call, Untyped], Value | None]

_INTEGER_TYPES = {"u64": "u64", "i64": "i64", "integer": "i64"}
_CLASSES: dict[str, type] = {
    **dict.fromkeys(("str", "string"), str),
    **dict.fromkeys(("bool", "boolean"), bool),
    **dict.fromkeys(("array", "sequence"), list),
    **dict.fromkeys(("object", "table", "mapping"), dict),
    "float": float,
    "null": type(None),
}
_KINDS = (*_INTEGER_TYPES, *_CLASSES, "f64")


def _untyped_method(*names: str) -> Callable[[_Handler], _Handler]:
    """The handler also gets the value."""

    def register(handler: _Handler) -> _Handler:
        @method(UNTYPED, *names)
        def with_value(call: Call) -> Value | None:
            assert isinstance(call.receiver, Untyped)
            return handler(call, call.receiver)

        return handler

    return register


@_untyped_method("get", "contains_key")
def _get(call: Call, value: Untyped) -> Value | None:
    key, json = call.argument(0), value.node.value
    if not isinstance(key, str | int):
        return call.unknown()
    is_there = key in json if isinstance(json, dict) else isinstance(key, int) and key_in(json, str(key)) is not None
    if call.name == "contains_key":
        return is_there
    return some(value._replace(node=value.node.child(key))) if is_there else NONE


@_untyped_method("pointer")
def _pointer(call: Call, value: Untyped) -> Value | None:
    pointer, node = call.argument(0), value.node
    if not isinstance(pointer, str):
        return call.unknown()
    start, *segments = pointer.split("/")
    for segment in segments:
        key = key_in(node.value, segment.replace("~1", "/").replace("~0", "~"))
        if key is None:
            return NONE
        node = node.child(key)
    return NONE if start else some(value._replace(node=node))


@_untyped_method("len", "is_empty")
def _length(call: Call, value: Untyped) -> Value | None:
    json = value.node.value
    if not isinstance(json, dict | list):
        return None
    return len(json) if call.name == "len" else not json


@_untyped_method(*(f"as_{kind}" for kind in _KINDS))
def _as_kind(call: Call, value: Untyped) -> Value:
    content = _content(call, value, call.name.removeprefix("as_"))
    return NONE if content is None else some(content)


@_untyped_method(*(f"is_{kind}" for kind in _KINDS), "is_number")
def _is_kind(call: Call, value: Untyped) -> Value:
    if call.name == "is_f64":
        return isinstance(value.node.value, float)
    kind = "f64" if call.name == "is_number" else call.name.removeprefix("is_")
    return _content(call, value, kind) is not None


def _content(call: Call, value: Untyped, kind: str) -> Value | None:
    json = value.node.value
    if kind in _INTEGER_TYPES:
        low, high = Int(_INTEGER_TYPES[kind]).bounds
        return coerce(json, Type(_INTEGER_TYPES[kind])) if type(json) is int and low <= json <= high else None
    if not (is_number(json) if kind == "f64" else isinstance(json, _CLASSES[kind])):
        return None
    if isinstance(json, list):
        if len(json) > LONGEST_LIST:
            return Many(call.frame.unknown(call.node, f"has over {LONGEST_LIST:,} items"), len(json))
        return Items(tuple(value._replace(node=child) for _, child in value.node.children()))
    if is_number(json):
        return coerce(float_literal(float(json)), Type("f64")) if abs(json) < 1e308 else call.unknown()
    return json if isinstance(json, str | bool) else value
