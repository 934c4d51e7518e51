"""A saved config as a value. What the file lacks or gets wrong is unknown: `Config::load` applies no defaults."""

from ckpt_tool.core.finding import Place
from ckpt_tool.core.names import join
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.items import Field, TypeDef, Variant
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.coercion import coerce, integer
from ckpt_tool.rust.interpreter.derives import attribute_value, default
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.parts import part_of
from ckpt_tool.rust.interpreter.values import NONE, Items, Record, Unknown, Value, float_literal, some
from ckpt_tool.rust.serde import layout
from ckpt_tool.rust.syntax import Node, origin_of, parse_expression
from ckpt_tool.serde.types import Json


def serde_default(frame: Frame, of: Type, field: Field, wanted: Type) -> Value | None:
    """What `#[serde(default)]` or `#[serde(skip)]` puts in place of a field, if the field has either."""
    assert isinstance(of.head, TypeDef)
    own, shared = layout.of_field(of.head, field), layout.of_type(of.head).get("default")
    if "default" in own and own["default"].value:
        return attribute_value(frame, of, field, own["default"].string + "()", {})
    if shared and "default" not in own:
        whole = _called(frame, of, shared.string, field.node) if shared.value else default(frame, field.node, of)
        return part_of(frame.types, whole, field.name)
    return default(frame, field.node, wanted) if "default" in own or layout.is_skipped(own) else None


def _called(frame: Frame, of: Type, function: str, node: Node) -> Value:
    assert isinstance(of.head, TypeDef)
    expression = parse_expression(function + "()", origin_of(node))
    return Frame(frame.run, of.head.scope, {"Self": of}).typed(expression, of) if expression else frame.unknown(node)


class Reader:
    def __init__(self, frame: Frame, file: str) -> None:
        self._frame = frame
        self._file = file

    def _unknown(self, of: Type, why: str, json: Json = None) -> Unknown:
        hint = "`ckpt check` on the config, with --against, lists what is wrong with it."
        return Unknown(UnknownReason(why, Place(self._file, getattr(json, "line", None)), hint), of)

    def read(self, json: Json, of: Type, path: str = "") -> Value:
        self._frame.machine.spend(1)
        head = of.head
        if head == "Option":
            return NONE if json is None else some(self.read(json, of.item, path))
        if isinstance(head, TypeDef):
            is_plain = layout.is_readable(head) and not layout.of_type(head).keys() & layout.OWN_READERS
            if not is_plain:
                return self._unknown(of, f"`{path}` is read by code of {head.name}'s own")
            found = self._enum(json, of, head, path) if head.is_enum else self._fields(json, of, None, path)
        elif isinstance(json, list) and head in ("Vec", "[]", "()"):
            items = (
                self.read(each, of.argument(n if head == "()" else 0), join(path, str(n)))
                for n, each in enumerate(json)
            )
            length = {"[]": of.argument(1).head, "()": len(of.arguments)}.get(str(head))
            found = Items(tuple(items), "tuple" if head == "()" else "list") if length in (None, len(json)) else None
        else:
            found = _scalar(json, of)
        return (
            self._unknown(of, f"`{path or 'the config'}` cannot be read as {of.name}", json) if found is None else found
        )

    def _fields(self, json: Json, of: Type, variant_name: str | None, path: str) -> Value | None:
        definition = of.head
        assert isinstance(definition, TypeDef)
        variant, types = definition.variants[variant_name], self._frame.types.variants(of)[variant_name]
        if "0" in types or layout.is_transparent(definition):
            items = [json] if len(types) == 1 else json
            if not isinstance(items, list) or len(items) != len(types):
                return None
            return Record(
                of,
                variant_name,
                {name: self.read(each, types[name], path) for name, each in zip(types, items, strict=True)},
            )
        if types and not isinstance(json, dict):
            return None
        fields = {
            name: self._field(json, of, variant, field, types[name], path) for name, field in variant.fields.items()
        }
        return Record(of, variant_name, fields)

    def _field(self, json: dict[str, Json], of: Type, variant: Variant, field: Field, wanted: Type, path: str) -> Value:
        definition = of.head
        assert isinstance(definition, TypeDef)
        options, key = layout.of_field(definition, field), layout.field_key(definition, variant, field)
        given = next((each for each in (key, *layout.aliases(definition, field)) if each in json), None)
        if options.keys() & layout.OWN_READERS:
            return self._unknown(wanted, f"`{join(path, key)}` is read by code of {definition.name}'s own")
        if "flatten" in options:
            return self.read(json, wanted, path)
        if given is not None and not layout.is_skipped(options):
            return self.read(json[given], wanted, join(path, key))
        if (filled := serde_default(self._frame, of, field, wanted)) is not None:
            return filled
        if wanted.head == "Option":
            return NONE
        if definition.is_burns and (written := field.attributes.options("config").get("default")):
            return attribute_value(self._frame, of, field, written.string, {})  # a later release added the field
        return self._unknown(wanted, f"the config has no `{join(path, key)}`", json)

    def _enum(self, json: Json, of: Type, definition: TypeDef, path: str) -> Value | None:
        options = layout.of_type(definition)
        key, body = json, None
        if "untagged" in options:
            return None
        if "tag" in options and isinstance(json, dict):
            key, body = (
                json.get(options["tag"].string),
                json.get(options["content"].string) if "content" in options else json,
            )
        elif isinstance(json, dict) and len(json) == 1:
            ((key, body),) = json.items()
        for name, variant in definition.variants.items():
            if key in (layout.variant_key(definition, variant), *layout.aliases(definition, variant)):
                return self._fields(body, of, name, path)
        return None


def _scalar(json: Json, of: Type) -> Value | None:
    if isinstance(json, bool):
        return json if of.head == "bool" else None
    if isinstance(json, int) and of.head in INTEGER_TYPES and abs(json) < 2**64:
        return integer(json, of.head) if json >= 0 or of.name.startswith("i") else None
    if isinstance(json, int | float) and of.head in ("f32", "f64") and abs(json) < 1e308:
        return coerce(float_literal(float(json)), of)
    return str(json) if isinstance(json, str) and of.head in ("String", "char") else None
