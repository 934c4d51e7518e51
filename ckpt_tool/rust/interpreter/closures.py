"""Closures.

One that borrows a variable shares its cell. A `move` closure carries the values instead, so a copy of it has values of
its own, and a call that changes them writes a new closure to the place that it was called through.
"""

from collections.abc import Mapping

from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.frame import Frame, evaluates
from ckpt_tool.rust.interpreter.patterns import match
from ckpt_tool.rust.interpreter.values import Cell, Closure, Ref, Value
from ckpt_tool.rust.syntax import Node


@evaluates("closure_expression")
def _closure(frame: Frame, node: Node, expected: Type) -> Value:
    if node.memo is None:
        node.memo = node["body"].words(), "move" in node.tokens()
    names, moves = node.memo
    home = frame.inner()
    owned: dict[str, Value] = {}
    if moves:
        for name in names & frame.variables.keys():
            variable = frame.variables[name]
            if isinstance(variable, Cell):
                owned[name] = home.variables[name] = frame.machine.read(Ref(variable))
    return _closure_owning(owned, home, node)


def _closure_owning(owned: Mapping[str, Value], home: Frame, node: Node) -> Closure:
    machine = home.machine

    def run(arguments: list[Value], wanted: Type, place: Ref | None) -> Value:
        inner = home.inner()
        cells = {name: machine.new_local(value) for name, value in owned.items()}
        inner.variables |= cells
        result = _run(inner, node, arguments, wanted)
        after = {name: machine.read(Ref(cell)) for name, cell in cells.items()}
        if place and any(after[name] is not owned[name] for name in owned):
            machine.write(place, _closure_owning(after, home, node))
        return result

    names, _ = node.memo
    return Closure(run, (*home.mentioned(names), *owned.values()), node, owns_variables=bool(owned))


def _run(frame: Frame, node: Node, arguments: list[Value], wanted: Type) -> Value:
    declared = frame.type(node.get("return_type"))
    frame.returns = declared if declared.head else wanted
    parameters = node["parameters"].children
    if len(arguments) != len(parameters):
        return frame.skip(node, "is called with other arguments than it takes")
    for parameter, argument in zip(parameters, arguments, strict=True):
        if parameter.kind != "parameter":
            match(frame, parameter, argument)
            continue
        typed = coerce(argument, frame.type(parameter["type"]))
        if parameter.child("mutable_specifier"):
            frame.bind(parameter["pattern"].text, typed, is_mutable=True)
        else:
            match(frame, parameter["pattern"], typed)
    return frame.machine.catch(lambda leave: leave.kind == "return", lambda: frame.typed(node["body"], frame.returns))
