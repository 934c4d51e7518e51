"""Blocks, variables, branches and loops."""

from collections.abc import Callable
from functools import partial

from ckpt_tool.rust.forward.patterns import all_hold, bind
from ckpt_tool.rust.forward.values import UNKNOWN, Either, Items, Value, either, mixed
from ckpt_tool.rust.forward.walker import Frame, Jump, handles
from ckpt_tool.rust.index.attributes import attributed
from ckpt_tool.rust.index.declarations import ITEM_KINDS, declare
from ckpt_tool.rust.index.items import Scope
from ckpt_tool.rust.syntax import Node, descendants

_IDLE_ROUNDS = 12


@handles("block")
def _block(frame: Frame, node: Node) -> Value:
    statements = [statement for statement, _ in attributed(node.children, frame.scope.crate.features)]
    result: Value = UNKNOWN
    with frame.block():
        if items := [statement for statement in statements if statement.kind in ITEM_KINDS]:
            frame.scope = _scope_for(frame, node, items)
        for statement in statements:
            if statement.kind not in ITEM_KINDS:
                result = frame.evaluate(statement)
    return result


def _scope_for(frame: Frame, block: Node, items: list[Node]) -> Scope:
    """A block's own `use` lines and functions. They are declared once, however many modules run it."""
    scopes = frame.walk.fields.block_scopes
    if block not in scopes:
        scopes[block] = Scope(frame.scope.crate, frame.scope, None)
        declare(scopes[block], [item for item in items if item.kind != "impl_item"])
    return scopes[block]


@handles("expression_statement", "parenthesized_expression", "reference_expression", "else_clause", "unsafe_block")
def _inner(frame: Frame, node: Node) -> Value:
    return frame.evaluate(node.last)


@handles("let_declaration")
def _let(frame: Frame, node: Node) -> Value:
    given = node.get("value")
    matches = bind(frame, node["pattern"], frame.evaluate(given) if given else UNKNOWN)
    if otherwise := node.get("alternative"):
        _choose(frame, matches, lambda: UNKNOWN, partial(frame.evaluate, otherwise))
    return UNKNOWN


@handles("assignment_expression")
def _assignment(frame: Frame, node: Node) -> Value:
    store(frame, node["left"], frame.evaluate(node["right"]))
    return UNKNOWN


@handles("compound_assignment_expr")
def _compound_assignment(frame: Frame, node: Node) -> Value:
    old, change = frame.evaluate(node["left"]), frame.evaluate(node["right"])
    if type(old) is int and type(change) is int and node["operator"].text == "+=":
        store(frame, node["left"], old + change)
    else:
        store(frame, node["left"], mixed([old, change]))
    return UNKNOWN


def store(frame: Frame, target: Node, value: Value) -> None:
    """`target = value`. A variable whose part is assigned is from then on only what it was computed from."""
    if target.kind == "identifier":
        frame.assign(target.text, value)
    elif target.kind == "tuple_expression":
        is_in_step = isinstance(value, Items) and len(value.values) == len(target.children)
        for position, inner in enumerate(target.children):
            store(frame, inner, value.values[position] if isinstance(value, Items) and is_in_step else mixed([value]))
    elif name := next((inner.text for inner in descendants(target) if inner.kind == "identifier"), None):
        frame.assign(name, mixed([frame.variable(name) or UNKNOWN, value]))


@handles("let_condition")
def _let_condition(frame: Frame, node: Node) -> Value:
    return _as_value(bind(frame, node["pattern"], frame.evaluate(node["value"])))


@handles("let_chain")
def _let_chain(frame: Frame, node: Node) -> Value:
    answers: list[bool | None] = []
    for condition in node.children:
        if False not in answers:
            answers.append(truth(frame.evaluate(condition)))
    return _as_value(all_hold(answers))


def truth(value: Value) -> bool | None:
    """None if it is not known."""
    return value if isinstance(value, bool) else None


