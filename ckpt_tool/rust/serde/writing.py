"""A value as serde would write it."""

import math

from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.interpreter.values import Float, Items, Record, Value, to_f32
from ckpt_tool.rust.serde import layout
from ckpt_tool.serde.types import Json

_MOST_VALUES = 10_000


class NotKnown(Exception):
    """Part of the value is unknown, or is not written in a way that we know."""


def to_json(value: Value) -> Json:
    """The JSON that serde would write. Raises `NotKnown`."""
    return _Writer().write(value)


class _Writer:
    def __init__(self) -> None:
        self._count = 0

    def write(self, value: Value) -> Json:
        self._count += 1
        if self._count > _MOST_VALUES:
            raise NotKnown
        match value:
            case bool():
                return value
            case str():
                return str(value)
            case int():
                return int(value)
            case Float():
                return _number(value)
            case Items(items, kind):
                return list(map(self.write, items)) if items or kind == "list" else None
            case Record(of, variant, fields) if of.head == "Option":
                return self.write(fields["0"]) if variant == "Some" else None
            case Record(of) if isinstance(of.head, TypeDef):
                return self._record(of.head, value)
        raise NotKnown

    def _record(self, definition: TypeDef, record: Record) -> Json:
        variant, options = definition.variants[record.variant], layout.of_type(definition)
        content = self._fields(definition, record)
        body: Json = content
        if "0" in content or layout.is_transparent(definition):
            body = next(iter(content.values())) if len(content) == 1 else list(content.values())
        if not definition.is_enum or "untagged" in options:
            return body if variant.node.get("body") else None
        key = layout.variant_key(definition, variant)
        if "tag" not in options:
            return {key: body} if variant.node.get("body") else key
        if "content" in options and content:
            body = {options["content"].string: body}
        if not isinstance(body, dict):
            raise NotKnown
        return {options["tag"].string: key} | body

    def _fields(self, definition: TypeDef, record: Record) -> dict[str, Json]:
        variant = definition.variants[record.variant]
        content: dict[str, Json] = {}
        for name, field in variant.fields.items():
            own = layout.of_field(definition, field)
            if layout.is_skipped(own):
                continue
            if name not in record.fields or (own.keys() | layout.of_type(definition).keys()) & layout.OWN_READERS:
                raise NotKnown
            written = self.write(record.fields[name])
            if "flatten" in own and isinstance(written, dict):
                content |= written
            else:
                content[layout.field_key(definition, variant, field)] = written
        return content


def _number(value: Float) -> float:
    """An `f32` is written with the fewest digits that give it back."""
    number = value.narrow if value.wide is None else value.wide
    if number is None or not math.isfinite(number):
        raise NotKnown
    if value.wide is not None:
        return number
    candidates = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return next((short for short in candidates if to_f32(short) == number), number)
