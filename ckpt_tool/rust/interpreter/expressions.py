"""Literals, operators, and expressions that build a value from parts."""

import re

from ckpt_tool.rust.index.attributes import attributed, enabled_parts
from ckpt_tool.rust.index.items import TypeDef, VariantOf
from ckpt_tool.rust.index.names import resolve
from ckpt_tool.rust.index.types import ANY, Type, merged
from ckpt_tool.rust.interpreter.cloning import cloned
from ckpt_tool.rust.interpreter.coercion import coerce, integer
from ckpt_tool.rust.interpreter.control import choose
from ckpt_tool.rust.interpreter.frame import Frame, evaluates
from ckpt_tool.rust.interpreter.functions import build
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import STRUCT_LITERAL, run_function
from ckpt_tool.rust.interpreter.numbers import COMPARISONS, USIZE, arithmetic, cast, compare, on_floats, on_integers
from ckpt_tool.rust.interpreter.parts import part_of, repeated
from ckpt_tool.rust.interpreter.values import (
    Float,
    Items,
    Range,
    Record,
    Tensor,
    TypedInt,
    Unknown,
    Value,
    float_literal,
)
from ckpt_tool.rust.syntax import Malformed, Node, Segment, segments, string_value

_NUMBER = re.compile(r"(0x[0-9a-fA-F]{1,40}|0[ob]\d{1,140}|[\d.eE+-]{1,400})([uif]\w+)?")


@evaluates("integer_literal", "float_literal")
def _number(frame: Frame, node: Node, expected: Type) -> Value:
    if node.memo is None:
        node.memo = _number_in(node)
    number: Value = node.memo
    return number


def _number_in(node: Node) -> Value:
    found = _NUMBER.fullmatch(node.text.replace("_", ""))
    if not found:
        raise Malformed
    digits, suffix = found.groups("")
    try:
        if node.kind == "float_literal" or suffix.startswith("f"):
            return coerce(float_literal(float(digits)), Type(suffix))
        has_base = digits[1:2].isalpha()
        return integer(int(digits, 0 if has_base else 10), suffix)
    except ValueError:
        raise Malformed from None


@evaluates("boolean_literal")
def _boolean(frame: Frame, node: Node, expected: Type) -> Value:
    return node.text == "true"


@evaluates("string_literal", "raw_string_literal", "char_literal")
def _text(frame: Frame, node: Node, expected: Type) -> Value:
    return frame.unknown(node) if node.text.startswith("b") else string_value(node.text)


@evaluates("unary_expression", "negative_literal")
def _unary(frame: Frame, node: Node, expected: Type) -> Value:
    symbol = node.text[0]
    value = frame.plain(node.last, expected)
    result: Value | None = None
    if symbol == "*" or isinstance(value, Tensor):
        result = None if _has_own_deref(frame, value) else value
    elif isinstance(value, bool):
        result = not value
    elif isinstance(value, int) and symbol == "-":
        result = on_integers(lambda number: -number, value)
    elif isinstance(value, Float):
        result = on_floats(lambda number: -number, value)
    return Unknown(frame.doubt(value, node)) if result is None else result


def _has_own_deref(frame: Frame, value: Value) -> bool:
    if not isinstance(value, Record) or value.type.wrapper:
        return False
    members = frame.run.project.members.get("deref", ())
    return any(frame.types.fit(member.owner, value.type) is not None for member in members)


@evaluates("binary_expression")
def _binary(frame: Frame, node: Node, expected: Type) -> Value:
    symbol, right = node["operator"].text, node["right"]
    left = frame.plain(node["left"])
    if symbol == "&&":
        return choose(frame, node, left, lambda: frame.plain(right), lambda: False)
    if symbol == "||":
        return choose(frame, node, left, lambda: True, lambda: frame.plain(right))
    if symbol in COMPARISONS:
        return compare(frame, node, symbol, left, frame.plain(right))
    if symbol == "&" and right.kind == "unary_expression" and right.text.startswith("!") and type(left) is not bool:
        # `!` alone needs the width of its type, but as a mask it does not.
        return arithmetic(frame, node, "-", left, arithmetic(frame, node, "&", left, frame.plain(right.last)))
    return arithmetic(frame, node, symbol, left, frame.plain(right))


@evaluates("type_cast_expression")
def _cast(frame: Frame, node: Node, expected: Type) -> Value:
    value, to = frame.plain(node["value"]), frame.type(node["type"])
    if isinstance(value, Record) and isinstance(enum := value.type.head, TypeDef) and enum.is_enum:
        value = _discriminant(frame, enum, value.variant)
    result = cast(value, to.head)
    if result is None and node["type"].kind == "pointer_type":
        return frame.skip(node, "is not followed")
    return Unknown(frame.doubt(value, node), to) if result is None else result


