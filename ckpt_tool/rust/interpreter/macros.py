"""Macro calls. Rust's own are known, and simple `macro_rules!` are expanded.

Any other may do anything to the variables that it can see.
"""

import re
from functools import partial
from itertools import pairwise

from ckpt_tool.rust.index.attributes import Attribute, holds, parse_attributes
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.control import fail
from ckpt_tool.rust.interpreter.expansion import declares_for_caller, expand, free_names
from ckpt_tool.rust.interpreter.frame import Frame, evaluates
from ckpt_tool.rust.interpreter.library.registry import macro, run_macro
from ckpt_tool.rust.interpreter.machine import Leave, LeaveKind
from ckpt_tool.rust.interpreter.tokens import Group, Token, flat, split_at_commas, text_of, tokenize
from ckpt_tool.rust.interpreter.values import UNIT, Unknown, Value
from ckpt_tool.rust.syntax import Node, origin_of, parse_expression, segments

_DEEPEST_EXPANSION = 32
_LONGEST_EXPANSION = 20_000
_ONLY_READS = r"e?print(ln)?|format|(debug_)?assert\w*|anyhow|eyre|trace|debug|info|warn|error|log|s"
"""The names of the macros that do no more with their arguments than evaluate them."""
_ASSIGNMENTS = frozenset({"=", "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=", "<<=", ">>="})
_EXITS: tuple[LeaveKind, ...] = ("break", "continue", "return")


@evaluates("macro_invocation")
def _macro(frame: Frame, node: Node, expected: Type) -> Value:
    name = segments(node["macro"])[-1].name
    definitions = frame.run.project.macros.get(name, [])
    if definitions:
        return _users_macro(frame, node, definitions, expected)
    known = run_macro(frame, node, name, expected)
    if known is not None:
        return known
    if re.fullmatch(_ONLY_READS, name):
        return _only_reads(frame, node)
    return _opaque(frame, node, [])


def _inside(node: Node) -> str:
    """The text between a macro call's brackets."""
    return node.last.text[1:-1]


def _evaluate_as(frame: Frame, node: Node, text: str, expected: Type = ANY) -> Value:
    if node.memo is None:
        node.memo = parse_expression(text, origin_of(node.last))
    return frame.evaluate(node.memo, expected) if node.memo else frame.skip(node, "is not understood")


@macro("panic", "unreachable", "todo", "unimplemented")
def _panic(frame: Frame, node: Node, expected: Type) -> Value:
    raise Leave("stop", frame.unknown(node, "is reached, so the program would panic"))


@macro("bail")
def _bail(frame: Frame, node: Node, expected: Type) -> Value:
    return fail(frame, frame.unknown(node, "fails"))


@macro("ensure")
def _ensure(frame: Frame, node: Node, expected: Type) -> Value:
    condition = split_at_commas(tokenize(_inside(node)))[0]
    return _evaluate_as(frame, node, f"if !({text_of(condition)}) {{ bail!() }}")


@macro("cfg")
def _cfg(frame: Frame, node: Node, expected: Type) -> Value:
    answer = holds(Attribute("all", arguments=parse_attributes(_inside(node))), frame.scope.crate.features)
    return frame.unknown(node, "depends on how the crate is built") if answer is None else answer


@macro("matches")
def _matches(frame: Frame, node: Node, expected: Type) -> Value:
    subject, *rest = split_at_commas(tokenize(_inside(node)))
    pattern = ", ".join(text_of(part) for part in rest if part)
    return _evaluate_as(frame, node, f"match {text_of(subject)} {{ {pattern} => true, _ => false }}")


@macro("vec")
def _vec(frame: Frame, node: Node, expected: Type) -> Value:
    return _evaluate_as(frame, node, f"[{_inside(node)}\n]", expected)


@macro("dbg")
def _dbg(frame: Frame, node: Node, expected: Type) -> Value:
    return _evaluate_as(frame, node, f"({_inside(node)}\n)", expected)


