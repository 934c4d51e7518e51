"""From a module's value to its schema. The declared types lead, so an unknown dropout rate does no harm."""

from ckpt_tool.burn import releases
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.schema import (
    NOTHING,
    Branch,
    Hole,
    Member,
    OpenEnum,
    OpenList,
    OpenOption,
    ReasonKind,
    Schema,
    UnknownReason,
    may_hold_tensors,
)
from ckpt_tool.rust.index.items import Field, TypeDef
from ckpt_tool.rust.index.types import ANY, Type, merged
from ckpt_tool.rust.interpreter.library.adapters import REPARAMETERIZED
from ckpt_tool.rust.interpreter.parts import opened
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Float, Items, Many, OneOf, Record, Symbol, Unknown, Value
from ckpt_tool.rust.model.facts import module_facts
from ckpt_tool.rust.model.leaves import leaf_schema
from ckpt_tool.rust.model.settings import settings_of
from ckpt_tool.rust.syntax import Node

MODEL_PARTS = 300_000
"""Fields and items, in all. Burn itself opens no file of over 100,000 tensors."""

MANIFEST_HINT = "A manifest that the compiled model prints would settle it: see docs/source.md."

_LISTS = ("Vec", "[]", "()")


class Walker:
    def __init__(self, session: Session) -> None:
        self._types = session.types
        release = session.project.crate_burn
        self._needs_backend = release is not None and release in releases.CONSTANT_WITHOUT_BACKEND
        self._parts = 0
        self._unknown_above: list[TypeDef] = []
        self._walked: dict[object, tuple[Schema, int, Value]] = {}
        self.lacks_settings = False

    def schema(self, value: Value, declared: Type, node: Node) -> Schema:
        """`node` is the nearest declaration, for doubts that have no better place."""
        self._count(1, node)
        is_list = isinstance(value, Items | Many)
        of = declared if is_list else merged(declared, type_of(value))
        if of.wrapper == "Ignored" or isinstance(value, int | str | Float):
            return NOTHING
        if of.wrapper in ("Param", "RunningState"):
            return NOTHING if of.head == "Flag" else leaf_schema(self._opened(value, of, node), of, _unknown(node))
        if isinstance(value, Symbol) and value.owner == REPARAMETERIZED:
            return Hole(UnknownReason(f"`{value.name}` adds tensors", node.place, MANIFEST_HINT))
        if isinstance(of.head, TypeDef):
            return self._module_once(value, of, of.head, node)
        if of.head == "Option":
            return self._option(self._opened(value, of, node), of, node)
        if of.head in _LISTS or (of.head is None and is_list):
            return self._list(self._opened(value, of, node), of, node)
        if of.head is None or (of.head == "Tensor" and declared.head is None):
            return Hole(getattr(value, "doubt", None) or UnknownReason("its type is generic", node.place))
        return self._foreign(of, node)

    def _foreign(self, of: Type, node: Node) -> Schema:
        """A type that is neither a module nor one of the containers that Burn saves."""
        if "::" in of.name:
            reason = f"the source of `{of.name.removeprefix('::')}` was not found"
            hint = "`cargo fetch` puts the source of dependencies on disk. " + MANIFEST_HINT
            return Hole(UnknownReason(reason, node.place, hint, ReasonKind.NO_SOURCE))
        if of.head in ("PhantomData", "Tensor"):
            return NOTHING
        for argument in of.arguments:
            if isinstance(argument.head, TypeDef) and may_hold_tensors(self.schema(_unknown(node), argument, node)):
                return Hole(UnknownReason(f"`{of.name}` is not a container that Burn knows", node.place, MANIFEST_HINT))
        return NOTHING

    def _count(self, parts: int, node: Node) -> None:
        self._parts += parts
        if self._parts > MODEL_PARTS:
            hint = "Check the sizes that --init or --config give."
            raise CkptError(f"the model has over {MODEL_PARTS:,} parts", hint=hint, place=node.place)

    def _opened(self, value: Value, of: Type, node: Node) -> Value:
        """The value with the structure of its type, even if it is unknown."""
        if isinstance(value, Unknown):
            return opened(self._types, value.of(of))
        is_list_type = of.head in _LISTS or of.head is None
        has_structure = isinstance(value, Items | Many) if is_list_type else type_of(value).head == of.head
        return value if has_structure else opened(self._types, _unknown(node).of(of))

    def _option(self, value: Value, of: Type, node: Node) -> Schema:
        contents = [variant.fields["0"] for variant in _variants(value) if variant.fields]
        inner = self.schema(contents[0], of.item, node) if contents else NOTHING
        if not isinstance(value, OneOf):
            return inner
        if isinstance(inner, OpenOption):
            inner = inner.item
        return OpenOption(inner, value.doubt) if may_hold_tensors(inner) else NOTHING

    def _list(self, value: Value, of: Type, node: Node) -> Schema:
        if isinstance(value, Many):
            item = self.schema(value.item, of.item, node)
            if not may_hold_tensors(item):
                return NOTHING
            if isinstance(value.length, Unknown):
                return OpenList(item, value.length.doubt)
            self._count(value.length, node)
            value = Items((value.item,) * value.length)
        is_tuple = of.head == "()"
        members = []
        for position, content in enumerate(value.items if isinstance(value, Items) else ()):
            schema = self.schema(content, of.argument(position if is_tuple else 0), node)
            if schema != NOTHING:
                members.append(Member(str(position), schema))
        return Branch(None, tuple(members), is_tuple=is_tuple) if members else NOTHING

    def _module_once(self, value: Value, of: Type, definition: TypeDef, node: Node) -> Schema:
        """Shared modules can make a few lines stand for a huge tree."""
        key = (value.doubt if isinstance(value, Unknown) else id(value), of, node, *self._unknown_above)
        if key in self._walked:
            schema, parts, _ = self._walked[key]
            self._count(parts, node)
            return schema
        before = self._parts
        schema = self._module(value, of, definition, node)
        self._walked[key] = schema, self._parts - before, value  # kept, so that no other value gets its id
        return schema

    def _module(self, value: Value, of: Type, definition: TypeDef, node: Node) -> Schema:
        name, place = definition.name, definition.node.place
        if definition.node.is_broken:
            return Hole(UnknownReason(f"`{name}` does not parse as Rust", place, "Fix its syntax."))
        is_derived = "Module" in definition.derives
        if "Config" in definition.derives or (is_derived and self._is_constant(definition)):
            return NOTHING
        if isinstance(value, Record | OneOf):
            schema = self._struct_or_enum(value, of, definition, node)
        elif self._unknown_above.count(definition) > (1 if definition.generics else 0):
            return Hole(UnknownReason(f"`{name}` contains itself an unknown number of times", node.place))
        else:
            self._unknown_above.append(definition)
            schema = self._struct_or_enum(value, of, definition, node)
            self._unknown_above.pop()
        if is_derived:
            return schema if may_hold_tensors(schema) or isinstance(schema, Branch) else Branch(name, ())
        if not may_hold_tensors(schema):
            return NOTHING
        reason = f"`{name}` does not derive Module, so what it saves is up to its own code"
        return Hole(UnknownReason(reason, place, MANIFEST_HINT))

    def _is_constant(self, definition: TypeDef) -> bool:
        """Up to 0.20, the derive saves nothing of a type that has no parameter called `B`."""
        has_backend = any(generic.name == "B" for generic in definition.generics)
        return self._needs_backend and bool(definition.generics) and not has_backend

    def _struct_or_enum(self, value: Value, of: Type, definition: TypeDef, node: Node) -> Schema:
        value = self._opened(value, of, node)
        branches = [self._record(variant, of, definition, node) for variant in _variants(value)]
        if not isinstance(value, OneOf):
            return branches[0] if branches else NOTHING
        self.lacks_settings = True
        variants = tuple(member for branch in branches for member in branch.members)
        return OpenEnum(definition.name, variants, value.doubt)

    def _record(self, record: Record, of: Type, definition: TypeDef, node: Node) -> Branch:
        types = self._types.variants(of).get(record.variant, {})
        members, constants = [], {}
        for name, field in definition.variants[record.variant].fields.items():
            nearest = node if definition.is_burns else field.node
            value = record.fields[name] if name in record.fields else _unknown(nearest)
            schema = self._field(field, value, types.get(name, ANY), definition, nearest)
            if schema != NOTHING or record.variant:
                members.append(Member(record.variant or name, schema, field.node.place))
            elif not types[name].wrapper or types[name].wrapper == "Ignored":
                constants[name] = value
        settings, lacking = settings_of(record, definition, constants)
        self.lacks_settings |= bool(lacking)
        facts = module_facts(record, definition, types)
        return Branch(definition.name, tuple(members), settings, definition.is_enum, open_settings=lacking, facts=facts)

    def _field(self, field: Field, value: Value, declared: Type, owner: TypeDef, node: Node) -> Schema:
        if "skip" in field.attributes.options("module"):
            return NOTHING
        schema = self.schema(value, declared, node)
        lacks_backend = self._needs_backend and "Module" in owner.derives and not owner.generics
        if schema == NOTHING or (isinstance(schema, Hole) and lacks_backend):  # then it can hold no tensors
            return NOTHING
        if field.attributes.enabled is None:
            reason = f"`{field.name}` depends on how the crate is built"
            return OpenOption(schema, UnknownReason(reason, field.node.place))
        return schema


def _variants(value: Value) -> tuple[Record, ...]:
    if isinstance(value, OneOf):
        return value.options
    return (value,) if isinstance(value, Record) else ()


def _unknown(node: Node) -> Unknown:
    return Unknown(UnknownReason(f"the value of {node.excerpt()} could not be worked out", node.place))


def schema_of_type(session: Session, definition: TypeDef) -> Schema:
    """What the types alone tell."""
    of = Type(definition, (ANY,) * len(definition.generics))
    return Walker(session).schema(_unknown(definition.node["name"]), of, definition.node)
