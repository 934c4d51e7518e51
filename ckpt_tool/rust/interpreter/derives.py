"""What `#[derive(Config)]`, `#[derive(Default)]` and `#[derive(new)]` write, and the conversions of `From`."""

from ckpt_tool.core.schema import ReasonKind, UnknownReason
from ckpt_tool.rust.index.items import Field, Function, TypeDef
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import ANY, Type, TypeReader
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.functions import Target, build, call, overload
from ckpt_tool.rust.interpreter.members import is_inherent, members_of
from ckpt_tool.rust.interpreter.numbers import cast
from ckpt_tool.rust.interpreter.parts import repeated
from ckpt_tool.rust.interpreter.text import PATH, STRING, retyped
from ckpt_tool.rust.interpreter.values import (
    NONE,
    FileContent,
    Items,
    Many,
    Record,
    Tensor,
    Text,
    Unknown,
    Value,
    float_literal,
    ok,
    some,
    type_of,
)
from ckpt_tool.rust.syntax import Node, origin_of, parse_expression

CONFIG_HINT = "Pass the model's config with --config."


def targets(frame: Frame, of: Type, name: str) -> list[Target]:
    return [Target(*each) for each in members_of(frame, of, name, Function)]


def attribute_value(frame: Frame, of: Type, field: Field, text: str, given: dict[str, Value]) -> Value:
    """Evaluate Rust that an attribute holds as a string. It may use the constructor's arguments."""
    assert isinstance(of.head, TypeDef)
    if field.node.memo is None:
        field.node.memo = {}
    if text not in field.node.memo:
        field.node.memo[text] = parse_expression(text, origin_of(field.node))
    inner = Frame(frame.run, of.head.scope, frame.types.generics(of))
    inner.variables |= given
    expression, wanted = field.node.memo[text], inner.type(field.type)
    if expression is None:
        return Unknown(
            UnknownReason(f"the default of `{field.name}` is not a Rust expression", field.node.place), wanted
        )
    return inner.typed(expression, wanted)


def config_arguments(reader: TypeReader, of: Type) -> list[str]:
    """The fields that the derived `new` takes."""
    assert isinstance(of.head, TypeDef)
    types = reader.variants(of)[None]
    fields = of.head.variants[None].fields
    if "Config" not in of.head.derives:
        return [name for name, field in fields.items() if not _is_filled_by_new(field, types[name])]
    return [
        name for name, field in fields.items() if not field.attributes.get("config") and types[name].head != "Option"
    ]


def _is_filled_by_new(field: Field, of: Type) -> bool:
    return of.head == "PhantomData" or bool(field.attributes.options("new").keys() & {"default", "value"})


def derived_function(frame: Frame, node: Node, of: Type, name: str, arguments: list[Value]) -> Value | None:
    definition = of.head
    if name == "default":
        return default(frame, node, of)
    if not isinstance(definition, TypeDef):
        return None
    if name in ("load", "load_binary") and "Config" in definition.derives:
        supplied = frame.run.watcher.supplies(frame, of, None)
        reason = UnknownReason(f"{node.excerpt()} reads a file", node.place, CONFIG_HINT, ReasonKind.CONFIG_FILE)
        return ok(supplied or Unknown(reason, of))
    if name != "new" or definition.is_enum or not definition.derives & {"Config", "new"}:
        return None
    required, types = config_arguments(frame.types, of), frame.types.variants(of)[None]
    if len(required) != len(arguments):
        return None
    given = {name: frame.machine.plain(value) for name, value in zip(required, arguments, strict=True)}
    fields: dict[str, Value] = {}
    for key, field in definition.variants[None].fields.items():
        options = field.attributes.options("config") or field.attributes.options("new")
        written = options.get("value") or options.get("default")
        if key in given:
            fields[key] = convert(frame, node, given[key], types[key]) if "into" in options else given[key]
        elif written and written.value:
            fields[key] = attribute_value(frame, of, field, written.string, given)
        else:
            fields[key] = default(frame, node, types[key])
    return build(frame, node, of, None, fields)


def derived_method(frame: Frame, node: Node, value: Value, name: str, arguments: list[Value]) -> Value | None:
    """A config's `with_...`."""
    if not (isinstance(value, Record) and isinstance(value.type.head, TypeDef) and "Config" in value.type.head.derives):
        return None
    field = name.removeprefix("with_")
    if field == name or field not in value.fields or len(arguments) != 1 or value.variant:
        return None
    wanted = frame.types.variants(value.type)[None].get(field, ANY)
    return Record(value.type, None, {**value.fields, field: coerce(frame.machine.plain(arguments[0]), wanted)})


def default(frame: Frame, node: Node, of: Type) -> Value:
    frame.machine.spend(1)
    head = of.head
    if head is None:
        return Unknown(
            frame.unknown(node, "has a type that is not known").doubt, ANY, lambda to: default(frame, node, to)
        )
    if isinstance(head, TypeDef):
        return _own_default(frame, node, of, head)
    if head == "()":
        return Items(tuple(default(frame, node, each) for each in of.arguments), "tuple")
    if head == "[]" and isinstance(length := of.argument(1).head, int):
        return repeated(default(frame, node, of.item), length)
    zeros: dict[object, Value] = {"bool": False, "String": "", "Option": NONE, "Vec": Items(())}
    zero = 0 if head in INTEGER_TYPES else float_literal(0) if head in ("f32", "f64") else zeros.get(head)
    return frame.unknown(node, of=of) if zero is None else coerce(zero, of)


def _own_default(frame: Frame, node: Node, of: Type, definition: TypeDef) -> Value:
    written = [each for each in targets(frame, of, "default") if not is_inherent(each.function)]
    if len(written) == 1:
        return call(frame, node, written[0], [])
    chosen = [each for each in definition.variants.values() if each.name is None or each.attributes.get("default")]
    if "Default" not in definition.derives or not chosen:
        return frame.unknown(node, of=of)
    fields = frame.types.variants(of)[chosen[0].name]
    return build(frame, node, of, chosen[0].name, {name: default(frame, node, each) for name, each in fields.items()})


def convert(frame: Frame, node: Node, value: Value, to: Type) -> Value:
    """`value.into()`."""
    own = type_of(value)
    if isinstance(value, FileContent) and not isinstance(to.head, TypeDef):
        return value
    if isinstance(value, str | Text) and to.head in ("String", "PathBuf", "Path"):
        return retyped(value, STRING if to.head == "String" else PATH) or value
    if to.head is None:
        doubt = frame.doubt(value, node)
        return Unknown(doubt, ANY, lambda wanted: convert(frame, node, value, wanted))
    if isinstance(value, Unknown) and own.head is None:
        return value.of(to)
    written = targets(frame, to, "from") + targets(frame, own, "into")
    if target := overload(frame, written, [value], to):
        return call(frame, node, target, [value])
    if to.head == own.head:
        return value
    result: Value | None = None
    if (to.head == "Option" and not isinstance(own.head, TypeDef)) or (
        to.head == "Option" and to.item.head == own.head
    ):
        result = some(coerce(value, to.item))
    elif isinstance(value, Items | Many) and to.head in ("Vec", "[]", "()", "Shape", "TensorData"):
        result = Items(value.items, "tuple" if to.head == "()" else "list") if isinstance(value, Items) else value
    elif isinstance(value, Tensor) and to.head in ("Tensor", "TensorData"):
        result = value
    elif not written:
        result = cast(value, to.head)
    return Unknown(frame.doubt(value, node), to) if result is None else result
