"""Whether a crate puts a module to any use, or only defines it."""

from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.loads.mentions import names_in
from ckpt_tool.rust.model.callers import is_dead
from ckpt_tool.rust.model.constructors import USUAL_NAMES, config_types_of, constructors_of, functions_near
from ckpt_tool.rust.syntax import Node


def is_used(session: Session, root: TypeDef) -> bool:
    """Whether code that may run names the module, its config or a constructor. Its own code and examples do not count.

    This goes by syntax, since a run of the program may give up before it gets to the module.
    """
    constructors = constructors_of(session, root)
    configs = config_types_of(session, constructors)
    names = {definition.name for definition in (root, *configs)}
    names |= {function.name for function in constructors if function.name not in (*USUAL_NAMES, "default")}

    def names_it(node: Node) -> bool:
        return any(name in node.text for name in names) and not names.isdisjoint(names_in(node))

    def is_its_own(function: Function) -> bool:
        owner = session.types.subject(function.owner).head if function.owner else None
        return function in constructors or owner is root or owner in configs

    # A training config holds the model's, and may be all that the program names.
    others = [definition for definition in session.project.own_types() if "Module" not in definition.derives]
    names |= {holder.name for holder in others if names_it(holder.node)}
    functions = functions_near(session, root)
    outside = (function for function in functions if not (function.scope.crate.is_example or is_its_own(function)))
    return any(names_it(function.node) and not is_dead(session, function, functions) for function in outside)
