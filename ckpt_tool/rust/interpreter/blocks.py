"""Blocks, statements and `let`."""

from functools import partial

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.rust.index.attributes import attributed
from ckpt_tool.rust.index.declarations import ITEM_KINDS, declare
from ckpt_tool.rust.index.items import Scope
from ckpt_tool.rust.index.types import ANY, Type, merged
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.control import choose, label_of, subject_of
from ckpt_tool.rust.interpreter.frame import Frame, evaluates
from ckpt_tool.rust.interpreter.patterns import match
from ckpt_tool.rust.interpreter.values import UNIT, Ref, Value
from ckpt_tool.rust.syntax import Node, descendants

_NOT_RUN = (ITEM_KINDS - {"macro_definition"}) | {"empty_statement", "label"}

_Statement = tuple[Node, bool | None]
"""With None where the build profile decides whether it is compiled."""


class _Use(NamedTuple):
    """A variable is the block's result, or is this field of the struct that is."""

    struct: Node | None
    field: str
    is_wrapped: bool
    """The result is inside `Ok` or `Some`."""


@evaluates("block")
def _block(frame: Frame, node: Node, expected: Type) -> Value:
    if node.memo is None:
        node.memo = *_prepared(frame.scope, node), label_of(node)
    frame = frame.inner()
    frame.scope, statements, label = node.memo
    if label:
        return frame.machine.catch(lambda leave: leave.label == label, lambda: _run(frame, statements, expected))
    return _run(frame, statements, expected)


def _prepared(scope: Scope, block: Node) -> tuple[Scope, list[_Statement]]:
    if any(child.kind in ITEM_KINDS for child in block.children):
        scope = Scope(scope.crate, scope, None)
        declare(scope, block.children)
    kept = attributed(block.children, scope.crate.features)
    statements = [(child, attributes.enabled) for child, attributes in kept if child.kind not in _NOT_RUN]
    if statements:
        _mark_uses([statement for statement, _ in statements])
    return scope, statements


def _run(frame: Frame, statements: list[_Statement], expected: Type) -> Value:
    value: Value = UNIT
    for position, (statement, enabled) in enumerate(statements, 1):
        if enabled is None:
            doubt = frame.unknown(statement, "depends on the build profile").doubt
            without = partial(_run, frame.inner(), statements[position:], expected)
            with_it = partial(_run, frame.inner(), [(statement, True), *statements[position:]], expected)
            return frame.machine.fork(doubt, without, with_it)
        is_last = position == len(statements)
        value = frame.evaluate(statement, expected if is_last else _type_from_later_use(frame, statement, expected))
    return value


def _mark_uses(statements: list[Node]) -> None:
    """Rust infers a `let`'s type from later uses. We look at one, the block's result, which serves constructors."""
    uses = _uses_in(statements[-1])
    for statement in reversed(statements):
        if uses and statement.kind == "let_declaration":
            statement.memo = uses.get(statement["pattern"].text)
            for name in statement["pattern"].words():
                uses.pop(name, None)


def _uses_in(result: Node) -> dict[str, _Use]:
    is_wrapped = result.kind == "call_expression" and result["function"].text in ("Ok", "Some")
    if is_wrapped and result.inside("arguments"):
        result = result["arguments"].first
    if result.kind == "identifier":
        return {result.text: _Use(None, "", is_wrapped)}
    if result.kind != "struct_expression":
        return {}
    return {
        field.last.text: _Use(result["name"], (field.get("field") or field.last).text, is_wrapped)
        for field in result.inside("body")
        if field.kind in ("field_initializer", "shorthand_field_initializer")
    }


def _type_from_later_use(frame: Frame, statement: Node, expected: Type) -> Type:
    use: _Use | None = statement.memo if statement.kind == "let_declaration" else None
    if use is None:
        return ANY
    if use.is_wrapped:
        expected = expected.item
    if use.struct is None:
        return expected
    fields = frame.types.variants(merged(frame.type(use.struct), expected)).get(None, {})
    return fields.get(use.field, ANY)


@evaluates("expression_statement")
def _statement(frame: Frame, node: Node, expected: Type) -> Value:
    if not node.text.endswith(";"):
        return frame.evaluate(node.first, expected)
    frame.evaluate(node.first)
    return UNIT


@evaluates("unsafe_block")
def _unsafe(frame: Frame, node: Node, expected: Type) -> Value:
    return frame.skip(node, "is unsafe code, which is not followed")


@evaluates("async_block")
def _async(frame: Frame, node: Node, expected: Type) -> Value:
    """It is run at once, like an `async fn`. When it really runs is not known, and so neither is what it changes."""
    machine, inner = frame.machine, frame.inner()
    inner.returns = ANY
    before = dict(machine.heap)
    result = machine.catch(lambda leave: leave.kind == "return", lambda: inner.evaluate(node.last))
    changed = [Ref(cell) for cell, value in before.items() if machine.heap.get(cell, value) is not value]
    machine.forget(changed, frame.unknown(node, "changes it whenever it is run").doubt)
    return result


@evaluates("const_block", "parenthesized_expression", "else_clause")
def _inner(frame: Frame, node: Node, expected: Type) -> Value:
    return frame.evaluate(node.last, expected)


@evaluates("let_declaration")
def _let(frame: Frame, node: Node, expected: Type) -> Value:
    pattern, declared, given = node["pattern"], frame.type(node.get("type")), node.get("value")
    if given is None:
        _declare_without_value(frame, pattern, declared)
        return UNIT
    wanted = declared if declared.head else expected
    value, place = subject_of(frame, given, [pattern], wanted)
    value = coerce(value, wanted)
    if node.child("mutable_specifier"):
        frame.bind(pattern.text, value, is_mutable=True)
    elif otherwise := node.get("alternative"):
        before = frame.inner()
        choose(frame, pattern, match(frame, pattern, value, place), lambda: UNIT, lambda: before.evaluate(otherwise))
    elif match(frame, pattern, value, place) is False:
        frame.variables |= dict.fromkeys(pattern.words(), frame.unknown(pattern, "does not fit its value"))
    return UNIT


def _declare_without_value(frame: Frame, pattern: Node, declared: Type) -> None:
    for name in descendants(pattern):
        if name.kind == "identifier":
            value = frame.unknown(name, "has no value yet", declared if name is pattern else ANY)
            frame.bind(name.text, value, is_mutable=True)
