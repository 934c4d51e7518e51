"""From a module's value to its schema. The declared types lead, so an unknown dropout rate does no harm."""

from contextlib import suppress

from ckpt_tool.burn.configs.settings import layer_settings
from ckpt_tool.core import limits
from ckpt_tool.core.dtype import DType, Kind
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.schema import (
    NOTHING,
    Branch,
    Hole,
    Leaf,
    Member,
    OpenEnum,
    OpenList,
    OpenOption,
    Schema,
    UnknownReason,
    may_hold_tensors,
)
from ckpt_tool.core.tensor import Shape
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.types import ANY, Type, merged
from ckpt_tool.rust.interpreter.library.adapters import REPARAMETERIZED
from ckpt_tool.rust.interpreter.parts import opened
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import (
    Float,
    Items,
    Many,
    OneOf,
    Record,
    Size,
    Symbol,
    Tensor,
    Unknown,
    Value,
    type_of,
)
from ckpt_tool.rust.model.facts import module_facts
from ckpt_tool.rust.serde.writing import NotKnown, to_json
from ckpt_tool.rust.syntax import Node
from ckpt_tool.serde.types import Json

MODEL_PARTS = 300_000
"""Fields and items, in all. Burn itself opens no file of over 100,000 tensors."""

MANIFEST_HINT = "A manifest that the compiled model prints would settle it: see docs/source.md."

_KINDS: dict[object, tuple[Kind, DType, DType]] = {
    "Float": ("float", DType.F32, DType.ANY_FLOAT),
    "Int": ("int", DType.I32, DType.ANY_INT),
    "Bool": ("bool", DType.BOOL, DType.BOOL),
}
_LONGEST_SETTING = 8


