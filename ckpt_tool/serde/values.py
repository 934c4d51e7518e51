"""JSON values that remember their lines and spellings, and are otherwise plain dicts, lists and numbers."""

import json
import math
from collections.abc import Iterator

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import is_index, join
from ckpt_tool.serde.types import Json


class Repeat(NamedTuple):
    """An earlier appearance of a key. The object holds the last."""

    key: str
    value: Json
    line: int


class Object(dict[str, Json]):
    """A JSON object, with the line of each key."""

    def __init__(self, line: int | None = None) -> None:
        super().__init__()
        self.line = line
        self.lines: dict[str, int] = {}
        self.repeats: list[Repeat] = []


class List(list[Json]):
    """A JSON list, with the line of each item."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[int] = []


class Number(float):
    """A number that serde takes for a float. It is written back as it was spelt, so no digit is lost."""

    text: str

    def __new__(cls, text: str) -> "Number":
        number = super().__new__(cls, text)
        number.text = text
        return number


class Flaw(NamedTuple):
    """Something that serde_json refuses, and that writing the value out again removes."""

    what: str
    line: int


class JsonNode(NamedTuple):
    """A value, and where it stands in its file."""

    value: Json
    path: str = ""
    line: int | None = None

    def child(self, key: str | int) -> "JsonNode":
        line = self.line
        if isinstance(self.value, Object):
            line = self.value.lines.get(str(key), line)
        elif isinstance(self.value, List):
            line = self.value.lines[int(key)]
        return JsonNode(self.value[key], join(self.path, str(key)), line)

    def children(self) -> Iterator[tuple[str | int, "JsonNode"]]:
        if isinstance(self.value, dict):
            yield from ((key, self.child(key)) for key in self.value)
        elif isinstance(self.value, list):
            yield from ((index, self.child(index)) for index in range(len(self.value)))

    def walk(self) -> Iterator["JsonNode"]:
        yield self
        for _, child in self.children():
            yield from child.walk()

    def fields(self) -> Iterator["JsonNode"]:
        """The values that a reader takes in at a glance: everything but sections, and lists of sections."""
        items = self.value if isinstance(self.value, list) else [self.value]
        if any(isinstance(item, dict) and item for item in items):
            for _, child in self.children():
                yield from child.fields()
        elif self.path:
            yield self


def key_in(container: Json, segment: str) -> str | int | None:
    """What a path's segment addresses in an object or list, if anything."""
    if isinstance(container, dict):
        return segment if segment in container else None
    if isinstance(container, list) and is_index(segment) and int(segment) < len(container):
        return int(segment)
    return None


def emptied(like: dict[str, Json]) -> Object:
    """An object to take this one's place, with its lines and repeats but none of its fields."""
    made = Object()
    if isinstance(like, Object):
        made.line, made.lines, made.repeats = like.line, dict(like.lines), list(like.repeats)
    return made


def refilled(like: list[Json], items: list[Json]) -> list[Json]:
    """These items, on the lines of the list that they replace."""
    if not isinstance(like, List) or len(items) != len(like):
        return items
    made = List()
    made.extend(items)
    made.lines = list(like.lines)
    return made


def copied(value: Json) -> Json:
    """A deep copy that keeps the lines."""
    if isinstance(value, dict):
        made = emptied(value)
        made.update((key, copied(item)) for key, item in value.items())
        return made
    return refilled(value, [copied(item) for item in value]) if isinstance(value, list) else value


def is_number(value: Json) -> bool:
    """Whether it is an integer or a float. In Python, `True` is an integer too."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_variant(value: Json) -> bool:
    """Whether it looks like an enum with a payload, such as `{"Norm": 1.0}`."""
    return isinstance(value, dict) and len(value) == 1 and next(iter(value))[:1].isupper()


def same(a: Json, b: Json) -> bool:
    """Equality under which `true` is not 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and bool(a == b or (a != a and b != b))


def plain(value: Json) -> Json:
    """The value in strict JSON's terms: a number that JSON cannot hold becomes its spelling."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else one_line(value)
    return value


def one_line(value: Json) -> str:
    """The value as JSON on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{one_line(key)}: {one_line(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(one_line, value)) + "]"
    if isinstance(value, Number):
        return value.text
    if isinstance(value, float) and math.isfinite(value):
        return _float_text(value)
    # Half a surrogate pair has no UTF-8 form, so it stays an escape.
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()


def brief(value: Json, most: int = 60) -> str:
    """The value as JSON, cut to this many characters."""
    text = one_line(value)
    return text if len(text) <= most else text[: most - 1] + "…"


def pretty(value: Json, indent: str = "") -> str:
    """The text that Burn's `save` writes."""
    if not value or not isinstance(value, dict | list):
        return one_line(value)
    inner = indent + "  "
    if isinstance(value, dict):
        rows = ",\n".join(f"{inner}{one_line(key)}: {pretty(item, inner)}" for key, item in value.items())
        return f"{{\n{rows}\n{indent}}}"
    rows = ",\n".join(inner + pretty(item, inner) for item in value)
    return f"[\n{rows}\n{indent}]"


def _float_text(value: float) -> str:
    """serde_json keeps decimals down to 0.00001, and pads no exponent."""
    digits, _, exponent = repr(value).partition("e")
    if not exponent:
        return digits
    from decimal import Decimal

    return format(Decimal(repr(value)), "f") if int(exponent) == -5 else f"{digits}e{int(exponent)}"
