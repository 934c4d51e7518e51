"""The expression that --init gives."""

import re

from ckpt_tool.core.errors import OptionError
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.rust.index.items import AMBIGUOUS, Import, Item, Scope, TypeDef
from ckpt_tool.rust.index.names import resolve
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.frame import Frame, is_module
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import Items, Record, Unknown, Value, type_of
from ckpt_tool.rust.model.constructors import unwrapped
from ckpt_tool.rust.model.roots import qualified
from ckpt_tool.rust.model.saved import Saved
from ckpt_tool.rust.syntax import Node, Origin, descendants, parse_expression, segments

_EXAMPLE = "Give an expression that builds the model, as in --init 'ModelConfig::new(10, 512).init(device)'."
_BURN_MODULES = ("nn", "prelude", "module", "tensor")


def parse_init(text: str) -> Node:
    expression = parse_expression(text.strip().removesuffix(";"), Origin(None))
    if expression is None:
        raise OptionError("init", f"--init is not a Rust expression: {text!r}", hint=_EXAMPLE)
    return expression


def evaluate_init(
    session: Session, expression: Node, root: TypeDef | None, saved: Saved | None, wanted: set[TypeDef]
) -> tuple[TypeDef, Value]:
    """`wanted` are the config types that constructors take."""
    session.project.read_mentions(expression.words() - {"new", "init", "default", "device", "config"})
    scope = _scope(session, root)
    variables: dict[str, Value] = {"device": Unknown(UnknownReason("it depends on the device"), Type("Device"))}
    if saved:
        variables["config"] = _config(expression, saved, wanted)
    _check_names(session, scope, expression, set(variables))

    def action(frame: Frame) -> Value:
        inner = Frame(frame.run, scope, {"B": ANY})
        inner.variables |= variables
        return inner.evaluate(expression, Type(root))

    value = _module_in(unwrapped(session.run(action)), root)
    built = type_of(value).head
    if isinstance(built, TypeDef) and "Module" in built.derives and root in (None, built):
        return built, value
    if root and built is None and not isinstance(value, int):
        return root, value
    if isinstance(value, Unknown) and built is None:
        raise OptionError(
            "init", f"--init builds no module: {value.doubt.reason}", hint=_EXAMPLE, place=value.doubt.place
        )
    what = "an error" if isinstance(value, Record) and value.variant in ("Err", "None") else type_of(value).name
    raise OptionError(
        "init",
        f"--init gives {what if built else 'a plain value'}, not {root.name if root else 'a module'}",
        hint=_EXAMPLE,
    )


def _module_in(value: Value, root: TypeDef | None) -> Value:
    """A constructor may return the model beside a tokenizer, or beside a second model."""
    if is_module(value) or not isinstance(value, Record | Items):
        return value
    parts = value.items if isinstance(value, Items) else value.fields.values()
    modules = [each for each in parts if is_module(each) and root in (None, type_of(each).head)]
    return modules[0] if len(modules) == 1 else value


def _config(expression: Node, saved: Saved, wanted: set[TypeDef]) -> Value:
    """The model's section of the file, unless the expression itself reaches into the whole."""
    fields = set(re.findall(r"\bconfig\s*\.\s*(\w+)\b(?!\s*\()", expression.text))
    sections = [record for of, record in saved.sections.items() if of in wanted]
    is_whole = isinstance(saved.whole, Record) and (
        saved.whole in sections or (fields and fields <= saved.whole.fields.keys())
    )
    return saved.whole if is_whole or not sections else sections[0]


def _scope(session: Session, root: TypeDef | None) -> Scope:
    """Every uniquely named item of the crate, then Burn's."""
    project = session.project
    home = root.scope.crate if root else project.crates[0] if project.crates else project.burn_scope.crate
    burn = Scope(home, home.root, None, globs=[Import(("burn", each), True) for each in _BURN_MODULES])
    scope = Scope(home, burn, None)
    for space in ("types", "values"):
        candidates: dict[str, dict[Item, tuple[bool, ...]]] = {}
        for each in [each for crate in project.crates for each in crate.scopes if each.name is not None]:
            for name, item in getattr(each, space).items():
                node = getattr(item, "node", None)
                nearness = (
                    bool(root and each is root.scope),
                    bool(node and project.was_asked_for(node)),
                    not each.crate.is_example,
                )
                candidates.setdefault(name, {})[item] = nearness
        for name, items in candidates.items():
            nearest = [item for item, nearness in items.items() if nearness == max(items.values())]
            getattr(scope, space)[name] = nearest[0] if len(nearest) == 1 else AMBIGUOUS
    return scope


def _check_names(session: Session, scope: Scope, expression: Node, variables: set[str]) -> None:
    """A slip of the pen should be an error, and not an unknown size."""
    nodes = list(descendants(expression))
    binds_names = any(each.kind in ("block", "closure_expression", "match_expression") for each in nodes)
    inner = {
        id(child)
        for each in nodes
        if each.kind in ("scoped_identifier", "macro_invocation", "token_tree")
        for child in each.children
    }
    for node in nodes:
        if node.kind not in ("identifier", "scoped_identifier") or id(node) in inner:
            continue
        first, *rest = (each.name for each in segments(node))
        item = resolve(scope, (first,), value=not rest)[0]
        if item is AMBIGUOUS:
            paths = ["::".join(qualified(each)[-2:]) for each in session.project.own_types() if each.name == first]
            hint = f"Put its module before it{f': {some(paths, 6)}' if paths else ''}."
            raise OptionError("init", f"--init uses {first}, which the crate has several of", hint=hint)
        if item is None and first and first not in variables and (first[0].isupper() or not binds_names):
            close = did_you_mean(first, [*scope.types, *scope.values, *variables])
            hint = "Pass the file with --config." if first == "config" else close or _EXAMPLE
            raise OptionError("init", f"--init uses {first}, which is not in the crate", hint=hint)
