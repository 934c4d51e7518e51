"""Types, with names resolved and aliases expanded. References and boxes are seen through."""

from collections.abc import Callable, Mapping
from functools import partial

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.lazy import LazyMapping
from ckpt_tool.rust.index.items import Alias, External, Function, Impl, Item, Scope, TypeDef, generics_of
from ckpt_tool.rust.index.names import resolve
from ckpt_tool.rust.index.unread import over_limit
from ckpt_tool.rust.syntax import Node, Segment, segments

_SEEN_THROUGH = frozenset({"Box", "Rc", "Arc", "Cow", "Param", "RunningState", "Ignored"})
_SAME_AS = {"str": "String", "VecDeque": "Vec", "Data": "TensorData", "LearningRate": "f64"}
_DEEPEST = 40


class Type(NamedTuple):
    """`Vec<Linear>` has the head "Vec" and one argument, whose head is the definition of Linear."""

    head: "TypeDef | str | int | None" = None
    """A struct or enum; the name of one of Rust's or Burn's own types, `[]` or `()`; a foreign type's path; a const
    generic's value; or None if it is not known. A tensor's arguments are its rank and kind."""
    arguments: "tuple[Type, ...]" = ()
    wrapper: str | None = None
    """The outermost of `Param`, `Ignored`, `Box` and the like. They hold their content unchanged."""

    def argument(self, position: int) -> "Type":
        """The generic argument at this position, or ANY if it was left out."""
        return self.arguments[position] if position < len(self.arguments) else ANY

    @property
    def name(self) -> str:
        return self.head.name if isinstance(self.head, TypeDef) else str(self.head)

    @property
    def item(self) -> "Type":
        """What a list, an `Option` or a `Result` holds."""
        return self.argument(0) if self.head in ("Vec", "[]", "Option", "Result") else ANY


ANY = Type()
Generics = Mapping[str, Type]
ConstantReader = Callable[[Node, Scope, Generics], int | None]


class Parameter(str):
    """The head of a generic parameter that `unify` is to find."""

    __slots__ = ()


