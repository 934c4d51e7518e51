"""Patterns. A match comes to True, to False, or to the `Unknown` that keeps it from being decided."""

from collections.abc import Iterable

from ckpt_tool.rust.index.items import Constant, External, TypeDef, VariantOf
from ckpt_tool.rust.index.names import resolve
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.numbers import compare
from ckpt_tool.rust.interpreter.parts import part_of
from ckpt_tool.rust.interpreter.values import (
    Items,
    OneOf,
    Range,
    Record,
    Ref,
    Unknown,
    Value,
    first_unknown,
    variants_of,
)
from ckpt_tool.rust.syntax import Node, descendants, segments

Truth = bool | Unknown


def all_of(truths: Iterable[Truth]) -> Truth:
    """`&&` of them all."""
    listed = list(truths)
    return False if False in listed else first_unknown(listed) or True


def any_of(truths: Iterable[Truth]) -> Truth:
    """`||` of them all."""
    listed = list(truths)
    return True if True in listed else first_unknown(listed) or False


def iterator_taken_by(pattern: Node) -> Type:
    """The type of an iterator whose items go into this pattern, as far as a tuple's length."""
    if pattern.kind != "tuple_pattern" or any(map(_is_rest, pattern.children)):
        return ANY
    return Type("Iterator", (Type("()", (ANY,) * len(pattern.children)),))


def binds_ref_mut(pattern: Node) -> bool:
    """Whether the pattern has a `ref mut`, through which what it matches may be changed."""
    return "ref" in pattern.text and any(map(_is_ref_mut, descendants(pattern)))


def _is_ref_mut(node: Node) -> bool:
    return "ref" in node.tokens() and bool(node.child("mutable_specifier") or node.child("mut_pattern"))


def match(frame: Frame, pattern: Node, value: Value, place: Ref | None = None) -> Truth:
    """Bind the pattern's names in `frame`. `place` is where the value lives, for `ref mut`."""
    if _bind_whole(frame, pattern, value, place):
        return True
    match pattern.kind:
        case "ref_pattern" | "mut_pattern" | "reference_pattern":
            return match(frame, pattern.last, frame.machine.plain(value), place)
        case "captured_pattern":
            frame.variables[pattern.first.text] = value
            return match(frame, pattern.last, value, place)
        case "or_pattern":
            return _alternatives(frame, pattern, value, place)
        case "tuple_pattern" if len(pattern.children) == 1 and "," not in pattern.tokens():
            return match(frame, pattern.first, value, place)
        case "tuple_pattern" | "slice_pattern":
            return _sequence(frame, pattern, _Subject(frame, value, place))
        case "tuple_struct_pattern" | "struct_pattern":
            return _variant(frame, pattern, _Subject(frame, value, place))
        case "range_pattern":
            return _range(frame, pattern, frame.machine.plain(value))
    return _constant(frame, pattern, frame.opened(value))


def _bind_whole(frame: Frame, pattern: Node, value: Value, place: Ref | None) -> bool:
    """For the patterns that take any value as it is. False for all others."""
    match pattern.kind:
        case "identifier" | "self" if not _is_item(frame, pattern):
            frame.variables[pattern.text] = value
        case "mut_pattern" if pattern.last.kind == "identifier":
            frame.bind(pattern.last.text, value, is_mutable=True)
        case "ref_pattern" if pattern.last.kind == "mut_pattern":
            frame.variables[pattern.last.last.text] = place or Ref(frame.machine.new_cell(value))
        case _:
            return pattern.kind in ("_", "remaining_field_pattern")
    return True


class _Subject:
    """A value that is being taken apart. Through a `&mut`, its parts are `&mut` too."""

    def __init__(self, frame: Frame, value: Value, place: Ref | None) -> None:
        self.frame = frame
        self.value = frame.opened(value)
        self.is_borrowed = isinstance(value, Ref)
        self.place = frame.machine.follow(value) if isinstance(value, Ref) else place

    def part(self, key: str | Value) -> tuple[Value, Ref | None]:
        place = Ref(self.place.cell, (*self.place.path, key)) if self.place else None
        if place and self.is_borrowed:
            return place, place
        return part_of(self.frame.types, self.value, key), place


def _is_item(frame: Frame, name: Node) -> bool:
    """Whether a lone name is a constant or a variant, and not a new variable."""
    if not name.text[0].isupper():
        return False
    item, _ = resolve(frame.scope, (name.text,), value=True)
    return isinstance(item, Constant | VariantOf | External | TypeDef) or len(name.text) > 1


def _alternatives(frame: Frame, pattern: Node, value: Value, place: Ref | None) -> Truth:
    truths: list[Truth] = []
    attempts: list[Frame] = []
    for alternative in pattern.children:
        attempt = frame.inner()
        truth = match(attempt, alternative, value, place)
        if truth is not False:
            truths.append(truth)
            attempts.append(attempt)
        if truth is True:
            break
    if not attempts:
        return False
    for name, binding in attempts[0].variables.items():
        if any(attempt.variables.get(name) is not binding for attempt in attempts):
            bindings = [bound for attempt in attempts for bound in attempt.mentioned({name})]
            binding = frame.machine.join(bindings, frame.doubt(truths[0], pattern))
        frame.variables[name] = binding
    return any_of(truths)


