"""`if`, `match`, and the ways of leaving early."""

from collections.abc import Callable, Sequence
from functools import partial

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.attributes import attributed
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.frame import Frame, evaluates
from ckpt_tool.rust.interpreter.machine import Branch, Leave
from ckpt_tool.rust.interpreter.patterns import all_of, binds_ref_mut, match
from ckpt_tool.rust.interpreter.places import locate
from ckpt_tool.rust.interpreter.values import (
    NONE,
    UNIT,
    OneOf,
    Record,
    Ref,
    Unknown,
    Value,
    err,
    is_success,
)
from ckpt_tool.rust.syntax import Node

MOST_WAYS = 31
"""A longer table is data, and no list of presets."""


def choose(frame: Frame, node: Node, truth: Value, if_true: Branch, if_false: Branch) -> Value:
    """Run one branch, or both if the truth is not known."""
    if isinstance(truth, bool):
        return if_true() if truth else if_false()
    return frame.machine.fork(frame.doubt(truth, node), if_true, if_false)


def label_of(node: Node) -> str | None:
    """The `'label` of a loop, a block or a `break`."""
    label = node.child("label")
    return label.text if label else None


def subject_of(frame: Frame, node: Node, patterns: list[Node], expected: Type = ANY) -> tuple[Value, Ref | None]:
    """What is matched against, and its place if one of the patterns may write to it."""
    if not any(map(binds_ref_mut, patterns)):
        return frame.evaluate(node, expected), None
    found = locate(frame, node)
    return (frame.machine.read(found), found) if isinstance(found, Ref) else (found, None)


def branch(frame: Frame, node: Node, subject: Node, doubt: UnknownReason, ways: Sequence[tuple[str, Branch]]) -> Value:
    """Run the branch that the watcher picks by its name, or else all of them."""
    decision = frame.run.watcher.decides(frame, node, subject, tuple(name for name, _ in ways), doubt)
    if decision is not doubt:
        frame.run.outside_influences += 1
    if isinstance(decision, int):
        return ways[decision][1]()
    return frame.machine.fork(decision, *(way for _, way in ways))


def decide(frame: Frame, node: Node, if_true: Callable[[Frame], Value], if_false: Branch) -> Value:
    """Test the condition of an `if`, a `while` or a guard. The frame for `if_true` has what an `if let` binds."""
    inner = frame.inner()

    def from_test(tests: list[Node]) -> Value:
        if not tests:
            return if_true(inner)
        test, go_on = tests[0], partial(from_test, tests[1:])
        truth: Value
        if test.kind == "let_condition":
            truth = match(inner, test["pattern"], *subject_of(inner, test["value"], [test["pattern"]]))
        else:
            truth = inner.plain(test)
        if isinstance(truth, bool) or node.kind != "if_expression":
            return choose(frame, test, truth, go_on, if_false)
        return branch(frame, node, test, frame.doubt(truth, test), [("true", go_on), ("false", if_false)])

    condition = node["condition"]
    return from_test(condition.children if condition.kind == "let_chain" else [condition])


@evaluates("if_expression")
def _if(frame: Frame, node: Node, expected: Type) -> Value:
    def if_false() -> Value:
        otherwise = node.get("alternative")
        return frame.evaluate(otherwise, expected) if otherwise else UNIT

    return decide(frame, node, lambda inner: inner.evaluate(node["consequence"], expected), if_false)


class _Arm(NamedTuple):
    node: Node
    pattern: Node
    is_enabled: bool | Unknown


