"""Which of a crate's modules may be the model."""

from collections.abc import Iterator

from ckpt_tool.core.errors import CkptError, OptionError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.schema import Hole, Leaf, Schema, parts
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.rust.index.items import Alias, TypeDef
from ckpt_tool.rust.index.names import resolve
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.index.unread import not_rust
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.model.walk import schema_of_type


def modules_of(session: Session) -> list[TypeDef]:
    return [each for each in session.project.own_types() if "Module" in each.derives]


def qualified(definition: TypeDef) -> tuple[str, ...]:
    crate = definition.scope.crate
    is_library = crate.package and crate.file == crate.package.library
    start = crate.package.library_name if crate.package and is_library else crate.root.name
    package = (crate.package.name.replace("-", "_"),) if crate.package and not is_library else ()
    return (*package, str(start).replace("-", "_"), *definition.scope.path, definition.name)


def spelt(session: Session, definition: TypeDef) -> str:
    """The shortest name that --module takes for it."""
    path, others = qualified(definition), [qualified(each) for each in modules_of(session) if each is not definition]
    count = next((n for n in range(1, len(path)) if all(other[-n:] != path[-n:] for other in others)), len(path))
    return "::".join(path[-count:])


def named(session: Session, name: str) -> TypeDef:
    project, modules = session.project, modules_of(session)
    path = tuple(name.partition("<")[0].strip().removesuffix("::").removeprefix("crate::").split("::"))
    found = [each for each in modules if qualified(each)[-len(path) :] == path] or list(_by_alias(session, path))
    found = [each for each in found if project.was_asked_for(each.node)] or found
    found = [each for each in found if not each.scope.crate.is_example] or found
    if len(found) == 1:
        return found[0]
    if found:
        raise choice_error(session, found, f"several modules are called {name}")
    if not modules:
        raise _no_model(session)
    names = sorted({each.name for each in modules})
    hint = did_you_mean(path[-1], names) or f"It has {some(names, 12)}."
    raise OptionError(
        "module",
        f"the source has no module {name!r}",
        hint=hint + _other_causes(session),
        place=Place(project.location),
    )


def _by_alias(session: Session, path: tuple[str, ...]) -> Iterator[TypeDef]:
    """Through `type` and `pub use`, and into dependencies."""
    items = {resolve(scope, path)[0] for crate in session.project.crates for scope in list(crate.scopes)}
    heads = {
        getattr(session.types.of_item(item, ()), "head", None) for item in items if isinstance(item, Alias | TypeDef)
    }
    return (head for head in heads if isinstance(head, TypeDef) and "Module" in head.derives and not head.is_burns)


def roots(session: Session, with_examples: bool = False) -> list[TypeDef]:
    """The modules that hold tensors and that no other contains. Those of examples count if there are no others."""
    project = session.project
    modules = [each for each in modules_of(session) if project.was_asked_for(each.node)]
    for module in modules:
        if module.node.is_broken and module.node.place:
            raise not_rust(module.node.place).error()
    for candidates in ([each for each in modules if with_examples or not each.scope.crate.is_example], modules):
        contained = {inner for each in candidates for inner in contents(session, each) if inner is not each}
        tops = [each for each in candidates if each not in contained] or candidates
        schemas = {each: schema_of_type(session, each) for each in tops}
        for kind in (Leaf, Hole):
            if found := [each for each in tops if _has(schemas[each], kind, each)]:
                return found
    raise _no_model(session)


def _has(schema: Schema, kind: type, root: TypeDef) -> bool:
    if kind is Leaf and isinstance(schema, Hole):  # a layer from a crate that we cannot read is a layer all the same
        return "was not found" in schema.doubt.reason
    return isinstance(schema, kind) or any(_has(each, kind, root) for each in parts(schema))


def contents(session: Session, definition: TypeDef) -> set[TypeDef]:
    """The modules at any depth below this one."""
    found: set[TypeDef] = set()
    waiting = [each for fields in session.types.variants(Type(definition)).values() for each in fields.values()]
    while waiting:
        of = waiting.pop()
        waiting += of.arguments if of.head != "PhantomData" else ()
        if isinstance(of.head, TypeDef) and not of.head.is_burns and of.head not in found:
            found.add(of.head)
            waiting += [each for fields in session.types.variants(Type(of.head)).values() for each in fields.values()]
    return found


def choice_error(session: Session, candidates: list[TypeDef], message: str) -> CkptError:
    names = [spelt(session, each) for each in candidates]
    return CkptError(message, hint=f"Name one with --module: {some(names, 20)}.", place=Place(session.project.location))


def _no_model(session: Session) -> CkptError:
    if session.project.unreadable:
        return session.project.unreadable[0].error()
    hint = "Name the crate or the .rs file that defines the model." + _other_causes(session)
    message = "found no struct or enum that derives Module and holds tensors"
    return CkptError(message, hint=hint, place=Place(session.project.location))


def _other_causes(session: Session) -> str:
    project = session.project
    causes = [f" {unread.note}" for unread in project.unreadable[:1]]
    enabled = {feature for crate in project.crates for feature in crate.features}
    if off := [name for package in project.packages for name in package.feature_names if name not in enabled]:
        causes.append(f" If it is behind a feature, add --features: {some(sorted(set(off)), 8)}.")
    return "".join(causes)