def _is_rest(pattern: Node) -> bool:
    inner = pattern.last if pattern.kind == "captured_pattern" else pattern
    return inner.kind == "remaining_field_pattern"


def _positions(patterns: list[Node], count: int) -> list[tuple[Node, Value]] | None:
    """Each pattern with its index, or its range for a `..`; None if the lengths differ."""
    rest = next((position for position, pattern in enumerate(patterns) if _is_rest(pattern)), None)
    keys: list[Value] = list(range(count))
    if rest is not None:
        end = count - (len(patterns) - rest - 1)
        if end < rest:
            return None
        keys[rest:end] = [Range(rest, end)]
    return list(zip(patterns, keys, strict=True)) if len(keys) == len(patterns) else None


def _sequence(frame: Frame, pattern: Node, subject: _Subject) -> Truth:
    if not isinstance(subject.value, Items):
        return _undecided(frame, pattern, subject)
    positions = _positions(pattern.children, len(subject.value.items))
    if positions is None:
        return False
    return all_of([match(frame, inner, *subject.part(key)) for inner, key in positions])


def _variant(frame: Frame, pattern: Node, subject: _Subject) -> Truth:
    value = subject.value
    if not isinstance(value, Record | OneOf):
        return _undecided(frame, pattern, subject)
    record, truth = _option_named(frame, pattern["type"], value)
    if record is None:
        return truth and _undecided(frame, pattern, subject)
    prefix = f"{record.variant}::" if record.variant else ""
    if pattern.kind == "struct_pattern":
        fields = [field for field in pattern.children[1:] if field.kind == "field_pattern"]
        return all_of([truth, *(_field(frame, field, *subject.part(prefix + field.name)) for field in fields)])
    positions = _positions(pattern.children[1:], len(record.fields))
    if positions is None:
        return _undecided(frame, pattern, subject)
    numbered = [(inner, key) for inner, key in positions if isinstance(key, int)]
    return all_of([truth, *(match(frame, inner, *subject.part(f"{prefix}{key}")) for inner, key in numbered)])


def _field(frame: Frame, field: Node, value: Value, place: Ref | None) -> Truth:
    if explicit := field.get("pattern"):
        return match(frame, explicit, value, place)
    if place and _is_ref_mut(field):
        frame.variables[field.name] = place
    else:
        frame.bind(field.name, value, is_mutable=field.child("mutable_specifier") is not None)
    return True


def _option_named(frame: Frame, path: Node, value: Record | OneOf) -> tuple[Record | None, Truth]:
    """The variant that the pattern names, if the value may be it, and whether the value is."""
    if isinstance(value, Record) and value.variant is None:
        return value, True
    names = tuple(segment.name for segment in segments(path))
    item, _ = resolve(frame.scope, names, value=True)
    name = item.name if isinstance(item, VariantOf) else names[-1]
    options = variants_of(value)
    if name not in frame.types.variants(options[0].type):
        return None, frame.unknown(path, "is not a variant that is known")
    record = next((option for option in options if option.variant == name), None)
    if record is None:
        return None, False
    return record, Unknown(value.doubt) if isinstance(value, OneOf) else True


def _undecided(frame: Frame, pattern: Node, subject: _Subject) -> Truth:
    unknown = Unknown(frame.doubt(getattr(subject.value, "length", subject.value), pattern))
    frame.machine.forget([subject.value], unknown.doubt)
    if subject.place and (subject.is_borrowed or binds_ref_mut(pattern)):
        frame.machine.forget([subject.place], unknown.doubt)
    nodes = list(descendants(pattern))
    has_mut = any(node.kind == "mutable_specifier" for node in nodes)
    for node in nodes:
        if node.kind in ("identifier", "shorthand_field_identifier") and not _is_item(frame, node):
            frame.bind(node.text, unknown, is_mutable=has_mut)
    return unknown


def _range(frame: Frame, pattern: Node, value: Value) -> Truth:
    ends = [(pattern.get("left"), ">="), (pattern.get("right"), "<" if ".." in pattern.tokens() else "<=")]
    return all_of([compare(frame, pattern, operator, value, frame.plain(end)) for end, operator in ends if end])


def _constant(frame: Frame, pattern: Node, value: Value) -> Truth:
    if isinstance(value, Record | OneOf) and pattern.kind in ("identifier", "scoped_identifier"):
        record, truth = _option_named(frame, pattern, value)
        is_a_variant = record is not None or truth is False
        if is_a_variant:
            return truth
    return compare(frame, pattern, "==", value, frame.plain(pattern, Type()))
