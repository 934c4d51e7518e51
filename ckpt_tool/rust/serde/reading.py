"""A saved config as a value. What the file lacks or gets wrong is unknown: `Config::load` applies no defaults."""

from collections.abc import Callable, Hashable

from ckpt_tool.core.finding import Place
from ckpt_tool.core.names import join
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.items import Field, TypeDef, Variant
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.coercion import coerce, item_type
from ckpt_tool.rust.interpreter.derives import attribute_value
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.library.strings import parsed
from ckpt_tool.rust.interpreter.parts import key_of
from ckpt_tool.rust.interpreter.values import (
    NONE,
    UNIT,
    Items,
    Many,
    Map,
    PathString,
    Record,
    Unknown,
    Untyped,
    Value,
    float_literal,
    some,
)
from ckpt_tool.rust.serde import layout
from ckpt_tool.rust.serde.defaults import serde_default
from ckpt_tool.serde import types
from ckpt_tool.serde.document import Document
from ckpt_tool.serde.values import JsonNode, is_number
from ckpt_tool.serde.verdict import REFUSALS, Kind, judge

_MOST_VALUES = 4096
"""Past this many, only the lengths of lists and the keys of maps are read: such a file is data, not a config."""
_HINT = "Correct the file, or give the value with --init."


class Reader:
    """Reads one document. `describe` gives a type as serde sees it."""

    def __init__(self, frame: Frame, document: Document, describe: Callable[[Type], types.Type]) -> None:
        self._frame = frame
        self._document = document
        self._describe = describe
        self._values_left = _MOST_VALUES

    def read(self, node: JsonNode, of: Type) -> Value:
        """This part of the document as a value of this type."""
        self._frame.machine.spend(1)
        self._values_left -= 1
        head = of.head
        found: Value | None
        if head == "Option":
            found = NONE if node.value is None else some(self.read(node, of.item))
        elif layout.is_untyped(of):
            found = Untyped(node, self._document, of)
        elif isinstance(head, TypeDef):
            found = self._own_type(node, of, head)
        elif head in ("Vec", "[]", "()"):
            found = self._list(node, of)
        elif head in ("HashMap", "BTreeMap"):
            found = self._map(node, of)
        else:
            found = _scalar(node, of)
        return self._unknown(node, of, f"cannot be read as {of.name}") if found is None else found

    def _unknown(self, node: JsonNode, of: Type, why: str, hint: str | None = _HINT) -> Unknown:
        reason = f"`{node.path or 'the config'}` {why}"
        return Unknown(UnknownReason(reason, Place(self._document.file, node.line), hint), of)

    def _not_read(self, node: JsonNode, of: Type) -> Unknown:
        return self._unknown(node, of, f"lies past the {_MOST_VALUES:,} values that are read of a file", None)

    def _list(self, node: JsonNode, of: Type) -> Value | None:
        if not isinstance(node.value, list):
            return None
        length = len(of.arguments) if of.head == "()" else of.argument(1).head
        if length not in (None, len(node.value)):
            return None
        if of.head != "()" and len(node.value) > max(self._values_left, 0):
            return Many(self._not_read(node, of.item), len(node.value))
        items = (self.read(node.child(position), item_type(of, position)) for position in range(len(node.value)))
        return Items(tuple(items), "tuple" if of.head == "()" else "list")

    def _map(self, node: JsonNode, of: Type) -> Value | None:
        if not isinstance(node.value, dict):
            return None
        key_type, value_type = of.argument(0), of.argument(1)
        skipped = self._not_read(node, value_type) if len(node.value) > self._values_left else None
        entries: dict[Hashable, tuple[Value, Value]] = {}
        for name in node.value:
            key: Value | None = name
            if isinstance(key_type.head, TypeDef):
                key = self.read(JsonNode(name), key_type)
            elif key_type.head not in ("String", "char"):
                key = parsed(name, key_type)
            if key is None or key_of(key) is None:
                return None
            entries[key_of(key)] = (key, skipped or self.read(node.child(name), value_type))
        return Map(of, entries)

    def _own_type(self, node: JsonNode, of: Type, definition: TypeDef) -> Value | None:
        if not layout.is_readable(definition) or layout.of_type(definition).keys() & layout.OWN_READERS:
            return self._unknown(node, of, f"is read by code of {definition.name}'s own")
        if not definition.is_enum:
            return self._record(node, of, definition, definition.variants[None])
        if "untagged" in layout.of_type(definition):
            return self._untagged(node, of, definition)
        return self._tagged(node, of, definition)

    def _record(self, node: JsonNode, of: Type, definition: TypeDef, variant: Variant) -> Value | None:
        declared = self._frame.types.variants(of)[variant.name]
        if "0" in declared or layout.is_transparent(definition):
            parts = [node] if len(declared) == 1 else [child for _, child in node.children()]
            if len(parts) != len(declared):
                return None
            fields = {name: self.read(part, declared[name]) for name, part in zip(declared, parts, strict=True)}
            return Record(of, variant.name, fields)
        if declared and not isinstance(node.value, dict):
            return None
        fields = {name: self._field(node, of, variant, field) for name, field in variant.fields.items()}
        return Record(of, variant.name, fields)

    def _field(self, node: JsonNode, of: Type, variant: Variant, field: Field) -> Value:
        definition = of.head
        assert isinstance(definition, TypeDef)
        wanted = self._frame.types.variants(of)[variant.name][field.name]
        options, key = layout.of_field(definition, field), layout.field_key(definition, variant, field)
        given = [name for name in (key, *layout.aliases(definition, field)) if name in node.value]
        if "flatten" in options:
            return self._flattened(node, definition, variant, wanted)
        if given and not layout.is_skipped(options):
            if options.keys() & layout.OWN_READERS or field.attributes.get("serde_as"):
                return self._unknown(node.child(given[0]), wanted, f"is read by code of {definition.name}'s own")
            return self.read(node.child(given[0]), wanted)
        if (filled := serde_default(self._frame, of, field, wanted)) is not None:
            return filled
        if wanted.head == "Option":
            return NONE
        if definition.is_burns and (written := field.attributes.options("config").get("default")):
            return attribute_value(self._frame, of, field, written.string, {})  # a later release added the field
        reason = f"the config has no `{join(node.path, key)}`"
        return Unknown(UnknownReason(reason, Place(self._document.file, node.line), _HINT), wanted)

    def _flattened(self, node: JsonNode, definition: TypeDef, variant: Variant, wanted: Type) -> Value:
        """A flattened field sees only the keys that the struct's other fields leave."""
        if not isinstance(wanted.head, TypeDef):
            return self._unknown(node, wanted, f"has its other keys read as {wanted.name}", None)
        taken = {
            key
            for field in variant.fields.values()
            if "flatten" not in layout.of_field(definition, field)
            for key in (layout.field_key(definition, variant, field), *layout.aliases(definition, field))
        }
        rest = {key: value for key, value in node.value.items() if key not in taken}
        return self.read(node._replace(value=rest), wanted)

    def _tagged(self, node: JsonNode, of: Type, definition: TypeDef) -> Value | None:
        options, json = layout.of_type(definition), node.value
        name, body = json, JsonNode(None)
        if "tag" in options and isinstance(json, dict):
            name, body = json.get(options["tag"].string), node
            if "content" in options:
                content = options["content"].string
                body = node.child(content) if content in json else JsonNode(None)
        elif isinstance(json, dict) and len(json) == 1:
            ((name, body),) = node.children()
        for variant in definition.variants.values():
            if name in (layout.variant_key(definition, variant), *layout.aliases(definition, variant)):
                return self._record(body, of, definition, variant)
        others = [variant for variant in definition.variants.values() if "other" in variant.attributes.options("serde")]
        return Record(of, others[0].name, {}) if others and isinstance(name, str) else None

    def _untagged(self, node: JsonNode, of: Type, definition: TypeDef) -> Value | None:
        """serde takes the first variant that the value fits."""
        described = self._describe(of)
        for variant in described.variants if isinstance(described, types.Enum) else ():
            kinds = {problem.kind for problem in judge(node, variant.payload or types.Plain("()"))}
            if kinds.isdisjoint(REFUSALS):
                is_certain = Kind.UNCHECKED not in kinds
                return self._record(node, of, definition, definition.variants[variant.name]) if is_certain else None
        return None


def _scalar(node: JsonNode, of: Type) -> Value | None:
    json = node.value
    if isinstance(json, bool):
        return json if of.head == "bool" else None
    if isinstance(json, int) and of.head in INTEGER_TYPES:
        low, high = types.Int(str(of.head)).bounds
        return coerce(int(json), of) if low <= json <= high else None
    if is_number(json) and of.head in ("f32", "f64") and abs(json) < 1e308:
        return coerce(float_literal(float(json)), of)
    if isinstance(json, str) and of.head in ("String", "char", "PathBuf"):
        return PathString(json) if of.head == "PathBuf" else str(json)
    return UNIT if json is None and of.head == "PhantomData" else None
