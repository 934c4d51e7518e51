"""`for`, `while` and `loop`."""

from collections.abc import Callable

from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.control import decide, label_of
from ckpt_tool.rust.interpreter.frame import Frame, evaluates
from ckpt_tool.rust.interpreter.iteration import LoopBudget, apply_effects, iterate, visit
from ckpt_tool.rust.interpreter.machine import Leave
from ckpt_tool.rust.interpreter.patterns import iterator_taken_by, match
from ckpt_tool.rust.interpreter.values import UNIT, Value
from ckpt_tool.rust.syntax import Node, descendants

_ASSIGNMENTS = ("assignment_expression", "compound_assignment_expr")


def _leaves(node: Node, kind: str) -> Callable[[Leave], bool]:
    labels = (None, label_of(node))
    return lambda leave: leave.kind == kind and leave.label in labels


def _forget_what_rounds_change(frame: Frame, node: Node) -> None:
    """So that a model which grows from round to round is not taken to have the sizes of the first."""
    if frame.run.watcher.rebuilds_in(frame, node):
        assigned = {_variable_of(child["left"]) for child in descendants(node["body"]) if child.kind in _ASSIGNMENTS}
        frame.machine.forget(frame.mentioned(assigned), frame.unknown(node, "changes it each round").doubt)


def _variable_of(place: Node) -> str:
    while place.kind == "field_expression":
        place = place["value"]
    return place.text


@evaluates("for_expression")
def _for(frame: Frame, node: Node, expected: Type) -> Value:
    items = iterate(frame, node, frame.evaluate(node["value"], iterator_taken_by(node["pattern"])))
    continues = _leaves(node, "continue")
    frame.run.watcher.sees_loop(frame, node)
    _forget_what_rounds_change(frame, node)

    def once(item: Value) -> Value:
        inner = frame.inner()
        match(inner, node["pattern"], item)
        return frame.machine.catch(continues, lambda: inner.evaluate(node["body"]))

    def all_rounds() -> Value:
        visit(frame, node, items, once)
        apply_effects(frame, items)
        return UNIT

    return frame.machine.catch(_leaves(node, "break"), all_rounds)


@evaluates("while_expression", "loop_expression")
def _while(frame: Frame, node: Node, expected: Type) -> Value:
    machine, condition = frame.machine, node.get("condition")
    breaks, continues = _leaves(node, "break"), _leaves(node, "continue")
    frame.run.watcher.sees_loop(frame, node)
    _forget_what_rounds_change(frame, node)

    def finish() -> Value:
        raise Leave("break")

    def body() -> Value:
        if condition is None:
            return frame.evaluate(node["body"])
        return decide(frame, node, lambda inner: inner.evaluate(node["body"]), finish)

    def once() -> Value:
        return machine.catch(continues, body)

    def all_rounds() -> Value:
        budget = LoopBudget(frame, node)
        doubt: UnknownReason | None = None
        while doubt is None:
            mark = len(machine.exits)
            once()
            doubt = next((left.doubt for left in machine.exits[mark:] if breaks(left.leave)), budget.spent())
        machine.repeat(doubt, once)
        raise Leave("stop", frame.unknown(node, "never ends"))

    return machine.catch(breaks, all_rounds)
