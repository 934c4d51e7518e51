"""Which functions may call which, judged by their syntax. Running a function shows whether it really does."""

from ckpt_tool.rust.index.items import Crate, Function
from ckpt_tool.rust.interpreter.functions import signature
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.loads.mentions import mentions, names_in
from ckpt_tool.rust.syntax import segments

_COMMON_NAMES = ("new", "default", "from")


def may_call(session: Session, function: Function, callee: Function) -> bool:
    """Whether `function` has the callee's name, and for a name that every type has, its type's too."""
    if not mentions(function, callee.name):
        return False
    if callee.owner is None or callee.name not in _COMMON_NAMES or signature(session.types, callee).is_method:
        return True
    owner = session.types.subject(callee.owner)
    is_sibling = function.owner is not None and session.types.subject(function.owner).head == owner.head
    return is_sibling or mentions(function, owner.name)


def may_call_through_trait(function: Function, callee: Function) -> bool:
    """Whether the callee implements a trait that `function` names, and `function` has the callee's name."""
    trait = callee.owner.node.get("trait") if callee.owner else None
    if trait is None or not mentions(function, callee.name):
        return False
    return segments(trait)[-1].name in names_in(function.node)


def is_called(session: Session, function: Function, functions: list[Function]) -> bool:
    """Whether any other of these functions may call it."""
    return any(other is not function and may_call(session, other, function) for other in functions)


def is_dead(session: Session, function: Function, functions: list[Function]) -> bool:
    """Whether it is in a program, and nothing there calls it."""
    implements_trait = bool(function.owner and function.owner.node.get("trait"))
    if not is_program(function.scope.crate) or function.name == "main" or implements_trait:
        return False
    return not is_called(session, function, functions)


def is_program(crate: Crate) -> bool:
    """As against a library."""
    if crate.package is None:
        return crate.root.name == "main"
    return crate.file != crate.package.library
