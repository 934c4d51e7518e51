"""A call into a library, with its arguments evaluated."""

from dataclasses import dataclass

from ckpt_tool.rust.index.types import ANY, Type, merged
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.values import UNIT, Closure, Ref, Unknown, Value, first_unknown
from ckpt_tool.rust.syntax import Malformed, Node


def invoke(frame: Frame, node: Node, function: Value, arguments: list[Value], expected: Type = ANY) -> Value:
    if isinstance(function, Closure):
        return function.call(arguments, expected)
    unknown = Unknown(frame.doubt(function, node))
    frame.machine.forget([function, *arguments], unknown.doubt)
    return unknown


@dataclass(slots=True)
class Call:
    frame: Frame
    node: Node
    name: str
    arguments: list[Value]
    expected: Type
    turbofish: tuple[Type, ...]
    receiver: Value = UNIT
    place: Ref | None = None
    """Where the receiver lives, if it can be changed."""
    owner: Type = ANY
    """For a function, the type or the module before its name."""

    def raw(self, position: int) -> Value:
        """An argument as it was passed, which may be a `&mut`."""
        if position >= len(self.arguments):
            raise Malformed
        return self.arguments[position]

    def argument(self, position: int) -> Value:
        return self.frame.machine.plain(self.raw(position))

    def settled(self, position: int, of: Type) -> Value:
        """An argument as the type that the function takes, which finishes an `.into()`."""
        return coerce(self.argument(position), of)

    def invoke(self, position: int, *arguments: Value, expected: Type = ANY) -> Value:
        """Call the closure that an argument is."""
        return invoke(self.frame, self.node, self.argument(position), list(arguments), expected)

    def update(self, receiver: Value, result: Value = UNIT) -> Value:
        if self.place:
            self.frame.machine.write(self.place, receiver)
        return result

    @property
    def wanted(self) -> Type:
        """The type of the result, for methods such as `collect::<T>()`."""
        return merged(self.turbofish[0], self.expected) if self.turbofish else self.expected

    def unknown(self, *causes: object) -> Unknown:
        """For the reason of the first unknown among these, the receiver and the arguments."""
        return first_unknown([*causes, self.receiver, *self.arguments]) or self.frame.unknown(self.node)