class TypeReader:
    """Turns syntax into types. `constant` works out lengths such as the `N + 1` in `[T; N + 1]`."""

    def __init__(self, constant: ConstantReader) -> None:
        self._constant = constant
        self._known: dict[tuple[object, ...], Type] = {}
        self._fields: dict[Type, Mapping[str | None, dict[str, Type]]] = {}
        self._subjects: dict[Impl, Type] = {}
        self._depth = 0

    def read(self, node: Node | None, scope: Scope, generics: Generics) -> Type:
        """The type that `node` spells in this scope."""
        if node is None:
            return ANY
        if self._depth > _DEEPEST:
            _report_deep_type(node, scope)
            return ANY
        key = (node, *generics.items())
        if key not in self._known:
            self._known[key] = ANY  # in case it refers to itself
            self._depth += 1
            try:
                self._known[key] = self._read(node, scope, generics)
            finally:
                self._depth -= 1
        return self._known[key]

    def _read(self, node: Node, scope: Scope, generics: Generics) -> Type:
        match node.kind:
            case "reference_type":
                return self.read(node["type"], scope, generics)
            case "tuple_type" | "unit_type":
                return Type("()", tuple(self.read(part, scope, generics) for part in node.children))
            case "array_type":
                return self._array(node, scope, generics)
            case "integer_literal" | "block" | "boolean_literal":
                return Type(self._constant(node, scope, generics))
            case "type_identifier" | "scoped_type_identifier" | "generic_type" | "primitive_type" | "identifier":
                return self._path(node, scope, generics)
        return ANY

    def _array(self, node: Node, scope: Scope, generics: Generics) -> Type:
        item = self.read(node["element"], scope, generics)
        length = node.get("length")
        if length is None:
            return Type("Vec", (item,))
        size = generics.get(length.text) or Type(self._constant(length, scope, generics))
        return Type("[]", (item, size))

    def _path(self, node: Node, scope: Scope, generics: Generics) -> Type:
        """A path among generic arguments may name a constant, too."""
        found, rest = self.at_start(segments(node), scope, generics)
        if found is None:
            value = self._constant(node, scope, generics)
            return Type(f"::{node.text}" if value is None else value)
        if rest:
            return self._associated(found, rest[0].name)
        return found

    def at_start(
        self, path: list[Segment], scope: Scope, generics: Generics, *, in_expression: bool = False
    ) -> tuple[Type | None, list[Segment]]:
        """The type that a path starts with, and the rest of the path."""
        if path[0].type:
            return self.read(path[0].type, scope, generics), path[1:]
        if path[0].name in generics:
            return generics[path[0].name], path[1:]
        item, rest = resolve(scope, tuple(segment.name for segment in path))
        used = len(path) - len(rest)
        given = tuple(self.read(argument, scope, generics) for argument in path[used - 1].arguments)
        if in_expression and not given and isinstance(item, TypeDef):  # Rust infers them, and ignores their defaults
            given = (ANY,) * len(item.generics)
        return self.of_item(item, given), path[used:]

    def of_item(self, item: Item | None, given: tuple[Type, ...]) -> Type | None:
        """The type that a struct, an alias or a foreign name stands for, with these generic arguments."""
        if isinstance(item, TypeDef):
            if item.is_burns:
                return Type(item)
            return Type(item, tuple(self._with_defaults(item.generics, given, item.scope).values()))
        if isinstance(item, Alias):
            generics = self._with_defaults(generics_of(item.node), given, item.scope)
            return self.read(item.node["type"], item.scope, generics)
        if isinstance(item, External):
            return _external(item, given)
        return None

    def _with_defaults(self, parameters: list[Node], given: tuple[Type, ...], scope: Scope) -> dict[str, Type]:
        found: dict[str, Type] = {}
        for position, parameter in enumerate(parameters):
            if position < len(given):
                found[parameter.name] = given[position]
            else:
                default = parameter.get("default_type") or parameter.get("value")
                found[parameter.name] = self.read(default, scope, found)
        return found

    def _associated(self, owner: Type, name: str) -> Type:
        """`Owner::Name`, where one `impl` says `type Name = ...`."""
        if isinstance(owner.head, TypeDef):
            fitting = []
            for member in owner.head.scope.crate.project.members.get(name, ()):
                if isinstance(member, Alias) and (generics := self.fit(member.owner, owner)) is not None:
                    fitting.append((member, generics))
            if len(fitting) == 1:
                alias, generics = fitting[0]
                return self.read(alias.node["type"], alias.scope, generics)
        return Type(name) if name in ("Device", "FloatElem", "IntElem") else ANY

    def variants(self, of: Type) -> Mapping[str | None, dict[str, Type]]:
        """The types of the fields of each variant. A struct has the one variant None."""
        if of.head == "Option":
            return {"Some": {"0": of.item}, "None": {}}
        if of.head == "Result":
            return {"Ok": {"0": of.item}, "Err": {"0": ANY}}
        if not isinstance(definition := of.head, TypeDef):
            return {}
        if of not in self._fields:
            # A model uses one of Burn's twenty activations, and reading a variant's types declares its layer.
            self._fields[of] = LazyMapping(definition.variants, partial(self._field_types, of, definition))
        return self._fields[of]

    def _field_types(self, of: Type, definition: TypeDef, variant: str | None) -> dict[str, Type]:
        generics = self.generics(of)
        fields = definition.variants[variant].fields
        return {key: self.read(field.type, definition.scope, generics) for key, field in fields.items()}

    def generics(self, of: Type) -> dict[str, Type]:
        """What the names of a struct's generic parameters stand for."""
        parameters = of.head.generics if isinstance(of.head, TypeDef) else []
        named = {parameter.name: of.argument(position) for position, parameter in enumerate(parameters)}
        return named | {"Self": of}

    def subject(self, block: Impl) -> Type:
        """The type that an `impl` is for, with its parameters open."""
        if block not in self._subjects:
            self._subjects[block] = self.read(block.node.get("type"), block.scope, open_generics(block.generics))
        return self._subjects[block]

    def fit(self, block: Impl | None, actual: Type) -> dict[str, Type] | None:
        """The block's generics, if it is for this type."""
        if block is None or block.is_trait:
            return None
        subject = self.subject(block)
        if subject.head != actual.head:
            return None
        found = {parameter.name: ANY for parameter in block.generics}
        if not unify(subject, actual, found):
            return None
        return found | {"Self": merged(actual, substituted(subject, found))}

    def declared(self, function: Function, node: Node | None) -> Type:
        """A type in a function's signature, with its generic parameters open."""
        generics = open_generics(generics_of(function.node))
        if owner := function.owner:
            generics |= open_generics(owner.generics)
            generics["Self"] = Type(Parameter("Self")) if owner.is_trait else self.subject(owner)
        return self.read(node, function.scope, generics)