class Walker:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._types = session.types
        release = session.project.crate_burn
        self._is_before_21 = bool(release and not release.at_least(21))
        self._parts = 0
        self._unknown_above: list[TypeDef] = []
        self._walked: dict[object, tuple[Schema, int, Value]] = {}
        self.lacks_settings = False

    def schema(self, value: Value, declared: Type, node: Node) -> Schema:
        """`node` is the nearest declaration, for doubts that have no better place."""
        self._count(1, node)
        of = merged(declared, type_of(value)) if not isinstance(value, Items | Many) else declared
        if of.wrapper == "Ignored" or isinstance(value, int | str | Float):
            return NOTHING
        if of.wrapper in ("Param", "RunningState"):
            return NOTHING if of.head == "Flag" else self._leaf(value, of, node)
        if isinstance(value, Symbol) and value.owner == REPARAMETERIZED:
            return Hole(UnknownReason(f"`{value.name}` adds tensors", node.place, MANIFEST_HINT))
        if isinstance(of.head, TypeDef):
            return self._module_once(value, of, of.head, node)
        if of.head == "Option":
            return self._option(self._opened(value, of, node), of, node)
        if of.head in ("Vec", "[]", "()") or (of.head is None and isinstance(value, Items | Many)):
            return self._list(self._opened(value, of, node), of, node)
        if of.head is None or (of.head == "Tensor" and declared.head is None):
            return Hole(getattr(value, "doubt", None) or UnknownReason("its type is generic", node.place))
        if "::" in of.name:
            hint = "`cargo fetch` puts the source of dependencies on disk. " + MANIFEST_HINT
            return Hole(UnknownReason(f"the source of `{of.name.removeprefix('::')}` was not found", node.place, hint))
        inside = (self.schema(_unknown(node), each, node) for each in of.arguments if isinstance(each.head, TypeDef))
        if of.head not in ("PhantomData", "Tensor") and any(map(may_hold_tensors, inside)):
            return Hole(UnknownReason(f"`{of.name}` is not a container that Burn knows", node.place, MANIFEST_HINT))
        return NOTHING

    def _count(self, parts: int, node: Node) -> None:
        self._parts += parts
        if self._parts > MODEL_PARTS:
            hint = "Check the sizes that --init or --config give."
            raise CkptError(f"the model has over {MODEL_PARTS:,} parts", hint=hint, place=node.place)

    def _opened(self, value: Value, of: Type, node: Node) -> Value:
        """The value with the structure of its type, even if it is unknown."""
        is_right = (
            isinstance(value, Items | Many) if of.head in ("Vec", "[]", "()", None) else type_of(value).head == of.head
        )
        if isinstance(value, Unknown) or not is_right:
            value = value.of(of) if isinstance(value, Unknown) else _unknown(node).of(of)
        return opened(self._types, value)

    def _leaf(self, value: Value, of: Type, node: Node) -> Schema:
        tensor = self._opened(value, of, node)
        rank = of.argument(0).head
        if isinstance(tensor, Tensor) and isinstance(tensor.shape, tuple) and rank in (None, len(tensor.shape)):
            sizes = tensor.shape
        else:
            cause = getattr(tensor, "shape", tensor)
            unknown = cause if isinstance(cause, Unknown) else _unknown(node)
            if not isinstance(rank, int) or rank > limits.RANK:
                return Hole(unknown.doubt)
            sizes = (unknown,) * rank
        dtype, stored = (tensor.dtype, tensor.stored_transposed) if isinstance(tensor, Tensor) else (None, False)
        if isinstance(stored, Unknown):
            sizes = sizes if len(set(sizes)) == 1 else (stored,) * len(sizes)
        elif stored:
            sizes = sizes[::-1]
        shape = tuple(int(each) if isinstance(each, int) and each >= 0 else None for each in sizes)
        doubt = next((each.doubt for each in sizes if isinstance(each, Unknown)), _unknown(node).doubt)
        kind, usual, vague = _KINDS.get(of.argument(1).head, (None, DType.ANY, DType.ANY))
        dtype = usual if dtype is None or kind == "bool" else dtype if dtype.kind == kind else vague
        leaf = Leaf(shape, dtype, doubt if None in shape else None)
        if isinstance(tensor, Tensor) and tensor.lora_rank is not None and len(shape) == 2:
            return _with_lora(leaf, shape[::-1] if stored is True else shape, tensor.lora_rank)
        return leaf

    def _option(self, value: Value, of: Type, node: Node) -> Schema:
        options = value.options if isinstance(value, OneOf) else (value,)
        contents = [each.fields["0"] for each in options if isinstance(each, Record) and each.fields]
        inner = self.schema(contents[0], of.item, node) if contents else NOTHING
        if isinstance(value, OneOf):
            inner = inner.item if isinstance(inner, OpenOption) else inner
            return OpenOption(inner, value.doubt) if may_hold_tensors(inner) else NOTHING
        return inner

    def _list(self, value: Value, of: Type, node: Node) -> Schema:
        if isinstance(value, Many):
            item = self.schema(value.item, of.item, node)
            if not may_hold_tensors(item):
                return NOTHING
            if isinstance(value.length, Unknown):
                return OpenList(item, value.length.doubt)
            self._count(value.length, node)
            value = Items((value.item,) * value.length)
        items = value.items if isinstance(value, Items) else ()
        schemas = (self.schema(each, of.argument(n if of.head == "()" else 0), node) for n, each in enumerate(items))
        members = tuple(Member(str(n), each) for n, each in enumerate(schemas) if each != NOTHING)
        return Branch(None, members, is_tuple=of.head == "()") if members else NOTHING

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
        if definition.node.is_broken:
            return Hole(
                UnknownReason(f"`{definition.name}` does not parse as Rust", definition.node.place, "Fix its syntax.")
            )
        is_derived = "Module" in definition.derives
        if "Config" in definition.derives or (is_derived and self._is_constant(definition)):
            return NOTHING
        is_unknown = not isinstance(value, Record | OneOf)
        value = self._opened(value, of, node)
        options = value.options if isinstance(value, OneOf) else (value,) if isinstance(value, Record) else ()
        if is_unknown and self._unknown_above.count(definition) > (1 if definition.generics else 0):
            return Hole(UnknownReason(f"`{definition.name}` contains itself an unknown number of times", node.place))
        self._unknown_above += [definition] * is_unknown
        branches = [self._record(each, of, definition, node) for each in options]
        del self._unknown_above[len(self._unknown_above) - is_unknown :]
        schema: Schema = branches[0] if branches else NOTHING
        if isinstance(value, OneOf):
            variants = tuple(member for each in branches for member in each.members)
            schema = OpenEnum(definition.name, variants, value.doubt)
            self.lacks_settings = True
        if is_derived:
            return schema if may_hold_tensors(schema) or isinstance(schema, Branch) else Branch(definition.name, ())
        reason = f"`{definition.name}` does not derive Module, so what it saves is up to its own code"
        return (
            Hole(UnknownReason(reason, definition.node.place, MANIFEST_HINT)) if may_hold_tensors(schema) else NOTHING
        )

    def _is_constant(self, definition: TypeDef) -> bool:
        """Up to 0.20, the derive saves nothing of a type that has no parameter called `B`."""
        has_backend = any(each.name == "B" for each in definition.generics)
        return bool(self._is_before_21 and definition.generics and not has_backend)

    def _record(self, record: Record, of: Type, definition: TypeDef, node: Node) -> Branch:
        types = self._types.variants(of).get(record.variant, {})
        members, constants = [], {}
        for name, field in definition.variants[record.variant].fields.items():
            nearest = node if definition.is_burns else field.node
            value = record.fields.get(name)
            value = _unknown(nearest) if value is None else value
            schema: Schema = NOTHING
            if "skip" not in field.attributes.options("module"):
                schema = self.schema(value, types.get(name, ANY), nearest)
            if isinstance(schema, Hole) and self._is_before_21 and "Module" in definition.derives:
                schema = schema if definition.generics else NOTHING  # with no backend, it can hold no tensors
            if schema != NOTHING and field.attributes.enabled is None:
                schema = OpenOption(
                    schema, UnknownReason(f"`{name}` depends on how the crate is built", field.node.place)
                )
            if schema != NOTHING or record.variant:
                members.append(Member(record.variant or name, schema, field.node.place))
            elif not types[name].wrapper or types[name].wrapper == "Ignored":
                constants[name] = value
        settings, lacking = self._settings(record, definition, constants)
        self.lacks_settings |= bool(lacking)
        facts = module_facts(record, definition, types)
        return Branch(definition.name, tuple(members), settings, definition.is_enum, open_settings=lacking, facts=facts)

    def _settings(
        self, record: Record, definition: TypeDef, constants: dict[str, Value]
    ) -> tuple[dict[str, Json], tuple[str, ...]]:
        """Those that are known, and the names of Burn's that are not."""
        if definition.is_enum:
            return {"variant": record.variant}, ()
        wanted = layer_settings(definition.name + "Config", dict.fromkeys(constants))
        if definition.is_burns and definition.name == "Linear":
            stored = getattr(record.fields.get("weight"), "stored_transposed", None)
            return ({"layout": "Col" if stored else "Row"}, ()) if isinstance(stored, bool) else ({}, ("layout",))
        settings = {}
        for name in wanted:
            with suppress(NotKnown):
                if definition.is_burns or _is_plain(constants[name]):
                    settings[name] = _four_sided(definition.name, to_json(constants[name]))
        return settings, tuple(name for name in wanted if definition.is_burns and name not in settings)


