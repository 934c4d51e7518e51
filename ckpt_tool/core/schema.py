"""A model as far as its source tells: a tree, since a list's length, an option or a variant may be left open."""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import Any

from ckpt_tool.core.checkpoint import ModuleFacts
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.names import join
from ckpt_tool.core.tensor import Shape


class ReasonKind(Enum):
    """Where an unknown value comes from. Code decides on this, never on the sentence."""

    OTHER = auto()
    ARGUMENT = auto()
    """A parameter of the function at which the reading started."""
    COMMAND_LINE = auto()
    """The program's arguments or its environment."""
    CONFIG_FILE = auto()
    """A config that `Config::load` reads from a file which is not at hand."""
    DATA_FILE = auto()
    """Any other file that the program reads and that is not at hand."""
    OTHER_THREAD = auto()
    """What a lock or a channel gives."""
    NOT_FOLLOWED = auto()
    """The result of a call that was passed over, since it should not bear on the model."""
    NO_SOURCE = auto()
    """A type from a crate that is not on disk."""


class Choice(NamedTuple):
    """An `if` or a `match` that the program decides at run time."""

    subject: str
    """What is tested: a name, an enum or the text of a condition."""
    options: tuple[str, ...]
    """`true` and `false`, the variants, or the patterns of the arms."""
    place: Place | None


class UnknownReason(NamedTuple):
    """Why something is not known, and the flag that would settle it."""

    reason: str
    place: Place | None = None
    hint: str | None = None
    kind: ReasonKind = ReasonKind.OTHER
    choice: Choice | None = None
    """Set if the value is one of several that this choice picks from."""


class Leaf(NamedTuple):
    """A saved tensor. It has a doubt if a size is not known."""

    shape: Shape
    dtype: DType
    doubt: UnknownReason | None = None


class Member(NamedTuple):
    name: str
    schema: "Schema"
    place: Place | None = None
    """None inside Burn's own layers and in lists: the nearest field above is what the user can edit."""


class Branch(NamedTuple):
    """A struct, an enum with its one active variant, or (with no type name) a list or tuple."""

    type_name: str | None
    members: tuple[Member, ...]
    settings: Mapping[str, Any] | None = None
    is_enum: bool = False
    is_tuple: bool = False
    open_settings: tuple[str, ...] = ()
    """Those of a Burn layer whose values are not known."""
    facts: ModuleFacts | None = None


class OpenList(NamedTuple):
    item: "Schema"
    doubt: UnknownReason


class OpenOption(NamedTuple):
    item: "Schema"
    doubt: UnknownReason


class OpenEnum(NamedTuple):
    type_name: str
    variants: tuple[Member, ...]
    doubt: UnknownReason


class Hole(NamedTuple):
    """A part of which not even the names are known."""

    doubt: UnknownReason


Schema = Leaf | Branch | OpenList | OpenOption | OpenEnum | Hole

NOTHING = Branch(None, ())


def parts(schema: Schema) -> tuple[Schema, ...]:
    if isinstance(schema, Branch):
        return tuple(member.schema for member in schema.members)
    if isinstance(schema, OpenEnum):
        return tuple(member.schema for member in schema.variants)
    return (schema.item,) if isinstance(schema, OpenList | OpenOption) else ()


def leaves(schema: Schema) -> Iterator[Leaf]:
    if isinstance(schema, Leaf):
        yield schema
    for part in parts(schema):
        yield from leaves(part)


def doubts(schema: Schema) -> Iterator[UnknownReason]:
    if not isinstance(schema, Branch) and schema.doubt:
        yield schema.doubt
    for part in parts(schema):
        yield from doubts(part)


def open_settings(schema: Schema, path: str = "") -> Iterator[str]:
    """Their dotted names, in the parts of the model that are certain to be there."""
    if isinstance(schema, Branch):
        yield from (join(path, name) for name in schema.open_settings)
        for member in schema.members:
            yield from open_settings(member.schema, join(path, member.name))


def may_hold_tensors(schema: Schema) -> bool:
    return isinstance(schema, Leaf | Hole) or any(map(may_hold_tensors, parts(schema)))


def is_settled(schema: Schema) -> bool:
    """Whether every tensor's name and shape is known."""
    if isinstance(schema, Leaf):
        return schema.doubt is None
    if isinstance(schema, Branch):
        return all(map(is_settled, parts(schema)))
    return not may_hold_tensors(schema)


def covers(general: Schema, special: Schema) -> bool:
    """Whether `special` is one of the models that `general` allows. Both describe the same type."""
    match general:
        case Hole():
            return True
        case Leaf():
            return isinstance(special, Leaf) and _covers_shape(general.shape, special.shape)
        case OpenOption():
            inner = special.item if isinstance(special, OpenOption) else special
            return inner == NOTHING or covers(general.item, inner)
        case OpenList():
            return isinstance(special, Branch | OpenList) and all(covers(general.item, item) for item in parts(special))
        case OpenEnum():
            return _covers_variants(general, special)
    if not isinstance(special, Branch):
        return not may_hold_tensors(general) and not may_hold_tensors(special)
    return _covers_members(general, special)


def _covers_shape(general: Shape, special: Shape) -> bool:
    if len(general) != len(special):
        return False
    return all(size is None or size == other for size, other in zip(general, special, strict=True))


def _covers_variants(general: OpenEnum, special: Schema) -> bool:
    if not isinstance(special, Branch | OpenEnum):
        return False
    allowed = {member.name: member.schema for member in general.variants}
    taken = special.members if isinstance(special, Branch) else special.variants
    return all(variant.name in allowed and covers(allowed[variant.name], variant.schema) for variant in taken)


def _covers_members(general: Branch, special: Branch) -> bool:
    if not (general.settings or {}).items() <= (special.settings or {}).items():
        return False
    ours = {member.name: member.schema for member in general.members}
    theirs = {member.name: member.schema for member in special.members}
    return all(covers(ours.get(name, NOTHING), theirs.get(name, NOTHING)) for name in ours.keys() | theirs.keys())
