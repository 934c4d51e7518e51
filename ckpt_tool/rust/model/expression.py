"""The expression that --init gives."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ckpt_tool.core.errors import OptionError
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.rust.index.items import AMBIGUOUS, Import, Item, Scope, TypeDef
from ckpt_tool.rust.index.names import resolve
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.frame import Frame, is_module
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Items, Record, Unknown, Value
from ckpt_tool.rust.model.constructors import unwrapped
from ckpt_tool.rust.model.roots import qualified
from ckpt_tool.rust.syntax import Node, Origin, descendants, parse_expression, segments

if TYPE_CHECKING:
    from ckpt_tool.rust.model.saved import Saved

_EXAMPLE = "Give an expression that builds the model, as in --init 'ModelConfig::new(10, 512).init(device)'."
_BURN_MODULES = ("nn", "prelude", "module", "tensor")


def parse_init(text: str) -> Node:
    """The syntax of the expression."""
    expression = parse_expression(text.strip().removesuffix(";"), Origin(None))
    if expression is None:
        raise OptionError("init", f"--init is not a Rust expression: {text!r}", hint=_EXAMPLE)
    return expression


def telling_words(expression: Node) -> frozenset[str]:
    """Its words, without those that any file with a model has."""
    return frozenset(expression.words() - {"new", "init", "default", "device", "config"})


def evaluate_init(
    session: Session, expression: Node, root: TypeDef | None, saved: "Saved | None", wanted: set[TypeDef]
) -> tuple[TypeDef, Value]:
    """`wanted` are the config types that constructors take."""
    session.project.read_mentions(telling_words(expression))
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
    raise OptionError("init", f"--init gives {_what(value)}, not {root.name if root else 'a module'}", hint=_EXAMPLE)


def _what(value: Value) -> str:
    if isinstance(value, Record) and value.variant in ("Err", "None"):
        return "an error"
    return type_of(value).name if type_of(value).head else "a plain value"


def _module_in(value: Value, root: TypeDef | None) -> Value:
    """A constructor may return the model beside a tokenizer, or beside a second model."""
    if is_module(value) or not isinstance(value, Record | Items):
        return value
    parts = value.items if isinstance(value, Items) else value.fields.values()
    modules = [part for part in parts if is_module(part) and root in (None, type_of(part).head)]
    return modules[0] if len(modules) == 1 else value


def _config(expression: Node, saved: "Saved", wanted: set[TypeDef]) -> Value:
    """The model's section of the file, unless the expression itself reaches into the whole."""
    sections = [record for of, record in saved.sections.items() if of in wanted]
    if not sections or saved.whole in sections:
        return saved.whole
    fields = _fields_of_config(expression)
    if fields and isinstance(saved.whole, Record) and fields <= saved.whole.fields.keys():
        return saved.whole
    return sections[0]


def _fields_of_config(expression: Node) -> set[str]:
    """Each `name` of a `config.name` that is not a method."""
    nodes = list(descendants(expression))
    methods = {node["function"] for node in nodes if node.kind == "call_expression"}
    fields = [node for node in nodes if node.kind == "field_expression" and node not in methods]
    return {node["field"].text for node in fields if node["value"].text == "config"}


def _scope(session: Session, root: TypeDef | None) -> Scope:
    """Every uniquely named item of the crate, then Burn's."""
    project = session.project
    home = (root.scope if root else project.burn_scope).crate
    if root is None and project.crates:
        home = project.crates[0]
    burn = Scope(home, home.root, None, globs=[Import(("burn", name), True) for name in _BURN_MODULES])
    modules = [scope for crate in project.crates for scope in crate.scopes if scope.name is not None]

    def nearest_items(items_of: Callable[[Scope], dict[str, Item]]) -> dict[str, Item]:
        nearness: dict[str, dict[Item, tuple[bool, ...]]] = {}
        for module in modules:
            for name, item in items_of(module).items():
                node = getattr(item, "node", None)
                is_beside_root = root is not None and module is root.scope
                is_asked_for = node is not None and project.was_asked_for(node)
                nearness.setdefault(name, {})[item] = (is_beside_root, is_asked_for, not module.crate.is_example)
        return {name: _only_nearest(items) for name, items in nearness.items()}

    types, values = nearest_items(lambda module: module.types), nearest_items(lambda module: module.values)
    return Scope(home, burn, None, types, values)


def _only_nearest(nearness: dict[Item, tuple[bool, ...]]) -> Item:
    nearest = [item for item, own in nearness.items() if own == max(nearness.values())]
    return nearest[0] if len(nearest) == 1 else AMBIGUOUS


def _check_names(session: Session, scope: Scope, expression: Node, variables: set[str]) -> None:
    """A slip of the pen should be an error, and not an unknown size."""
    nodes = list(descendants(expression))
    binds_names = any(node.kind in ("block", "closure_expression", "match_expression") for node in nodes)
    wholes = [node for node in nodes if node.kind in ("scoped_identifier", "macro_invocation", "token_tree")]
    inner = {child for node in wholes for child in node.children}
    for node in nodes:
        if node.kind not in ("identifier", "scoped_identifier") or node in inner:
            continue
        first, *rest = (segment.name for segment in segments(node))
        item = resolve(scope, (first,), value=not rest)[0]
        if item is AMBIGUOUS:
            raise _ambiguous(session, first)
        may_be_local = first in variables or (binds_names and not first[:1].isupper())
        if item is None and first and not may_be_local:
            session.project.read_models()
            whole = _scope(session, None)
            close = did_you_mean(first, [*whole.types, *whole.values, *variables])
            hint = "Pass the file with --config." if first == "config" else close or _EXAMPLE
            raise OptionError("init", f"--init uses {first}, which is not in the crate", hint=hint)


def _ambiguous(session: Session, name: str) -> OptionError:
    namesakes = [definition for definition in session.project.own_types() if definition.name == name]
    paths = ["::".join(qualified(definition)[-2:]) for definition in namesakes]
    hint = f"Put its module before it: {some(paths, 6)}." if paths else "Put its module before it."
    return OptionError("init", f"--init uses {name}, which the crate has several of", hint=hint)