def _with_lora(leaf: Leaf, shape: Shape, rank: Size) -> Schema:
    known, doubt = (None, rank.doubt) if isinstance(rank, Unknown) else (rank, leaf.doubt)
    halves = {"a": (shape[0], known), "b": (known, shape[1])}
    members = (Member(name, Leaf(each, DType.F32, doubt if None in each else None)) for name, each in halves.items())
    adapter: Schema = Branch("LoraAdapter", tuple(members))
    return Branch(
        None,
        (Member("", leaf), Member("lora", OpenOption(adapter, rank.doubt) if isinstance(rank, Unknown) else adapter)),
    )


def _is_plain(value: Value) -> bool:
    """Of the constants in a user's module, the small ones may be settings. Whole configs and tables are not."""
    if isinstance(value, Items):
        return 0 < len(value.items) <= _LONGEST_SETTING and all(isinstance(each, int | Float) for each in value.items)
    if isinstance(value, Record):
        return value.variant is not None and all(map(_is_plain, value.fields.values()))
    return isinstance(value, int | Float)


def _four_sided(layer: str, setting: Json) -> Json:
    """Padding as 0.21 and later spell it, so that an upgrade of Burn is not taken for a change."""
    sides = setting.get("Explicit") if isinstance(setting, dict) else None
    if isinstance(sides, int):
        return {"Explicit": [sides, sides]}
    return {"Explicit": sides * 2} if layer.endswith("2d") and isinstance(sides, list) and len(sides) == 2 else setting


def _unknown(node: Node) -> Unknown:
    return Unknown(UnknownReason(f"the value of {node.excerpt()} could not be worked out", node.place))


def schema_of_type(session: Session, definition: TypeDef, doubt: UnknownReason | None = None) -> Schema:
    """What the types alone tell."""
    value = Unknown(doubt) if doubt else _unknown(definition.node["name"])
    return Walker(session).schema(value, Type(definition, (ANY,) * len(definition.generics)), definition.node)
