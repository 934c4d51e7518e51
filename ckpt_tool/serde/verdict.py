"""serde's verdict on a value, with every problem where serde stops at the first."""

import math
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum, auto

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join
from ckpt_tool.serde import types
from ckpt_tool.serde.types import Enum, Field, Json, Known, Struct, Type, Variant
from ckpt_tool.serde.values import JsonNode, Object, emptied, is_number

_F32_OVERFLOW = 2.0**128 - 2.0**103  # halfway from the largest f32 to the next power of two
_SURROGATE = re.compile("[\ud800-\udfff]")


class Kind(StrEnum):
    """What a problem is."""

    MISSING = auto()
    WRONG_TYPE = auto()
    REPEATED = auto()
    DENIED = auto()
    """An unknown field under `deny_unknown_fields`."""
    UNREADABLE = auto()
    """NaN, a number beyond f64, or half a surrogate pair."""
    # Burn loads a file that has only these.
    IGNORED = auto()
    BECOMES_INFINITE = auto()
    BECOMES_NONE = auto()
    """An absent `Option` whose default is `Some`."""
    UNCHECKED = auto()


REFUSALS = frozenset({Kind.MISSING, Kind.WRONG_TYPE, Kind.REPEATED, Kind.DENIED, Kind.UNREADABLE})


class Problem(NamedTuple):
    """One thing that serde refuses, or reads in a way that may surprise."""

    kind: Kind
    node: JsonNode
    """For an absent field: its path, the line of its object, and that object."""
    expected: Type | None = None
    owner: Struct | None = None
    field: Field | None = None
    absent: tuple[str, ...] = ()
    """For an unknown field: those of its struct that the object lacks."""


def judge(node: JsonNode, of: Type) -> list[Problem]:
    """Everything that is wrong with the value, or worth knowing, when it is read as this type."""
    problems = list(_read(node, of))
    # NaN is a syntax error, so it counts even in a field that is skipped.
    told = {problem.node.path for problem in problems if problem.kind is Kind.UNREADABLE}
    untold = [part for part in node.walk() if _is_word(part.value) and part.path not in told]
    return problems + [Problem(Kind.UNREADABLE, part) for part in untold]


def judge_untyped(node: JsonNode) -> list[Problem]:
    """What is wrong whichever struct reads it."""
    problems = []
    for part in node.walk():
        problems += [Problem(Kind.UNREADABLE, part)] if _is_unreadable(part.value) else _repeats(part)
    return problems


def loads(value: Json, of: Type) -> bool:
    """Whether serde reads the value as this type."""
    return not any(problem.kind in REFUSALS for problem in _read(JsonNode(value), of))


def keys_of(struct: Struct) -> dict[str, Field]:
    """Every key that the struct reads, with aliases and the fields of flattened structs."""
    keys: dict[str, Field] = {}
    for field in struct.written:
        if not field.flatten:
            keys |= dict.fromkeys((field.key, *field.aliases), field)
        elif isinstance(field.type, Struct):
            keys |= keys_of(field.type)
    return keys


def variant_named(of: Enum, name: Json) -> Variant | None:
    """The variant that serde takes for this name."""
    for variant in of.variants:
        if name == variant.key or name in variant.aliases:
            return variant
    others = (variant for variant in of.variants if variant.is_other)
    return next(others, None) if isinstance(name, str) else None


def _read(node: JsonNode, of: Type) -> Iterable[Problem]:
    value = node.value
    match of:
        case types.Unknown():
            return [Problem(Kind.UNCHECKED, node, of)]
        case _ if _is_unreadable(value):
            return [Problem(Kind.UNREADABLE, node)]
        case types.Plain("Value"):
            return [Problem(Kind.UNREADABLE, part) for part in node.walk() if _is_unreadable(part.value)]
        case types.Option(item):
            return [] if value is None else _read(node, item)
        case Enum():
            return _read_enum(node, of)
        case types.Map() if isinstance(value, dict):
            return _read_map(node, of)
        case Struct() if isinstance(value, dict):
            return _read_struct(node, of)
    return _read_list(node, of) if isinstance(value, list) else _read_scalar(node, of)