def _report_deep_type(node: Node, scope: Scope) -> None:
    if node.place:
        problem = over_limit(node.place, "types and aliases inside one another", _DEEPEST)
        if problem not in scope.crate.project.unreadable:
            scope.crate.project.unreadable.append(problem)


def _external(item: External, given: tuple[Type, ...]) -> Type:
    name = item.path[-1]
    if name == "Result":  # every crate has its alias
        return Type(name, given[:1])
    is_new_layer = "nn" in item.path and "loss" not in item.path and name not in _SEEN_THROUGH
    if item.path[0] not in ("std", "burn") or is_new_layer:
        return Type("::".join(item.path), given)
    if name in _SEEN_THROUGH and given:
        keeps_inner = given[0].wrapper and name in ("Box", "Rc", "Arc")
        return given[0] if keeps_inner else given[0]._replace(wrapper=name)
    if name == "Tensor":
        return Type(name, _rank_and_kind(given))
    return Type(_SAME_AS.get(name, name), given)


def _rank_and_kind(given: tuple[Type, ...]) -> tuple[Type, Type]:
    """From `Tensor<B, 2, Int>`, or from `Tensor<2, Int>` as it is written since Burn 0.22."""
    if not given:
        return ANY, ANY
    kinds = [Type(argument.head) for argument in given[1:] if argument.head in ("Float", "Int", "Bool")]
    ranks = [argument for argument in given if isinstance(argument.head, int)]
    rank = ranks[0] if ranks else given[-1 - len(kinds)]
    if kinds:
        return rank, kinds[0]
    if given[-1] != rank:  # a generic kind
        return rank, given[-1]
    return rank, Type("Float")


def open_generics(parameters: list[Node]) -> dict[str, Type]:
    """Each generic parameter as a blank for `unify` to fill."""
    return {parameter.name: Type(Parameter(parameter.name)) for parameter in parameters}


def unify(declared: Type, actual: Type, found: dict[str, Type]) -> bool:
    """Whether the two can be the same type. What that makes of the open parameters goes into `found`."""
    if type(declared.head) is Parameter:
        found[declared.head] = merged(found.get(declared.head, ANY), actual)
        return True
    if declared.head is None or actual.head is None:
        return True
    if declared.head != actual.head and {declared.head, actual.head} != {"Vec", "[]"}:
        return False
    agreements = [unify(a, b, found) for a, b in zip(declared.arguments, actual.arguments, strict=False)]
    return all(agreements)


def substituted(of: Type, generics: Generics) -> Type:
    """The type with its open parameters filled in."""
    if type(of.head) is Parameter:
        return generics.get(of.head, ANY)
    if not of.arguments:
        return of
    return of._replace(arguments=tuple(substituted(argument, generics) for argument in of.arguments))


def merged(first: Type, second: Type) -> Type:
    """`first`, with what it leaves unknown taken from `second`."""
    if first.head is None:
        return second
    if first.head != second.head or not second.arguments or first.arguments == second.arguments:
        return first
    count = max(len(first.arguments), len(second.arguments))
    return first._replace(arguments=tuple(merged(first.argument(n), second.argument(n)) for n in range(count)))
