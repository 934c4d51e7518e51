"""Reading the fields that several verbs have in common. A mistake is reported at its line."""

import math
from collections.abc import Iterator
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.dtype import BY_LABEL, DType, parse_dtype
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.pattern import Pattern, Template
from ckpt_tool.core.toml import Table

_WRITABLE = [label.lower() for label, dtype in BY_LABEL.items() if dtype.bits in (8, 16, 32, 64) and label != "C64"]


def writable_dtype(text: str) -> DType:
    """A dtype that a rule can make, as a person types it."""
    dtype = parse_dtype(text)
    if dtype is None or dtype.label.lower() not in _WRITABLE:
        raise CkptError(f"cannot make {text!r} values", hint=f"Choose from {', '.join(_WRITABLE)}.")
    return dtype


def rename_pair(old: str, new: str) -> tuple[Pattern, Template]:
    """A pattern, and a new name that uses no capture but the pattern's."""
    pattern = Pattern(old)
    return pattern, template(new, pattern)


def template(text: str, *sources: Pattern) -> Template:
    """A new name that each of the patterns can fill."""
    name = Template(text)
    for source in sources:
        name.require_captures_of(source)
    return name


def pattern(table: Table, key: str) -> Pattern:
    """The one pattern under `key`."""
    return Pattern(table.require(key, str))


def patterns(table: Table, key: str) -> tuple[Pattern, ...]:
    """One pattern, or a list of them."""
    texts = table.one_or_many(key, str)
    if not texts or not all(texts):
        table.fail(key, f"{key} has an empty pattern", 'Name some tensors, or write "**" for all.')
    return tuple(map(Pattern, texts))


def axis(table: Table) -> int:
    """The axis, which is the first unless one is given."""
    return table.get("axis", int) or 0


def sizes(table: Table, key: str, least: int = 0) -> tuple[int, ...]:
    """A list of whole numbers, none below `least`."""
    table.require(key, list)
    found = tuple(table.one_or_many(key, int))
    if not all(least <= size < 2**63 for size in found):
        table.fail(key, f"{key} has a size out of range: {list(found)}")
    if key == "shape" and len(found) > limits.RANK:
        table.fail(key, f"a shape has at most {limits.RANK} axes")
    return found


def count(table: Table, key: str) -> int | None:
    """A whole number above zero, if the key is there."""
    value = table.get(key, int)
    if value is not None and value < 1:
        table.fail(key, f"{key} must be at least 1, not {value}")
    return value


def number(table: Table, key: str) -> int | float:
    """A finite number."""
    value = table.require(key, float)
    if not (abs(value) < 2**63 if isinstance(value, int) else math.isfinite(value)):
        table.fail(key, f"{key} is out of range: {value}")
    return value


def choice(table: Table, key: str, options: tuple[str, ...], default: str | None = None) -> Any:
    """One of a few words."""
    value = table.content.get(key, default)
    if value != default and value not in options:
        table.fail(key, f"unknown {key} {value!r}", "Write " + " or ".join(f'"{word}"' for word in options) + ".")
    return value


def entries(table: Table, verb: str) -> Iterator[tuple[str, Any]]:
    """The lines `verb."name" = value`. `rename.fc.weight = ...` means the same with and without the quotes."""
    if not isinstance(table.content[verb], dict) or not table.content[verb]:
        table.fail(verb, f"{verb} needs a name", f'Write {verb}."name" = ...')
    pending = list(reversed(table.content[verb].items()))
    while pending:
        key, value = pending.pop()
        if verb != "rename" or isinstance(value, str):
            yield key, value
        elif isinstance(value, dict) and value:
            pending += [(f"{key}.{inner}", item) for inner, item in reversed(value.items())]
        else:
            table.fail(f"rename.{key}", f"the new name of {key!r} must be text in quotes, not {value!r}")