def _read_list(node: JsonNode, of: Type) -> Iterator[Problem]:
    if isinstance(of, Struct) and _takes_list(of, len(node.value)):
        for index, field in enumerate(of.written[: len(node.value)]):
            yield from _read_field(node.child(index), of, field)
        return
    items = item_types(of, node.value) if isinstance(of, types.Vec | types.Array | types.Tuple) else None
    if items is None:
        yield Problem(Kind.WRONG_TYPE, node, of)
    for index, item in enumerate(items or ()):
        yield from _read(node.child(index), item)


def _read_scalar(node: JsonNode, of: Type) -> Iterator[Problem]:
    if isinstance(of, types.Float) and is_number(node.value):
        if of.name == "f32" and abs(node.value) >= _F32_OVERFLOW:
            yield Problem(Kind.BECOMES_INFINITE, node, of)
    elif not _is_scalar(node.value, of):
        yield Problem(Kind.WRONG_TYPE, node, of)


def item_types(of: types.Vec | types.Array | types.Tuple, value: Json) -> list[Type] | None:
    """The type of each item; None if the value is not a list of the right length."""
    if not isinstance(value, list):
        return None
    if isinstance(of, types.Tuple):
        return list(of.items) if len(of.items) == len(value) else None
    return [of.item] * len(value) if isinstance(of, types.Vec) or of.length == len(value) else None


def _is_scalar(value: Json, of: Type) -> bool:
    match of:
        case types.Int():
            return type(value) is int and of.bounds[0] <= value <= of.bounds[1]
        case types.Plain("bool"):
            return isinstance(value, bool)
        case types.Plain("String" | "char"):
            return isinstance(value, str) and (of.name == "String" or len(value) == 1)
        case types.Plain("()"):
            return value is None
    return False


def _is_word(value: Json) -> bool:
    """Whether it is spelt `NaN` or `inf`, as against a number that is too large."""
    return isinstance(value, float) and not math.isfinite(value) and not getattr(value, "text", "")[-1:].isdigit()


def _is_unreadable(value: Json) -> bool:
    if isinstance(value, str):
        return bool(_SURROGATE.search(value))
    if type(value) is int:
        return value.bit_length() > 1024
    return isinstance(value, float) and not math.isfinite(value)


def _takes_list(struct: Struct, length: int) -> bool:
    fields = struct.written
    has_flatten = any(field.flatten for field in fields)
    return not has_flatten and length <= len(fields) and all(field.may_be_absent for field in fields[length:])


def _repeats(node: JsonNode) -> list[Problem]:
    repeats = node.value.repeats if isinstance(node.value, Object) else []
    keys = dict.fromkeys(repeat.key for repeat in repeats if repeat.key in node.value)
    return [Problem(Kind.REPEATED, node.child(key)) for key in keys]


def _read_map(node: JsonNode, of: types.Map) -> Iterator[Problem]:
    for key in node.value:
        child = node.child(key)
        as_value: Json = key
        if isinstance(of.key, types.Int | types.Float) and re.fullmatch(r"0|-?[1-9][0-9]{0,39}", key):
            as_value = int(key)
        elif isinstance(of.key, types.Float) and re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?", key):
            as_value = float(key)
        elif of.key == types.BOOL:
            as_value = {"true": True, "false": False}.get(key, key)
        yield from _read(child._replace(value=as_value), of.key)
        yield from _read(child, of.value)


def _read_struct(node: JsonNode, struct: Struct) -> Iterator[Problem]:
    known = keys_of(struct)
    given: dict[str, Field] = {}
    for key in filter(known.__contains__, node.value):
        if known[key].key in given:
            yield Problem(Kind.REPEATED, node.child(key))  # once by its name, once by an alias
        given[known[key].key] = known[key]
        yield from _read_field(node.child(key), struct, known[key])
    known_paths = {join(node.path, key) for key in known}
    yield from (problem for problem in _repeats(node) if problem.node.path in known_paths)

    absent = {field.key: field for field in known.values() if field.key not in given}
    for key, field in absent.items():
        where = node._replace(path=join(node.path, key))
        if field.is_required:
            yield Problem(Kind.MISSING, where, field.type, struct, field)
        elif struct.is_config and field.default not in (None, Known(None)):
            yield Problem(Kind.BECOMES_NONE, where, field.type, struct, field)
    yield from _read_rest(node, struct, [key for key in node.value if key not in known], tuple(absent))