def _discriminant(frame: Frame, enum: TypeDef, wanted: str | None) -> Value:
    number: Value = -1
    for name, variant in enum.variants.items():
        if given := variant.node.get("value"):
            number = Frame(frame.run, enum.scope, {}).plain(given)
        else:
            number = arithmetic(frame, enum.node, "+", number, 1)
        if name == wanted:
            break
    return number


@evaluates("range_expression")
def _range(frame: Frame, node: Node, expected: Type) -> Value:
    ends: list[Value | None] = [frame.plain(end) for end in node.children]
    if node.text.startswith(".."):
        ends.insert(0, None)
    start, stop = (*ends, None)[:2]
    if stop is not None and "..=" in node.tokens():
        counts_from_the_end = isinstance(stop, int) and stop < 0
        stop = frame.unknown(node) if counts_from_the_end else arithmetic(frame, node, "+", stop, 1)
    return Range(start, stop)


@evaluates("tuple_expression", "unit_expression")
def _tuple(frame: Frame, node: Node, expected: Type) -> Value:
    wanted = expected if expected.head == "()" else ANY
    parts = enabled_parts(node, frame.scope.crate.features)
    if parts is None:
        return frame.skip(node, "depends on the build profile")
    return Items(tuple(frame.evaluate(part, wanted.argument(position)) for position, part in enumerate(parts)), "tuple")


@evaluates("array_expression")
def _array(frame: Frame, node: Node, expected: Type) -> Value:
    if length := node.get("length"):
        item = cloned(frame, node, frame.evaluate(node.first, expected.item))
        count = frame.plain(length)
        if isinstance(count, int) and count >= 0:
            return repeated(item, count)
        return repeated(item, Unknown(frame.doubt(count, length), USIZE))
    parts = enabled_parts(node, frame.scope.crate.features)
    if parts is None:
        return frame.skip(node, "depends on the build profile")
    items = Items(tuple(frame.evaluate(part, expected.item) for part in parts))
    typed = next((item for item in items.items if isinstance(item, TypedInt)), None)
    return items if typed is None else coerce(items, Type("[]", (Type(typed.type),)))


@evaluates("struct_expression")
def _struct(frame: Frame, node: Node, expected: Type) -> Value:
    if node.memo is None:
        node.memo = segments(node["name"]), list(attributed(node["body"].children, frame.scope.crate.features))
    path, initializers = node.memo
    of, variant = _struct_named(frame, path, expected)
    declared = frame.types.variants(of).get(variant, {})
    fields: dict[str, Value] = {}
    for initializer, attributes in initializers:
        if initializer.kind == "base_field_initializer":
            # Our table of Burn's layers fills a layer from its config, which has another type.
            base = frame.opened(frame.typed(initializer.last, of if frame.scope.crate.file else ANY))
            fields |= {name: part_of(frame.types, base, name) for name in declared if name not in fields}
            continue
        name = (initializer.get("field") or initializer.last).text
        fields[name] = frame.evaluate(initializer.last, declared.get(name, ANY))
        if not attributes.enabled:
            fields[name] = frame.unknown(initializer, "depends on the build profile")
    if of.head == "Shape" and "dims" in fields:
        return fields["dims"]
    if variant not in frame.types.variants(of):
        given: list[Value] = [Record(of, variant, fields)]
        if (known := run_function(Call(frame, node, STRUCT_LITERAL, given, expected, (), owner=of))) is not None:
            return known
        unknown = frame.unknown(node["name"], "is a type whose source was not found")
        frame.machine.forget(fields.values(), unknown.doubt)
        return unknown
    return build(frame, node, of, variant, fields)


def _struct_named(frame: Frame, path: list[Segment], expected: Type) -> tuple[Type, str | None]:
    """The type of a struct expression, and its variant if it is an enum."""
    of, rest = frame.types.at_start(path, frame.scope, frame.generics, in_expression=True)
    variant = rest[0].name if rest else None
    if of is None:
        item, _ = resolve(frame.scope, tuple(segment.name for segment in path))
        if not isinstance(item, VariantOf):
            return ANY, variant
        of, variant = Type(item.enum), item.name
    return merged(of, expected) if of.head == expected.head else of, variant


@evaluates("await_expression")
def _await(frame: Frame, node: Node, expected: Type) -> Value:
    return frame.evaluate(node.first, expected)
