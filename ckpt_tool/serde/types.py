"""The types that serde reads a config into.

Wrappers that serde sees through (`Box`, `Arc`, aliases, newtype structs) have no node: use what they wrap.
"""

from typing import Any, Literal, TypeAlias

from ckpt_tool.core.fields import Fields
from ckpt_tool.core.finding import Place

Json: TypeAlias = Any
"""None, bool, int, float, str, or a list or dict of them, laid out as serde_json writes the value."""


class _ByValue(Fields):
    """Equal if the class and the fields are."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, vars(self).values()))})"


class Int(_ByValue):
    """An integer type, by its name in Rust."""

    name: str = "usize"

    @property
    def bounds(self) -> tuple[int, int]:
        bits = 64 if self.name.endswith("size") else int(self.name[1:])
        if self.name.startswith("u"):
            return 0, 2**bits - 1
        return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1


class Float(_ByValue):
    """`f32` or `f64`."""

    name: str = "f64"


class Plain(_ByValue):
    """`Value` is serde_json's, which takes anything."""

    name: Literal["bool", "String", "char", "()", "Value"]


class Option(_ByValue):
    """`Option<item>`."""

    item: "Type"


class Vec(_ByValue):
    """Any sequence or set of free length."""

    item: "Type"


class Array(_ByValue):
    """`[item; length]`."""

    item: "Type"
    length: int


class Tuple(_ByValue):
    """A tuple, or a tuple struct."""

    items: tuple["Type", ...]


class Map(_ByValue):
    """Any map, which JSON writes as an object."""

    key: "Type"
    value: "Type"


class Unknown(_ByValue):
    """A type whose way of reading is not known, such as one with its own `impl Deserialize`."""

    name: str
    reason: str = "its definition was not found"
    place: Place | None = None


class Known(_ByValue):
    """A default whose value is known."""

    value: Json


class SameAs(_ByValue):
    """A default that is another field of the same struct, as a pool's stride is its kernel size."""

    field: str


class Unevaluated(_ByValue):
    """A default whose Rust expression could not be worked out."""

    expression: str


Default: TypeAlias = Known | SameAs | Unevaluated


class Field(_ByValue):
    """A field of a struct, with what its attributes say."""

    name: str
    """As Rust spells it, without `r#`."""
    type: "Type"
    default: Default | None = None
    """From `#[config(default)]`, `#[serde(default)]` or `impl Default`. By itself it does not let a file omit it."""
    place: Place | None = None
    may_be_absent: bool = False
    """`#[serde(default)]`, on the field or its struct. An `Option` may be absent without it."""
    renamed: str | None = None
    aliases: tuple[str, ...] = ()
    flatten: bool = False

    @property
    def key(self) -> str:
        return self.renamed or self.name

    @property
    def is_required(self) -> bool:
        """Whether a file must have it."""
        return not (self.may_be_absent or isinstance(self.type, Option))


class Struct(Fields):
    """Mutable, so that a type can contain itself: make it first, then give it its fields."""

    name: str
    fields: tuple[Field, ...] = ()
    """In the order of their declarations, without those that `#[serde(skip)]` hides."""
    place: Place | None = None
    is_config: bool = True
    """Made by Burn's `#[derive(Config)]`, which ignores `#[serde]` attributes on fields; else by serde's derive."""
    is_burns: bool = False
    denies_unknown: bool = False

    def __repr__(self) -> str:
        return f"Struct({self.name})"

    def field(self, name: str) -> Field | None:
        return next((field for field in self.fields if field.name == name), None)

    @property
    def arguments(self) -> tuple[Field, ...]:
        """What the derived `new` takes."""
        return tuple(field for field in self.fields if _group(field) == 0)

    @property
    def written(self) -> tuple[Field, ...]:
        """The fields in the order of a saved file. Burn writes the required, then options, then the defaulted."""
        return tuple(sorted(self.fields, key=_group)) if self.is_config else self.fields


def _group(field: Field) -> int:
    """0 for a required field, 1 for an option, and 2 for a field with a default."""
    if field.default is not None:
        return 2
    return 1 if isinstance(field.type, Option) else 0


class Variant(_ByValue):
    """A variant of an enum, with what its attributes say."""

    name: str
    payload: "Type | None" = None
    """None for `A`; the type for `A(T)`; a `Tuple` for `A(T, U)`; a `Struct` with `is_config=False` for `A { x }`."""
    renamed: str | None = None
    aliases: tuple[str, ...] = ()
    is_other: bool = False
    """`#[serde(other)]`."""
    has_named_fields: bool = False
    """True for `A { x }`, as against `A(SomeStruct)`."""

    @property
    def key(self) -> str:
        return self.renamed or self.name


class Enum(Fields):
    """Mutable for the same reason as `Struct`. `tag`, `content` and `untagged` are serde's attributes."""

    name: str
    variants: tuple[Variant, ...] = ()
    place: Place | None = None
    is_burns: bool = False
    tag: str | None = None
    content: str | None = None
    untagged: bool = False

    def __repr__(self) -> str:
        return f"Enum({self.name})"

    def variant(self, name: str) -> Variant | None:
        return next((variant for variant in self.variants if variant.name == name), None)


Type: TypeAlias = Int | Float | Plain | Option | Vec | Array | Tuple | Map | Struct | Enum | Unknown

BOOL = Plain("bool")
STRING = Plain("String")

PRIMITIVES: dict[str, Type] = {
    **{sign + bits: Int(sign + bits) for sign in "iu" for bits in ("8", "16", "32", "64", "128", "size")},
    "f32": Float("f32"),
    "f64": Float("f64"),
    "bool": BOOL,
    "char": Plain("char"),
    "String": STRING,
    "PathBuf": STRING,
    "LearningRate": Float("f64"),
}


def spelling(of: Type) -> str:
    """The type as Rust writes it."""
    match of:
        case Option(item):
            return f"Option<{spelling(item)}>"
        case Vec(item):
            return f"Vec<{spelling(item)}>"
        case Array(item, length):
            return f"[{spelling(item)}; {length}]"
        case Tuple(items):
            return f"({', '.join(map(spelling, items))})"
        case Map(key, value):
            return f"Map<{spelling(key)}, {spelling(value)}>"
        case _:
            return of.name
