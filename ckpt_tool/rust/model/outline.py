"""From a module's value to the outline of its record, with the fields that hold no tensor. See `core/outline.py`."""

from ckpt_tool.burn import recorders, releases
from ckpt_tool.burn.record_fields import RecordField, fields_of, variants_of
from ckpt_tool.core.outline import (
    PARAM,
    Absent,
    AnyLength,
    AnyOption,
    Anything,
    AnyVariant,
    Outline,
    Some,
    Struct,
    Variant,
)
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rust.index.items import Field, TypeDef
from ckpt_tool.rust.index.types import ANY, Type, TypeReader, merged
from ckpt_tool.rust.interpreter.parts import opened
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Float, Items, Many, OneOf, Record, Unknown, Value

_LONGEST_LIST = 2_000_000
_LISTS = ("Vec", "[]", "()")


def outline_of(types: TypeReader, root: TypeDef, value: Value, burn: BurnVersion) -> Outline:
    """The record that this release derives for a module."""
    why = UnknownReason("its value could not be worked out", root.node.place)
    return _Outliner(types, burn, Unknown(why)).outline(value, Type(root))


class _Outliner:
    def __init__(self, types: TypeReader, burn: BurnVersion, unknown: Unknown) -> None:
        self._types = types
        self._burn = burn
        self._unknown = unknown
        self._unknown_above: list[TypeDef] = []
        self._open_enums: dict[Type, Outline] = {}

    def outline(self, value: Value, declared: Type) -> Outline:
        is_list = isinstance(value, Items | Many)
        of = declared if is_list else merged(declared, type_of(value))
        if of.wrapper in ("Param", "RunningState"):
            return PARAM
        if of.wrapper == "Ignored" or (of.head is None and isinstance(value, int | str | Float)):
            return None
        if isinstance(of.head, TypeDef):
            return self._module(value, of, of.head)
        if of.head == "Option":
            return self._option(self._opened(value, of), of.item)
        if of.head in _LISTS:
            return self._list(self._opened(value, of), of)
        if of.head is None:
            return self._anything("its type is generic")
        if "::" in of.name and of.arguments:
            return self._anything(f"the source of `{of.name.removeprefix('::')}` was not found")
        return self._layer(of.name, None)  # a number, a bare tensor, or one of Burn's losses

    def _anything(self, reason: str) -> Anything:
        return Anything(self._unknown.doubt._replace(reason=reason))

    def _opened(self, value: Value, of: Type) -> Value:
        """The value with the structure of its type, even if it is unknown."""
        if isinstance(value, Unknown):
            return opened(self._types, value.of(of))
        has_structure = isinstance(value, Items | Many) if of.head in _LISTS else type_of(value).head == of.head
        return value if has_structure else opened(self._types, self._unknown.of(of))

    def _option(self, value: Value, item: Type) -> Outline:
        contents = [option.fields["0"] for option in _options(value) if option.fields]
        content = self.outline(contents[0] if contents else self._unknown, item)
        if isinstance(value, OneOf):
            return AnyOption(content)
        return Some(content) if contents else Absent(content)

    def _list(self, value: Value, of: Type) -> Outline:
        if isinstance(value, Many):
            item = self.outline(value.item, of.item)
            if isinstance(value.length, int) and value.length <= _LONGEST_LIST:
                items = [item] * value.length
            elif of.head == "Vec":
                return AnyLength(item, getattr(value.length, "doubt", self._unknown.doubt))
            else:
                return self._anything("its length is not known")
        elif isinstance(value, Items):
            is_tuple = of.head == "()"
            items = [self.outline(item, of.argument(n if is_tuple else 0)) for n, item in enumerate(value.items)]
        else:
            return self._anything("its items are not known")
        return items if of.head == "Vec" else tuple(items)

    def _module(self, value: Value, of: Type, definition: TypeDef) -> Outline:
        name = definition.name
        if definition.is_burns:
            is_constant = not (fields_of(name, self._burn) or variants_of(name, self._burn))
        else:
            is_constant = not any(generic.name == "B" for generic in definition.generics)
        if is_constant:
            return None
        if "Module" not in definition.derives:
            return self._anything(f"`{name}` does not derive Module, so what it saves is up to its own code")
        if isinstance(value, Record | OneOf):
            return self._struct_or_enum(self._opened(value, of), of, definition)
        if self._unknown_above.count(definition) > 1:
            return self._anything(f"`{name}` contains itself an unknown number of times")
        self._unknown_above.append(definition)
        outline = self._struct_or_enum(self._opened(value, of), of, definition)
        self._unknown_above.pop()
        return outline

    def _struct_or_enum(self, value: Value, of: Type, definition: TypeDef) -> Outline:
        options = _options(value)
        if not options:
            return self._anything(f"`{definition.name}` has no variants")
        if definition.is_enum:
            return self._enum(value, of, definition)
        if definition.is_burns:
            return self._layer(definition.name, options[0])
        types = self._types.variants(of)[None]
        outline = {}
        for name, field in definition.variants[None].fields.items():
            content = options[0].fields.get(name, self._unknown)
            outline[name.removeprefix("r#")] = self._field(field, content, types[name], definition)
        return Struct(definition.name, outline)

    def _enum(self, value: Value, of: Type, definition: TypeDef) -> Outline:
        names = variants_of(definition.name, self._burn) if definition.is_burns else list(map(str, definition.variants))
        variants = []
        for option in _options(value):
            if option.variant in names:
                declared = self._types.variants(of)[option.variant].get("0", ANY)
                content = self.outline(option.fields.get("0", self._unknown), declared)
                variants.append(Variant(option.variant, names.index(option.variant), content))
        if isinstance(value, OneOf):
            return AnyVariant(tuple(variants), value.doubt)
        if not variants:
            return self._anything(f"Burn {self._burn} lacks this variant of {definition.name}")
        return variants[0]._replace(earlier=self._variants_before(variants[0], of))

    def _variants_before(self, variant: Variant, of: Type) -> tuple[Variant, ...]:
        if not variant.number or self._burn not in releases.PYTORCH_RECORDER:
            return ()
        if of not in self._open_enums:
            self._open_enums[of] = self.outline(self._unknown, of)
        all_variants = getattr(self._open_enums[of], "variants", ())
        return tuple(sorted((other for other in all_variants if other.number < variant.number), key=_number))

    def _field(self, field: Field, value: Value, declared: Type, owner: TypeDef) -> Outline:
        if field.attributes.enabled is None:
            return self._anything(f"`{field.name}` depends on how the crate is built")
        if "skip" in field.attributes.options("module"):
            return None
        if self._burn in recorders.RECORDS_BY_FIELD_TYPE:
            generic_types = {generic.name for generic in owner.generics if generic.kind != "const_parameter"}
            if field.type.words().isdisjoint(generic_types):
                return None
        return self.outline(value, declared)

    def _layer(self, name: str, value: Record | None) -> Outline:
        """One of Burn's layers. Its stand-in has the tensors and the config's fields, but not the record's."""
        fields = fields_of(name, self._burn)
        return Struct(name, {field.name: self._layer_field(field, value) for field in fields}) or None

    def _layer_field(self, field: RecordField, layer: Record | None) -> Outline:
        value = layer.fields.get(field.name, self._unknown) if layer else self._unknown
        if layer and _is_part(layer, field.name):
            part = self.outline(value, self._types.variants(layer.type)[None][field.name])
            is_option = isinstance(part, Some | Absent | AnyOption)
            return part.content if is_option and not field.is_optional else part
        constant: Outline = None
        if field.is_vec:
            constant = AnyLength(None, self._unknown.doubt)
        elif field.length and self._burn not in recorders.RECORDS_BY_FIELD_TYPE:
            constant = (None,) * field.length
        if not field.is_optional:
            return constant
        if not isinstance(value, Record) or field.is_vec:
            return AnyOption(constant)
        return Some(constant) if value.fields else Absent(constant)


def _number(variant: Variant) -> int:
    return variant.number


def _options(value: Value) -> tuple[Record, ...]:
    if isinstance(value, OneOf):
        return value.options
    return (value,) if isinstance(value, Record) else ()


def _is_part(layer: Record, name: str) -> bool:
    """Whether this field of one of Burn's layers is a tensor or a sublayer."""
    assert isinstance(layer.type.head, TypeDef)
    field = layer.type.head.variants[None].fields.get(name)
    return field is not None and "skip" not in field.attributes.options("module")
