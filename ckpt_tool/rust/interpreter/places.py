"""Expressions that name a place: fields, items, `*`, `&mut`, and assignments to them."""

from ckpt_tool.core.schema import ReasonKind
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.frame import Frame, evaluates
from ckpt_tool.rust.interpreter.numbers import arithmetic
from ckpt_tool.rust.interpreter.parts import part_of
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import UNIT, Cell, Items, Record, Ref, StringIndex, Unknown, Value
from ckpt_tool.rust.syntax import Node


def locate(frame: Frame, node: Node, expected: Type = ANY) -> Value:
    """A `Ref` if the expression is a place that can be changed, or comes to a `&mut`; else its value."""
    if node.kind in ("identifier", "self") and isinstance(cell := frame.variables.get(node.text), Cell):
        return Ref(cell)
    if node.kind in ("field_expression", "index_expression"):
        whole = locate(frame, node.first)
        key = _key(frame, node)
        if not isinstance(whole, Ref):
            return _part(frame, node, whole, key)
        whole = frame.machine.follow(whole)
        return Ref(whole.cell, (*whole.path, key))
    if node.kind == "unary_expression" and node.text.startswith("*"):
        found = locate(frame, node.last)
        return frame.machine.follow(found) if isinstance(found, Ref) else found
    if node.kind == "parenthesized_expression":
        return locate(frame, node.last, expected)
    return frame.evaluate(node, expected)


def _key(frame: Frame, node: Node) -> str | Value:
    if node.kind == "field_expression":
        return node["field"].text
    key = frame.plain(node.last)
    return StringIndex(key) if isinstance(key, str) else key


def _part(frame: Frame, node: Node, whole: Value, key: str | Value) -> Value:
    part = part_of(frame.types, whole, key)
    if isinstance(part, Unknown) and part.doubt.place is None and node.place and _says_little(part):
        return Unknown(frame.unknown(node).doubt, part.type, part.finish)
    return part


def _says_little(unknown: Unknown) -> bool:
    return unknown.doubt.hint is None and unknown.doubt.kind is ReasonKind.OTHER


@evaluates("field_expression", "index_expression")
def _field(frame: Frame, node: Node, expected: Type) -> Value:
    return _part(frame, node, frame.plain(node.first), _key(frame, node))


@evaluates("reference_expression")
def _reference(frame: Frame, node: Node, expected: Type) -> Value:
    if not node.child("mutable_specifier"):  # nothing can change behind a `&`, so the value itself will do
        return frame.plain(node["value"], expected)
    found = locate(frame, node["value"], expected)
    return found if isinstance(found, Ref) else Ref(frame.machine.new_cell(found))


@evaluates("assignment_expression")
def _assignment(frame: Frame, node: Node, expected: Type) -> Value:
    _assign(frame, node["left"], frame.evaluate(node["right"]))
    return UNIT


def _assign(frame: Frame, target: Node, value: Value) -> None:
    has_rest = any(part.kind == "range_expression" for part in target.children)
    if target.kind in ("tuple_expression", "array_expression") and not has_rest:
        for position, part in enumerate(target.children):
            _assign(frame, part, part_of(frame.types, value, position))
    elif target.kind in ("tuple_expression", "array_expression", "struct_expression", "call_expression"):
        frame.skip(target, "is assigned in a way that is not followed")
    elif isinstance(place := locate(frame, target), Ref):
        frame.machine.write(place, coerce(value, _type_at(frame, place)))
    else:
        frame.machine.forget([value], frame.doubt(place, target))


def _type_at(frame: Frame, place: Ref) -> Type:
    if place.path and isinstance(name := place.path[-1], str):
        owner = frame.opened(Ref(place.cell, place.path[:-1]))
        if isinstance(owner, Record):
            return frame.types.variants(owner.type).get(owner.variant, {}).get(name, ANY)
    old = frame.machine.read(place)
    if isinstance(old, Items):
        return ANY
    return Type("usize") if type(old) is int else type_of(old)


@evaluates("compound_assignment_expr")
def _compound(frame: Frame, node: Node, expected: Type) -> Value:
    operand = frame.plain(node["right"])
    place = locate(frame, node["left"])
    if isinstance(place, Ref):
        place = frame.machine.follow(place)
        operator = node["operator"].text[:-1]
        frame.machine.write(place, arithmetic(frame, node, operator, frame.machine.read(place), operand))
    return UNIT
