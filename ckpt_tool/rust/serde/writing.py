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
    return _Writer().write(value)


class _Writer:
    def __init__(self) -> None:
        self._count = 0

    def write(self, value: Value) -> Json:
        self._count += 1
        if self._count > _MOST_VALUES:
            raise NotKnown
        match value:
            case bool() | str():
                return value
            case int():
                return int(value)
            case Float(wide, narrow) if math.isfinite(number := (narrow or 0.0) if wide is None else wide):
                return _shortest_f32(number) if wide is None else number
            case Items(items, kind):
                return list(map(self.write, items)) if items or kind == "list" else None
            case Record(of, variant, fields) if of.head == "Option":
                return self.write(fields["0"]) if variant == "Some" else None
            case Record(of) if isinstance(of.head, TypeDef):
                return self._record(of.head, value)
        raise NotKnown

    def _record(self, definition: TypeDef, record: Record) -> Json:
        variant, options = definition.variants[record.variant], layout.of_type(definition)
        content: dict[str, Json] = {}
        for name, field in variant.fields.items():
            own = layout.of_field(definition, field)
            if layout.is_skipped(own):
                continue
            if name not in record.fields or own.keys() & layout.OWN_READERS or options.keys() & layout.OWN_READERS:
                raise NotKnown
            written = self.write(record.fields[name])
            is_flat = "flatten" in own and isinstance(written, dict)
            content |= written if is_flat else {layout.field_key(definition, variant, field): written}
        body: Json = content
        if "0" in content or layout.is_transparent(definition):
            body = next(iter(content.values())) if len(content) == 1 else list(content.values())
        if not definition.is_enum or "untagged" in options:
            return body if variant.node.get("body") else None
        key = layout.variant_key(definition, variant)
        if tag := options.get("tag"):
            body = {options["content"].string: body} if "content" in options and content else body
            if not isinstance(body, dict):
                raise NotKnown
            return {tag.string: key} | body
        return {key: body} if variant.node.get("body") else key


def _shortest_f32(number: float) -> float:
    candidates = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return next((each for each in candidates if to_f32(each) == number), number)
