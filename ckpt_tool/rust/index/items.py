"""The things that Rust source declares. Their types and bodies stay as syntax until something asks."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Protocol

from ckpt_tool.core.fields import Fields, NamedTuple, field
from ckpt_tool.rust.index.attributes import Attributes
from ckpt_tool.rust.index.cargo.package import Package
from ckpt_tool.rust.index.unread import Unread
from ckpt_tool.rust.syntax import Node

Names = tuple[str, ...]


class Index(Protocol):
    """What a crate needs from the project that it belongs to. `Project` documents each of these."""

    members: "dict[str, list[Function | Constant | Alias]]"
    trait_impls: "list[Impl]"
    macros: dict[str, list[Node]]
    unreadable: list[Unread]

    @property
    def burn_scope(self) -> "Scope": ...

    def extern(self, crate: "Crate", name: str) -> "Scope | External | None": ...

    def add_module(self, scope: "Scope", file: Path, folder: Path) -> None: ...

    def add_included(self, scope: "Scope", call: Node, folder: Path, beside: Path) -> None: ...

    def out_dir(self, crate: "Crate") -> Path | None: ...

    def scope_of(self, file: Path) -> "Scope | None": ...


class Crate:
    """A library, a program, or a lone file."""

    def __init__(
        self,
        project: Index,
        name: str,
        package: Package | None = None,
        features: frozenset[str] = frozenset(),
        file: Path | None = None,
        is_example: bool = False,
    ) -> None:
        self.project = project
        self.package = package
        self.features = features
        self.file = file
        self.is_example = is_example
        self.root = Scope(self, None, name)
        self.types: list[TypeDef] = []
        self.functions: list[Function] = []
        self.scopes: list[Scope] = []


class Import(NamedTuple):
    """One path of a `use`."""

    path: Names
    is_public: bool


class Scope(Fields):
    """A `mod`, or a block that declares items."""

    crate: Crate
    parent: "Scope | None"
    name: str | None
    """None for a block, which also sees the names around it."""
    types: "dict[str, Item]" = field(default_factory=dict)
    values: "dict[str, Item]" = field(default_factory=dict)
    private: set[str] = field(default_factory=set)
    imports: dict[str, list[Import]] = field(default_factory=dict)
    globs: list[Import] = field(default_factory=list)
    glob_sources: "list[tuple[Item, bool]] | None" = None
    resolved: "dict[tuple[str, bool], Item | None]" = field(default_factory=dict)
    pending: Callable[[], None] | None = None
    """Reads the module's file, if that has been put off. Until then the module looks empty."""

    def fill(self) -> None:
        """Make sure that the module's items are there."""
        if self.pending:
            self.pending()

    @property
    def path(self) -> Names:
        """The names of the modules from the crate's root down to here."""
        if self.parent is None:
            return ()
        if self.name is None:
            return self.parent.path
        return (*self.parent.path, self.name)

    def is_within(self, other: "Scope") -> bool:
        """Whether this is `other` or lies inside it, and so sees its private items."""
        return self is other or (self.parent is not None and self.parent.is_within(other))


class Field(NamedTuple):
    name: str
    """A position, for a field without a name."""
    type: Node
    attributes: Attributes
    node: Node


class Variant(NamedTuple):
    name: str | None
    fields: dict[str, Field]
    attributes: Attributes
    node: Node


class TypeDef(Fields):
    """An enum, or a struct as the one variant named None."""

    name: str
    scope: Scope
    node: Node
    attributes: Attributes
    generics: list[Node]
    read_variants: Callable[[], dict[str | None, Variant]]
    derives: frozenset[str]

    @cached_property
    def variants(self) -> dict[str | None, Variant]:
        """Read late, since a model uses few of a crate's types."""
        return self.read_variants()

    @property
    def is_enum(self) -> bool:
        return self.node.kind == "enum_item"

    @property
    def is_burns(self) -> bool:
        return self.scope.crate.file is None


class Impl(Fields):
    """An `impl` block, or a trait with its default members."""

    scope: Scope
    node: Node
    generics: list[Node]
    members: "dict[str, Function | Constant | Alias]" = field(default_factory=dict)

    @property
    def is_trait(self) -> bool:
        return self.node.kind == "trait_item"


class Function(Fields):
    """A `fn`, free or in an `impl`."""

    name: str
    scope: Scope
    node: Node
    owner: Impl | None = None


class Constant(Fields):
    """A `const` or a `static`."""

    name: str
    scope: Scope
    node: Node
    owner: Impl | None = None


class Alias(Fields):
    """A `type`."""

    name: str
    scope: Scope
    node: Node
    owner: Impl | None = None


class VariantOf(NamedTuple):
    enum: TypeDef
    name: str


class External(NamedTuple):
    """Something whose source is not read. Paths into Burn start with `burn`, and into Rust's own with `std`."""

    path: Names


AMBIGUOUS = External(("one of several definitions",))

Item = Scope | TypeDef | Impl | Function | Constant | Alias | VariantOf | External


def generics_of(node: Node) -> list[Node]:
    """The type and const parameters that an item declares."""
    parameters = node.inside("type_parameters")
    return [parameter for parameter in parameters if parameter.kind in ("type_parameter", "const_parameter")]
