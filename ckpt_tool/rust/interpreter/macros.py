"""Macro calls. Rust's own are known, and simple `macro_rules!` are expanded.

Any other may do anything to the variables that it can see.
"""

import re

from ckpt_tool.rust.index.attributes import Attribute, holds, parse_attributes
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.control import fail
from ckpt_tool.rust.interpreter.expansion import expand, free_names
from ckpt_tool.rust.interpreter.frame import Frame, evaluates
from ckpt_tool.rust.interpreter.library.registry import run_macro
from ckpt_tool.rust.interpreter.machine import Leave
from ckpt_tool.rust.interpreter.values import UNIT, Unknown, Value
from ckpt_tool.rust.syntax import Node, origin_of, parse_expression, segments

_DEEPEST_EXPANSION = 32
_PANICS = frozenset({"panic", "unreachable", "todo", "unimplemented"})
_ONLY_READ = re.compile(r"e?print(ln)?|format|(debug_)?assert\w*|anyhow|eyre|trace|debug|info|warn|error|log|s")
_MAY_WRITE = re.compile(r"&\s*mut\b|[^=!<>]=[^=]|[\w>]\s*\(")


@evaluates("macro_invocation")
def _macro(frame: Frame, node: Node, expected: Type) -> Value:
    name, inside = segments(node["macro"])[-1].name, node.last.text[1:-1]
    definitions = frame.run.project.macros.get(name, [])
    if definitions:
        return _users_macro(frame, node, definitions, expected)
    if (known := run_macro(frame, node, name, expected)) is not None:
        return known
    if name in _PANICS:
        raise Leave("stop", frame.unknown(node, "is reached, so the program would panic"))
    if name == "bail":
        return fail(frame, frame.unknown(node, "fails"))
    if name == "ensure":
        return _expanded(frame, node, f"if !({_split_at_comma(node.last)[0]}\n) {{ bail!() }}", ANY)
    if name == "cfg":
        answer = holds(Attribute("all", arguments=parse_attributes(inside)), frame.scope.crate.features)
        return frame.unknown(node, "depends on how the crate is built") if answer is None else answer
    if name == "matches":
        subject, _, pattern = _split_at_comma(node.last)
        return _expanded(frame, node, f"match {subject} {{ {pattern.rstrip().rstrip(',')} => true, _ => false }}", ANY)
    if name in ("vec", "dbg"):
        return _expanded(frame, node, f"[{inside}\n]" if name == "vec" else f"({inside}\n)", expected)
    if _ONLY_READ.fullmatch(name):
        if _MAY_WRITE.search(re.sub(r'"(\\.|[^"\\])*"', "", inside)) and frame.mentioned(node.words()):
            _effects_of_arguments(frame, node, inside)
        return frame.unknown(node)
    return _opaque(frame, node, [])


@evaluates("macro_definition")
def _definition(frame: Frame, node: Node, expected: Type) -> Value:
    """A macro sees the variables around its definition, not those around its call."""
    for name in node.words() & frame.variables.keys():
        frame.variables[f"{node.name}!{name}"] = frame.variables[name]
    return UNIT


def _users_macro(frame: Frame, node: Node, definitions: list[Node], expected: Type) -> Value:
    """Of several with one name, the one in the same file is meant, if there is just one."""
    nearby = [each for each in definitions if each.origin.file == node.origin.file] or definitions
    definition, machine = nearby[0], frame.machine
    rules = definition.text.partition("!")[2].strip().removeprefix(definition.name).strip().removesuffix(";")[1:-1]
    declares_for_caller = re.search(r"\blet\b[^=;]*\$", rules)
    seen = free_names(rules) & frame.variables.keys()
    is_shadowed = any(frame.variables.get(f"{definition.name}!{name}") is not frame.variables[name] for name in seen)
    if len(nearby) > 1 or declares_for_caller or is_shadowed or machine.expansions >= _DEEPEST_EXPANSION:
        return _opaque(frame, node, definitions)
    if node.memo is None and (text := expand(rules, node.last.text[1:-1])) is not None:
        machine.spend(len(text) // 4)
        node.memo = parse_expression(f"{{ {text} }}", origin_of(node))
    if node.memo is None:
        return _opaque(frame, node, definitions)
    machine.expansions += 1
    try:
        return frame.evaluate(node.memo, expected)
    finally:
        machine.expansions -= 1


def _split_at_comma(tokens: Node) -> tuple[str, str, str]:
    text, depth = tokens.text[1:-1], 0
    for found in re.finditer(r'"(?:\\.|[^"\\])*"|[()\[\]{},]', text):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if found[0] == "," and depth == 0:
            return text[: found.start()], ",", text[found.end() :]
    return text, "", ""


def _expanded(frame: Frame, node: Node, text: str, expected: Type) -> Value:
    if node.memo is None:
        node.memo = parse_expression(text, origin_of(node.last))
    return frame.evaluate(node.memo, expected) if node.memo else frame.skip(node, "is not understood")


def _effects_of_arguments(frame: Frame, node: Node, inside: str) -> None:
    """An argument such as `sizes.pop()` may or may not be evaluated: logging and `debug_assert!` can be off."""
    text = "[" + re.sub(r"(^|,)\s*\w+\s*=(?!=)\s*[%?]?", r"\1", inside) + "\n]"
    frame.machine.fork(
        frame.unknown(node, "may change it").doubt, lambda: UNIT, lambda: _expanded(frame, node, text, ANY)
    )


def _opaque(frame: Frame, node: Node, definitions: list[Node]) -> Value:
    unknown = frame.unknown(node, "is a macro, which is not expanded")
    words = node.words().union(*(each.words() for each in definitions))
    words |= {f"{each.name}!{word}" for each in definitions for word in words}
    frame.machine.forget(frame.mentioned(words), unknown.doubt)
    if "let" in words:
        for name in node.last.words() & frame.variables.keys():
            frame.bind(name, unknown, is_mutable=True)

    def leave(kind: str) -> Value:
        raise Leave(
            "return" if kind == "return" else "break" if kind == "break" else "continue",
            Unknown(unknown.doubt, frame.returns),
        )

    text = " ".join(each.text for each in (node, *definitions))
    kinds = {found[1] for found in re.finditer(r"\b(return|break|continue)\b(?!\s+(Err|None)\b)", text)}
    return frame.machine.fork(
        unknown.doubt, lambda: unknown, *(lambda kind=kind: leave(kind) for kind in sorted(kinds))
    )
