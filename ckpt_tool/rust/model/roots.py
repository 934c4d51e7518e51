"""Which of a crate's modules may be the model."""

from collections.abc import Iterator

from ckpt_tool.core.errors import CkptError, OptionError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.schema import Hole, Leaf, ReasonKind, Schema, parts
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.rust.index.items import Alias, TypeDef
from ckpt_tool.rust.index.names import resolve
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.index.unread import not_rust
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.model.candidates import Candidate
from ckpt_tool.rust.model.walk import schema_of_type


def modules_of(session: Session) -> list[TypeDef]:
    """Every type of the user's that derives `Module`."""
    return session.project.own_modules()


def qualified(definition: TypeDef) -> tuple[str, ...]:
    """Its whole path, which starts with its package."""
    crate, package = definition.scope.crate, definition.scope.crate.package
    if package is None:
        start = [str(crate.root.name)]
    elif crate.file == package.library:
        start = [package.library_name]
    else:
        start = [package.name, str(crate.root.name)]
    return (*(name.replace("-", "_") for name in start), *definition.scope.path, definition.name)


def spelt(session: Session, definition: TypeDef) -> str:
    """The shortest name that --module takes for it."""
    path = qualified(definition)
    others = [qualified(module) for module in modules_of(session) if module is not definition]
    for length in range(1, len(path)):
        if all(other[-length:] != path[-length:] for other in others):
            return "::".join(path[-length:])
    return "::".join(path)


def path_in(name: str) -> tuple[str, ...]:
    """The segments of what --module gives."""
    without_generics = name.partition("<")[0].strip().removesuffix("::")
    return tuple(without_generics.removeprefix("crate::").split("::"))


def named(session: Session, name: str) -> TypeDef:
    """The module that --module means."""
    project, modules = session.project, modules_of(session)
    path = path_in(name)
    found = [module for module in modules if qualified(module)[-len(path) :] == path] or list(_by_alias(session, path))
    found = [module for module in found if project.was_asked_for(module.node)] or found
    found = [module for module in found if not module.scope.crate.is_example] or found
    if len(found) == 1:
        return found[0]
    if found:
        raise choice_error(session, found, f"several modules are called {name}")
    project.read_models()
    modules = modules_of(session)
    if not modules:
        raise _no_model(session)
    names = sorted({module.name for module in modules})
    hint = did_you_mean(path[-1], names) or f"It has {some(names, 12)}."
    message = f"the source has no module {name!r}"
    raise OptionError("module", message, hint=hint + _other_causes(session), place=Place(project.location))


def _by_alias(session: Session, path: tuple[str, ...]) -> Iterator[TypeDef]:
    """Through `type` and `pub use`, and into dependencies."""
    items = {resolve(scope, path)[0] for crate in session.project.crates for scope in list(crate.scopes)}
    types = [session.types.of_item(item, ()) for item in items if isinstance(item, Alias | TypeDef)]
    heads = {found.head for found in types if found}
    return (head for head in heads if isinstance(head, TypeDef) and "Module" in head.derives and not head.is_burns)


def is_asked_for(session: Session, loaded: Candidate) -> bool:
    """Whether a load, its caller or the module that it loads into lies in the file or folder that the user named."""
    project = session.project
    if loaded.root and not loaded.root.is_burns and project.was_asked_for(loaded.root.node):
        return True
    if loaded.caller and project.was_asked_for(loaded.caller.node):
        return True
    return loaded.call_node is not None and project.was_asked_for(loaded.call_node)


def roots(session: Session, with_examples: bool = False) -> list[TypeDef]:
    """As `outermost`, but a source with none is an error."""
    found = outermost(session, with_examples)
    if not found:
        raise _no_model(session)
    return found


def outermost(session: Session, with_examples: bool = False) -> list[TypeDef]:
    """The modules that hold tensors and that no other contains. Those of examples count if there are no others."""
    modules = [module for module in modules_of(session) if session.project.was_asked_for(module.node)]
    for module in modules:
        if module.node.is_broken and module.node.place:
            raise not_rust(module.node.place).error()
    preferred = [module for module in modules if with_examples or not module.scope.crate.is_example]
    for candidates in (preferred, modules):
        contained = {part for module in candidates for part in contents(session, module) if part is not module}
        tops = [module for module in candidates if module not in contained] or candidates
        schemas = {module: schema_of_type(session, module) for module in tops}
        for has_part in (_has_layer, _has_hole):
            if found := [module for module in tops if has_part(schemas[module])]:
                return found
    return []


def _has_layer(schema: Schema) -> bool:
    if isinstance(schema, Hole):  # a layer from a crate that we cannot read is a layer all the same
        return schema.doubt.kind is ReasonKind.NO_SOURCE
    return isinstance(schema, Leaf) or any(map(_has_layer, parts(schema)))


def _has_hole(schema: Schema) -> bool:
    return isinstance(schema, Hole) or any(map(_has_hole, parts(schema)))


def contents(session: Session, definition: TypeDef) -> set[TypeDef]:
    """The modules at any depth below this one."""
    found: set[TypeDef] = set()
    waiting = _field_types(session, definition)
    while waiting:
        of = waiting.pop()
        if of.head != "PhantomData":
            waiting += of.arguments
        if isinstance(of.head, TypeDef) and not of.head.is_burns and of.head not in found:
            found.add(of.head)
            waiting += _field_types(session, of.head)
    return found


def _field_types(session: Session, definition: TypeDef) -> list[Type]:
    return [of for fields in session.types.variants(Type(definition)).values() for of in fields.values()]


def choice_error(session: Session, candidates: list[TypeDef], message: str) -> CkptError:
    """An error that asks for --module."""
    names = [spelt(session, module) for module in candidates]
    return CkptError(message, hint=f"Name one with --module: {some(names, 20)}.", place=Place(session.project.location))


def _no_model(session: Session) -> CkptError:
    project = session.project
    if project.unreadable:
        return project.unreadable[0].error()
    hint = "Name the crate or the .rs file that defines the model." + _other_causes(session)
    if holder := _struct_of_bare_tensors(session):
        hint = (
            f"`{holder.name}` at {holder.node.place} keeps bare tensors, which have no names to check a file against."
        )
    message = "found no struct or enum that derives Module and holds tensors"
    return CkptError(message, hint=hint, place=Place(project.location))


def _struct_of_bare_tensors(session: Session) -> TypeDef | None:
    for definition in session.project.own_types():
        if any(of.head == "Tensor" for of in _field_types(session, definition)):
            return definition
    return None


def _other_causes(session: Session) -> str:
    project = session.project
    causes = [f" {unread.note}" for unread in project.unreadable[:1]]
    enabled = {feature for crate in project.crates for feature in crate.features}
    if off := [name for package in project.packages for name in package.feature_names if name not in enabled]:
        causes.append(f" If it is behind a feature, add --features: {some(sorted(set(off)), 8)}.")
    return "".join(causes)
