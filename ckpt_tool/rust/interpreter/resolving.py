"""What a path in an expression refers to."""

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.rust.index.items import Constant, External, Function, Impl, Item, VariantOf
from ckpt_tool.rust.index.names import resolve
from ckpt_tool.rust.index.types import ANY, Type, merged
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.syntax import Node, Segment, segments


def path_of(node: Node) -> list[Segment]:
    """The steps of a path, kept on its node."""
    if node.memo is None:
        node.memo = segments(node)
    path: list[Segment] = node.memo
    return path


class Resolved(NamedTuple):
    """What a path leads to: an item, or a type and the name of one of its members."""

    item: Item | None
    owner: Type | None
    name: str


def resolve_path(frame: Frame, node: Node, expected: Type) -> Resolved:
    """`expected` fills in the generics that the path leaves out."""
    path = path_of(node)
    item: Item | None = None
    rest: tuple[str, ...] = ()
    if not (path[0].type or path[0].name in frame.generics):
        item, rest = resolve(frame.scope, tuple(segment.name for segment in path), value=True)
    if isinstance(item, Function | Constant) or (isinstance(item, Impl) and rest):
        return Resolved(item, None, path[-1].name)
    if isinstance(item, VariantOf):
        owner, name = Type(item.enum), item.name
    elif isinstance(item, External) and len(item.path) > 1:
        given = tuple(map(frame.type, path[-2].arguments)) if len(path) > 1 else ()
        owner, name = frame.types.of_item(External(item.path[:-1]), given) or ANY, item.path[-1]
    else:
        found, members = frame.types.at_start(path, frame.scope, frame.generics, in_expression=True)
        if found is None or len(members) > 1:
            return Resolved(item, None, path[-1].name)
        owner, name = found, members[0].name if members else ""
    return Resolved(item, owner if owner.head is None else merged(owner, expected), name)