class _Match(NamedTuple):
    """A `match` whose subject has been evaluated."""

    frame: Frame
    node: Node
    expected: Type
    place: Ref | None

    def run(self, arms: list[_Arm], value: Value) -> Value:
        """Run the first arm that matches. Where that is not known, each arm that may match is a branch."""
        ways: list[tuple[str, Branch]] = []
        doubt = None
        for position, arm in enumerate(arms):
            inner = self.frame.inner()
            truth = all_of([arm.is_enabled, match(inner, arm.pattern, value, self.place)])
            if truth is False:
                continue
            ways.append((arm.pattern.text, partial(self._enter, inner, arm, arms[position + 1 :], value)))
            if truth is True:
                break
            doubt = doubt or truth.doubt
        if not ways:
            raise Leave("stop", self.frame.unknown(self.node, "has no arm for its value"))
        if doubt is None or len(ways) == 1:  # a `match` covers every value
            return ways[0][1]()
        return branch(self.frame, self.node, self.node["value"], doubt, ways)

    def _enter(self, inner: Frame, arm: _Arm, later: list[_Arm], value: Value) -> Value:
        def body(scope: Frame) -> Value:
            return scope.evaluate(arm.node["value"], self.expected)

        if arm.node["pattern"].get("condition") is None:
            return body(inner)
        return decide(inner, arm.node["pattern"], body, partial(self.run, later, value))


@evaluates("match_expression")
def _match(frame: Frame, node: Node, expected: Type) -> Value:
    arms = _arms(frame, node)
    value, place = subject_of(frame, node["value"], [arm.pattern for arm in arms])
    matching = _Match(frame, node, expected, place)
    known = value if isinstance(value, Ref) else frame.opened(value)
    if not isinstance(known, OneOf):
        return matching.run(arms, value)
    # One variant at a time, so that `_` does not take those that have their own arm.
    ways = [(str(option.variant), partial(matching.run, arms, option)) for option in known.options]
    return branch(frame, node, node["value"], known.doubt, ways)


def _arms(frame: Frame, node: Node) -> list[_Arm]:
    arms = []
    for arm, attributes in attributed(node["body"].children, frame.scope.crate.features):
        is_enabled = attributes.enabled or frame.unknown(arm, "depends on the build profile")
        whole = arm["pattern"].first
        # A guard is tried with each alternative in turn.
        patterns = _alternatives(whole) if arm["pattern"].get("condition") else [whole]
        arms += [_Arm(arm, pattern, is_enabled) for pattern in patterns]
    return arms


def _alternatives(pattern: Node) -> list[Node]:
    if pattern.kind != "or_pattern":
        return [pattern]
    return [alternative for part in pattern.children for alternative in _alternatives(part)]


@evaluates("return_expression")
def _return(frame: Frame, node: Node, expected: Type) -> Value:
    raise Leave("return", frame.typed(node.first, frame.returns) if node.children else UNIT)


@evaluates("break_expression", "continue_expression")
def _break(frame: Frame, node: Node, expected: Type) -> Value:
    has_value = bool(node.children) and node.last.kind != "label"
    value = frame.evaluate(node.last) if has_value else UNIT
    raise Leave("break" if node.kind == "break_expression" else "continue", value, label_of(node))


def fail(frame: Frame, why: Unknown) -> Value:
    """Return as `?` does."""
    if frame.returns.head == "Option":
        raise Leave("return", NONE)
    if frame.returns.head == "Result":
        raise Leave("return", err(why))
    raise Leave("return", OneOf((err(why),), why.doubt))


@evaluates("try_expression")
def _try(frame: Frame, node: Node, expected: Type) -> Value:
    def unwrap(record: Record) -> Value:
        if is_success(record):
            return record.fields["0"]
        raise Leave("return", NONE if record.variant == "None" else err(frame.unknown(node, "fails")))

    value = frame.opened(frame.evaluate(node.first, Type("Result", (expected,))))
    if isinstance(value, Record):
        return unwrap(value)
    if isinstance(value, OneOf):
        return frame.machine.fork(value.doubt, *(partial(unwrap, option) for option in value.options))
    unknown = Unknown(frame.doubt(value, node))
    return frame.machine.fork(unknown.doubt, lambda: unknown, lambda: fail(frame, unknown))