def _only_reads(frame: Frame, node: Node) -> Value:
    """An argument such as `sizes.pop()` may or may not be evaluated: logging and `debug_assert!` can be off."""
    if frame.mentioned(node.words()):
        arguments = [_without_name(argument) for argument in split_at_commas(tokenize(_inside(node)))]
        if any(_may_write(flat(argument)) for argument in arguments):
            text = f"[{', '.join(map(text_of, arguments))}]"
            doubt = frame.unknown(node, "may change it").doubt
            frame.machine.fork(doubt, lambda: UNIT, partial(_evaluate_as, frame, node, text))
    return frame.unknown(node)


def _without_name(argument: list[Token]) -> list[Token]:
    """The value in `name = value`, or in tracing's `name = %value`."""
    if argument[1:2] != ["="]:
        return argument
    return argument[3:] if argument[2:3] in (["%"], ["?"]) else argument[2:]


def _may_write(words: list[str]) -> bool:
    has_call = any(word == "(" and (before == ">" or before.isidentifier()) for before, word in pairwise(words))
    return has_call or "mut" in words or not _ASSIGNMENTS.isdisjoint(words)


@evaluates("macro_definition")
def _definition(frame: Frame, node: Node, expected: Type) -> Value:
    """A macro sees the variables around its definition, not those around its call."""
    for name in node.words() & frame.variables.keys():
        frame.variables[f"{node.name}!{name}"] = frame.variables[name]
    return UNIT


def _users_macro(frame: Frame, node: Node, definitions: list[Node], expected: Type) -> Value:
    """Of several with one name, the one in the same file is meant, if there is just one."""
    machine = frame.machine
    nearby = [definition for definition in definitions if definition.origin.file == node.origin.file] or definitions
    if machine.expansions >= _DEEPEST_EXPANSION:
        return _opaque(frame, node, definitions, f"is over {_DEEPEST_EXPANSION} macros deep")
    if len(nearby) > 1 or not _can_be_pasted(frame, nearby[0]):
        return _opaque(frame, node, definitions)
    if node.memo is None and (text := expand(_rules_of(nearby[0]), tokenize(_inside(node)))) is not None:
        if len(text) > _LONGEST_EXPANSION:
            return _opaque(frame, node, definitions, f"expands to over {_LONGEST_EXPANSION:,} characters")
        machine.spend(len(text) // 4)
        node.memo = parse_expression(f"{{ {text} }}", origin_of(node))
    if node.memo is None:
        return _opaque(frame, node, definitions)
    machine.expansions += 1
    try:
        return frame.evaluate(node.memo, expected)
    finally:
        machine.expansions -= 1


def _rules_of(definition: Node) -> list[Token]:
    groups = (token.tokens for token in tokenize(definition.text) if isinstance(token, Group))
    return next(groups, [])


def _can_be_pasted(frame: Frame, definition: Node) -> bool:
    """Whether its body, pasted here as a block, means what Rust's hygiene makes it mean."""
    if definition.memo is None:
        rules = _rules_of(definition)
        definition.memo = free_names(rules), declares_for_caller(rules)
    names, declares = definition.memo
    variables = frame.variables
    used = names & variables.keys()
    is_shadowed = any(variables.get(f"{definition.name}!{name}") is not variables[name] for name in used)
    return not declares and not is_shadowed


def _opaque(frame: Frame, node: Node, definitions: list[Node], why: str = "is a macro, which is not expanded") -> Value:
    unknown = frame.unknown(node, why)
    words = [word for source in (node, *definitions) for word in flat(tokenize(source.text))]
    names = set(words) | {f"{definition.name}!{word}" for definition in definitions for word in words}
    frame.machine.forget(frame.mentioned(names), unknown.doubt)
    if "let" in names:
        for name in node.last.words() & frame.variables.keys():
            frame.bind(name, unknown, is_mutable=True)

    def leave(kind: LeaveKind) -> Value:
        raise Leave(kind, Unknown(unknown.doubt, frame.returns))

    # A branch that fails builds no model, so it need not be followed.
    exits = {word for word, following in pairwise(words) if following not in ("Err", "None")}
    ways_out = [partial(leave, kind) for kind in _EXITS if kind in exits]
    return frame.machine.fork(unknown.doubt, lambda: unknown, *ways_out)
