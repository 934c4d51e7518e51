"""Matching a value against a pattern, and declaring the pattern's variables."""

from collections.abc import Iterable

from ckpt_tool.rust.forward.values import Either, Items, Part, Struct, Value, contents, either, mixed
from ckpt_tool.rust.forward.walker import Frame
from ckpt_tool.rust.syntax import Node, segments

_WRAPPERS = ("reference_pattern", "ref_pattern", "mut_pattern", "captured_pattern")


def bind(frame: Frame, pattern: Node, value: Value) -> bool | None:
    """Whether the value matches, or None if that is not known."""
    if pattern.kind in _WRAPPERS:
        return bind(frame, pattern.last, value)
    if pattern.kind == "parameter":
        return bind(frame, pattern["pattern"], value)
    if pattern.kind in ("_", "remaining_field_pattern"):
        return True
    if pattern.kind == "identifier" and not pattern.text[0].isupper():
        frame.declare(pattern.text, value)
        return True
    if pattern.kind in ("identifier", "scoped_identifier", "tuple_struct_pattern", "struct_pattern"):
        return _bind_variant(frame, pattern, value)
    if pattern.kind in ("tuple_pattern", "slice_pattern"):
        return _bind_items(frame, pattern, value)
    if pattern.kind == "or_pattern":
        return _bind_first(frame, pattern, value)
    if pattern.kind in ("integer_literal", "boolean_literal") and isinstance(value, int):
        return frame.evaluate(pattern) == value
    return None


def all_hold(answers: Iterable[bool | None]) -> bool | None:
    """`and`, where None is unknown."""
    answers = list(answers)
    if False in answers:
        return False
    return None if None in answers else True


def field_of(frame: Frame, value: Value, name: str) -> Value:
    """`value.name`."""
    if isinstance(value, Part):
        return frame.walk.fields.field(value, name)
    if isinstance(value, Struct) and name in value.fields:
        return value.fields[name]
    if isinstance(value, Items) and name.isdigit() and int(name) < len(value.values):
        return value.values[int(name)]
    if isinstance(value, Either):
        return either(field_of(frame, option, name) for option in value.options)
    return mixed([value])


def _bind_first(frame: Frame, pattern: Node, value: Value) -> bool | None:
    answer: bool | None = False
    for alternative in pattern.children:
        matches = bind(frame, alternative, value)
        if matches:
            return True
        if matches is None:
            answer = None
    return answer


def _bind_items(frame: Frame, pattern: Node, value: Value) -> bool | None:
    inner = pattern.children
    if len(inner) == 1 and pattern.kind == "tuple_pattern":  # only parentheses
        return bind(frame, inner[0], value)
    if isinstance(value, Items) and len(value.values) == len(inner):
        parts = list(value.values)
    elif isinstance(value, Either):
        parts = [field_of(frame, value, str(position)) for position in range(len(inner))]
    else:
        parts = [either(contents(value)) if isinstance(value, Items) else mixed([value])] * len(inner)
    return all_hold(bind(frame, part, item) for part, item in zip(inner, parts, strict=True))


def _bind_variant(frame: Frame, pattern: Node, value: Value) -> bool | None:
    """Also a plain struct, which is its own only variant."""
    name = segments(pattern.get("type") or pattern)[-1].name
    options = value.options if isinstance(value, Either) else (value,)
    known = [_as_variant(frame, option) for option in options]
    possible = [option for option in known if _may_be(option, name)]
    if not possible:
        return False
    content = either(possible)
    answers = [
        bind(frame, inner, field_of(frame, content, key)) for key, inner in _inner_patterns(frame, pattern, content)
    ]
    is_certain = len(possible) == len(known) and all(isinstance(option, Struct) for option in possible)
    return all_hold([*answers, is_certain or None])


def _as_variant(frame: Frame, value: Value) -> Value:
    if isinstance(value, Part):
        return frame.walk.fields.variant(value) or value
    return value


def _may_be(value: Value, name: str) -> bool:
    return not isinstance(value, Struct) or name in (value.name, "Self")


def _inner_patterns(frame: Frame, pattern: Node, content: Value) -> list[tuple[str, Node]]:
    """By the field that each matches. A field that stands alone, as in `Net { fc, .. }`, is declared at once."""
    if pattern.kind == "tuple_struct_pattern":
        return [(str(position), inner) for position, inner in enumerate(pattern.children[1:])]
    found = []
    for field in pattern.children:
        if field.kind != "field_pattern":
            continue
        if inner := field.get("pattern"):
            found.append((field.name, inner))
        else:
            frame.declare(field.name, field_of(frame, content, field.name))
    return found