def _as_value(answer: bool | None) -> Value:
    return UNKNOWN if answer is None else answer


@handles("if_expression")
def _if(frame: Frame, node: Node) -> Value:
    otherwise = node.get("alternative")
    with frame.block():
        condition = truth(frame.evaluate(node["condition"]))
        bound = frame.blocks[-1].copy()

    def then() -> Value:
        with frame.block():
            frame.blocks[-1].update(bound)
            return frame.evaluate(node["consequence"])

    return _choose(frame, condition, then, lambda: frame.evaluate(otherwise) if otherwise else UNKNOWN)


def _choose(frame: Frame, condition: bool | None, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    if condition is None:
        return frame.any_of([then, otherwise])
    return then() if condition else otherwise()


@handles("match_expression")
def _match(frame: Frame, node: Node) -> Value:
    subject = frame.evaluate(node["value"])
    branches: list[Callable[[], Value]] = []
    for arm, _ in attributed(node["body"].children, frame.scope.crate.features):
        with frame.block():
            matches = bind(frame, arm["pattern"].first, subject)
            if matches is not False and (guard := arm["pattern"].get("condition")):
                matches = all_hold([matches, truth(frame.evaluate(guard))])
            if matches is not False:
                branches.append(partial(_arm, frame, arm["value"], frame.blocks[-1]))
        if matches:
            break
    return frame.any_of(branches)


def _arm(frame: Frame, body: Node, bound: dict[str, Value]) -> Value:
    with frame.block():
        frame.blocks[-1].update(bound)
        return frame.evaluate(body)


@handles("for_expression")
def _for(frame: Frame, node: Node) -> Value:
    sequence = frame.evaluate(node["value"])
    if isinstance(sequence, Items) and _repeat(frame, node, sequence.values):
        return UNKNOWN
    return _any_round(frame, node, any_item(sequence))


def any_item(sequence: Value) -> Value:
    """An item of a sequence whose position is not known."""
    if isinstance(sequence, Items):
        return either(sequence.values)
    if isinstance(sequence, Either):
        return either(map(any_item, sequence.options))
    return mixed([sequence])


def _repeat(frame: Frame, loop: Node, items: tuple[Value, ...]) -> bool:
    """False if it gave up, because the loop only counts and calls nothing, as one that fills a mask does."""
    idle_rounds = 0
    for item in items:
        if idle_rounds >= _IDLE_ROUNDS and isinstance(item, int):
            return False
        calls_before = len(frame.walk.calls)
        try:
            _round(frame, loop, item)
        except Jump as jump:
            if jump.kind == "return_expression":
                raise
            if jump.kind == "break_expression":
                break
        idle_rounds = idle_rounds + 1 if len(frame.walk.calls) == calls_before else 0
    return True


def _round(frame: Frame, loop: Node, item: Value) -> None:
    with frame.block():
        if pattern := loop.get("pattern"):
            bind(frame, pattern, item)
        if condition := loop.get("condition"):
            frame.evaluate(condition)
        frame.evaluate(loop["body"])


@handles("while_expression", "loop_expression")
def _open_loop(frame: Frame, node: Node) -> Value:
    return _any_round(frame, node, UNKNOWN)


def _any_round(frame: Frame, loop: Node, item: Value) -> Value:
    """Walk the body once, for all rounds. The counters that it changes are therefore not known."""
    for inner in descendants(loop["body"]):
        is_assignment = inner.kind in ("assignment_expression", "compound_assignment_expr")
        if is_assignment and isinstance(frame.variable(inner["left"].text), int):
            frame.assign(inner["left"].text, UNKNOWN)
    frame.maybe(partial(_repeat, frame, loop, (item,)))
    return UNKNOWN


@handles("return_expression", "break_expression", "continue_expression")
def _jump(frame: Frame, node: Node) -> Value:
    value = frame.evaluate(node.last) if node.children else UNKNOWN
    if node.kind == "return_expression":
        frame.results.append(value)
    raise Jump(node.kind)