def _read_field(node: JsonNode, struct: Struct, field: Field) -> Iterator[Problem]:
    for problem in _read(node, field.type):
        yield problem if problem.owner else problem._replace(owner=struct, field=field)


def _read_rest(node: JsonNode, struct: Struct, keys: list[str], absent: tuple[str, ...]) -> Iterator[Problem]:
    """The keys that no field names."""
    takers = list(_open_ended(struct))
    for field in takers:
        if isinstance(field.type, types.Map) or field.type == types.Plain("Value"):
            yield from _read_field(node._replace(value=_only(node.value, keys)), struct, field)
        else:
            unknown = types.Unknown(types.spelling(field.type), "it is flattened into its parent", field.place)
            yield Problem(Kind.UNCHECKED, node._replace(path=join(node.path, field.name)), unknown, struct, field)
    if takers:
        return
    usual = Kind.DENIED if struct.denies_unknown else Kind.IGNORED
    for key in keys:
        kind = Kind.UNREADABLE if _is_unreadable(key) else usual
        yield Problem(kind, node.child(key), owner=struct, absent=absent)


def _open_ended(struct: Struct) -> Iterator[Field]:
    for field in struct.fields:
        if field.flatten:
            yield from _open_ended(field.type) if isinstance(field.type, Struct) else [field]


def _only(value: dict[str, Json], keys: list[str]) -> Object:
    made = emptied(value)
    made.update((key, value[key]) for key in keys)
    return made


def _read_enum(node: JsonNode, of: Enum) -> Iterator[Problem]:
    if of.untagged:
        tries = [list(_read(node, variant.payload or types.Plain("()"))) for variant in of.variants]
        fitting = (tried for tried in tries if not any(problem.kind in REFUSALS for problem in tried))
        yield from next(fitting, [Problem(Kind.WRONG_TYPE, node, of)])
    elif of.tag is not None:
        yield from _read_tagged(node, of, of.tag)
    elif isinstance(node.value, dict) and len(node.value) == 1 and not _repeats(node):
        name = next(iter(node.value))
        variant = variant_named(of, name)
        if variant is None:
            yield Problem(Kind.WRONG_TYPE, node, of)
        else:
            yield from _read(node.child(name), variant.payload or types.Plain("()"))
    elif (variant := variant_named(of, node.value)) is None or variant.payload is not None:
        yield Problem(Kind.WRONG_TYPE, node, of)


def _read_tagged(node: JsonNode, of: Enum, tag: str) -> Iterator[Problem]:
    def missing(key: str, expected: Type) -> Problem:
        return Problem(Kind.MISSING, node._replace(path=join(node.path, key)), expected)

    names = Enum(of.name, tuple(Variant(variant.key) for variant in of.variants), of.place)
    if not isinstance(node.value, dict):
        yield Problem(Kind.WRONG_TYPE, node, of)
    elif tag not in node.value:
        yield missing(tag, names)
    elif (variant := variant_named(of, node.value[tag])) is None:
        yield Problem(Kind.WRONG_TYPE, node.child(tag), names)
    else:
        yield from (problem for problem in _repeats(node) if problem.node.path == join(node.path, tag))
        if of.content is None and variant.payload is not None:
            rest = _only(node.value, [key for key in node.value if key != tag])
            yield from _read(node._replace(value=rest), variant.payload)
        elif of.content in node.value:
            yield from _read(node.child(of.content or ""), variant.payload or types.Plain("()"))
        elif variant.payload is not None and not isinstance(variant.payload, types.Option):
            yield missing(of.content or "", variant.payload)
