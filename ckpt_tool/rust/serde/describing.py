"""A crate's type as the tree that serde/verdict.py judges a file by."""

from collections.abc import Callable

from ckpt_tool.burn.configs.catalogue import burn_types
from ckpt_tool.rust.index.items import Field, TypeDef, Variant
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.derives import attribute_value, default, targets
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.parts import part_of
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import UNIT, Value
from ckpt_tool.rust.serde import layout
from ckpt_tool.rust.serde.defaults import serde_default
from ckpt_tool.rust.serde.writing import NotKnown, to_json
from ckpt_tool.serde import types

_STEPS_FOR_A_DEFAULT = 20_000
_MOST_TYPES = 5000
_OWN_CODE = "it is read by code of its own"
_SEQUENCES = ("Vec", "HashSet", "BTreeSet", "LinkedList", "BinaryHeap")


class Describer:
    """Describes types, each of them once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._known: dict[Type, types.Type] = {}
        self._defaults: dict[Type, Value] = {}

    def describe(self, of: Type) -> types.Type:
        """The type as serde sees it."""
        head = of.head
        if isinstance(head, TypeDef):
            bare = of._replace(wrapper=None)
            return self._known.get(bare) or self._defined(bare, head)
        if head in types.PRIMITIVES:
            return types.PRIMITIVES[str(head)]
        if layout.is_untyped(of):
            return types.Plain("Value")
        inner = tuple(map(self.describe, of.arguments))
        if head == "()":
            return types.Tuple(inner) if inner else types.Plain("()")
        if head == "[]" and isinstance(length := of.argument(1).head, int):
            return types.Array(inner[0], length)
        if inner and (head == "Option" or head in _SEQUENCES):
            return types.Option(inner[0]) if head == "Option" else types.Vec(inner[0])
        if len(inner) >= 2 and head in ("HashMap", "BTreeMap"):
            return types.Map(inner[0], inner[1])
        return types.Unknown("a generic type" if head is None else of.name.removeprefix("::"))

    def _defined(self, of: Type, definition: TypeDef) -> types.Type:
        name, place = definition.name, definition.node.place
        if definition.is_burns:
            return burn_types(self._session.project.burn).get(name) or types.Unknown(name)
        if len(self._known) > _MOST_TYPES:
            return types.Unknown(name, f"it lies past the limit of {_MOST_TYPES:,} config types", place)
        if definition.node.is_broken:
            return types.Unknown(name, "its definition could not be read", place)
        if not layout.is_readable(definition) or layout.of_type(definition).keys() & layout.OWN_READERS:
            return types.Unknown(name, _OWN_CODE, place)
        return self._enum(of, definition) if definition.is_enum else self._struct(of, definition)

    def _enum(self, of: Type, definition: TypeDef) -> types.Enum:
        options = layout.of_type(definition)
        enum = types.Enum(definition.name, place=definition.node.place, untagged="untagged" in options)
        enum.tag = options["tag"].string if "tag" in options else None
        enum.content = options["content"].string if "content" in options else None
        self._known[of] = enum  # before its variants, which may contain it
        enum.variants = tuple(
            self._variant(of, definition, variant)
            for variant in definition.variants.values()
            if not layout.is_skipped(variant.attributes.options("serde"))
        )
        return enum

    def _struct(self, of: Type, definition: TypeDef) -> types.Type:
        name, place, variant = definition.name, definition.node.place, definition.variants[None]
        if "0" in variant.fields or layout.is_transparent(definition) or not variant.node.get("body"):
            self._known[of] = types.Unknown(name, "it contains itself", place)
            self._known[of] = self._by_position(of, definition, variant) if variant.fields else types.Plain("()")
            return self._known[of]
        struct = types.Struct(name, place=place, is_config="Config" in definition.derives)
        struct.denies_unknown = "deny_unknown_fields" in layout.of_type(definition)
        self._known[of] = struct  # before its fields, which may contain it
        struct.fields = self._fields(of, definition, variant)
        return struct

    def _fields(self, of: Type, definition: TypeDef, variant: Variant) -> tuple[types.Field, ...]:
        declared = self._session.types.variants(of)[variant.name]
        fields = []
        for field in variant.fields.values():
            options, name = layout.of_field(definition, field), field.name.removeprefix("r#")
            if layout.is_skipped(options):
                continue
            described = self.describe(declared[field.name])
            if options.keys() & layout.OWN_READERS or field.attributes.get("serde_as"):
                described = types.Unknown(types.spelling(described), _OWN_CODE, field.node.place)
            key = layout.field_key(definition, variant, field)
            fields.append(
                types.Field(
                    name,
                    described,
                    self._default(of, definition, field, declared[field.name]),
                    field.node.place,
                    may_be_absent="default" in options or "default" in layout.of_type(definition),
                    renamed=key if key != name else None,
                    aliases=layout.aliases(definition, field),
                    flatten="flatten" in options,
                )
            )
        return tuple(fields)

    def _by_position(self, of: Type, definition: TypeDef, variant: Variant) -> types.Type:
        items = tuple(field.type for field in self._fields(of, definition, variant))
        return items[0] if len(items) == 1 else types.Tuple(items)

    def _variant(self, of: Type, definition: TypeDef, variant: Variant) -> types.Variant:
        name, options, body = str(variant.name), variant.attributes.options("serde"), variant.node.get("body")
        is_named = body is not None and body.kind == "field_declaration_list"
        payload: types.Type | None = None
        if options.keys() & (layout.OWN_READERS | {"untagged"}):
            payload = types.Unknown(name, _OWN_CODE, variant.node.place)
        elif is_named:
            payload = types.Struct(name, self._fields(of, definition, variant), variant.node.place, is_config=False)
            payload.denies_unknown = "deny_unknown_fields" in layout.of_type(definition)
        elif body:
            payload = self._by_position(of, definition, variant)
        key = layout.variant_key(definition, variant)
        renamed = key if key != name else None
        return types.Variant(name, payload, renamed, layout.aliases(definition, variant), "other" in options, is_named)

    def _default(self, of: Type, definition: TypeDef, field: Field, wanted: Type) -> types.Default | None:
        if definition.is_enum:
            if "default" not in layout.of_field(definition, field):
                return None
            return self._evaluated(lambda frame: serde_default(frame, of, field, wanted), "default")
        if "Config" in definition.derives:
            written = field.attributes.options("config").get("default")
            if written is None:
                return None
            if written.string in definition.variants[None].fields:
                return types.SameAs(written.string)
            return self._evaluated(lambda frame: attribute_value(frame, of, field, written.string, {}), written.string)

        def from_serde_or_default(frame: Frame) -> Value | None:
            value = serde_default(frame, of, field, wanted)
            if value is None and targets(frame, of, "default"):  # a derived `Default` is only zeros
                return part_of(frame.types, self._whole_default(of, definition), field.name)
            return value

        return self._evaluated(from_serde_or_default, f"{definition.name}::default().{field.name}")

    def _whole_default(self, of: Type, definition: TypeDef) -> Value:
        if of not in self._defaults:
            run = self._session.run
            self._defaults[of] = run(lambda frame: default(frame, definition.node, of), steps=_STEPS_FOR_A_DEFAULT)
        return self._defaults[of]

    def _evaluated(self, action: Callable[[Frame], Value | None], text: str) -> types.Default | None:
        def or_unit(frame: Frame) -> Value:
            value = action(frame)
            return UNIT if value is None else value

        value = self._session.run(or_unit, steps=_STEPS_FOR_A_DEFAULT)
        if value is UNIT:
            return None
        try:
            return types.Known(to_json(value))
        except NotKnown:
            return types.Unevaluated(text)
