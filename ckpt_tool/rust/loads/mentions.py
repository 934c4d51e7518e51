"""Questions about what a function's body says, answered from its syntax tree, so that no comment or string counts."""

from collections.abc import Collection, Iterator
from functools import lru_cache

from ckpt_tool.rust.index.attributes import attributed
from ckpt_tool.rust.index.items import Function
from ckpt_tool.rust.syntax import Node, descendants

_NAME_KINDS = frozenset({"identifier", "field_identifier", "type_identifier"})


def mentions(function: Function, name: str) -> bool:
    """Whether the body uses this name, inside a macro call too."""
    body = function.node["body"]
    return name in body.text and name in names_in(body)  # the text rules most functions out at no cost


def is_switched_off(function: Function, names: Collection[str]) -> bool:
    """Whether `cfg` leaves out every part of the body that uses one of these names."""
    waiting = [function.node["body"]]
    while waiting:
        node = waiting.pop()
        if node.kind in _NAME_KINDS and node.text in names:
            return False
        waiting += [part for part, _ in attributed(node.children, function.scope.crate.features)]
    return True


@lru_cache(maxsize=2048)
def names_in(node: Node) -> frozenset[str]:
    """Every name of a variable, a function, a field or a type."""
    return frozenset(part.text for part in descendants(node) if part.kind in _NAME_KINDS)


def method_calls(function: Function, name: str) -> Iterator[Node]:
    """Each `receiver.name(...)` in the body."""
    if not mentions(function, name):
        return
    for node in descendants(function.node["body"]):
        callee = node.get("function") if node.kind == "call_expression" else None
        if callee and callee.kind == "generic_function":
            callee = callee["function"]
        if callee and callee.kind == "field_expression" and callee["field"].text == name:
            yield node


def has_struct_literal(function: Function, name: str) -> bool:
    """Whether the body has `Name { ... }`."""
    if not mentions(function, name):
        return False
    literals = (node for node in descendants(function.node["body"]) if node.kind == "struct_expression")
    return any(name in names_in(literal["name"]) for literal in literals)
