"""Finding a function or a constant among a type's `impl` blocks and traits."""

from typing import TypeVar

from ckpt_tool.rust.index.items import Constant, Function, Impl, TypeDef
from ckpt_tool.rust.index.names import resolve
from ckpt_tool.rust.index.types import ANY, Generics, Type, open_generics
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.syntax import segments

Member = TypeVar("Member", Function, Constant)
Found = list[tuple[Member, Generics]]


def members_of(frame: Frame, of: Type, name: str, kind: type[Member]) -> Found[Member]:
    """What `Type::name` can be. The type's own members hide those of traits, except where code goes by the trait."""
    project, known = frame.run.project, frame.run.memory.members
    if name not in project.members:
        return []
    key = (of, name, kind, len(project.members[name]), len(project.trait_impls))  # dependencies load as they are needed
    if key not in known:
        known[key] = _search(frame, of, name, kind)
    found: tuple[Found[Member], Found[Member]] = known[key]
    own, of_traits = found
    if own and of_traits:
        return own + [(member, generics) for member, generics in of_traits if _may_go_by_trait(frame, member.owner)]
    return own or of_traits


def is_inherent(member: Function | Constant) -> bool:
    """Whether it is the type's own, and not a trait's."""
    return member.owner is not None and not member.owner.is_trait and member.owner.node.get("trait") is None


def _may_go_by_trait(frame: Frame, block: Impl | None) -> bool:
    """Values do not show whether their declared type is generic, so any mention of the trait counts."""
    if block is None or not frame.run.calls:
        return False
    function = frame.run.calls[-1]
    names = function.node.words()
    if owner := function.owner:
        bounds = [*owner.generics, owner.node.child("where_clause")]
        names = names.union(*(bound.words() for bound in bounds if bound))
        if owner.is_trait:
            names |= {owner.node.name}
    trait = block.node.name if block.is_trait else segments(block.node["trait"])[-1].name
    return trait in names


def _search(frame: Frame, of: Type, name: str, kind: type[Member]) -> tuple[Found[Member], Found[Member]]:
    """The type's own, and those of its traits. What an `impl` gives hides the trait's default."""
    project = frame.run.project
    own: Found[Member] = []
    of_traits: Found[Member] = []
    defaults: Found[Member] = []
    if of.head is None:
        return own, of_traits
    for member in list(project.members[name]):
        if not isinstance(member, kind) or member.owner is None:
            continue
        if member.owner.is_trait:
            blocks = [block for block in project.trait_impls if _trait_of(block) is member.owner]
            if any(_keeps_default(frame, block, of, name) for block in blocks):
                defaults.append((member, {generic.name: ANY for generic in member.owner.generics} | {"Self": of}))
        elif (generics := frame.types.fit(member.owner, of)) is not None:
            (own if is_inherent(member) else of_traits).append((member, generics))
    return own, of_traits + defaults


def _keeps_default(frame: Frame, block: Impl, of: Type, name: str) -> bool:
    if name in block.members or block.node["body"].child("macro_invocation"):  # a macro may write it
        return False
    is_blanket = frame.types.subject(block) in open_generics(block.generics).values()
    return frame.types.fit(block, of) is not None or (is_blanket and isinstance(of.head, TypeDef) and not block.members)


def _trait_of(block: Impl) -> object:
    return resolve(block.scope, tuple(segment.name for segment in segments(block.node["trait"])))[0]
