"""A call into a library, with its arguments evaluated."""

from ckpt_tool.core.fields import Fields
from ckpt_tool.rust.index.types import ANY, Type, merged
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.values import UNIT, Closure, Ref, Unknown, Value, first_unknown
from ckpt_tool.rust.syntax import Node


class MissingArgument(Exception):
    """The call is of some other function that has the same name."""


def invoke(frame: Frame, node: Node, function: Value, arguments: list[Value], expected: Type = ANY) -> Value:
    """Call a closure. Given as a `Ref`, it keeps the changes to what it captured by `move`."""
    place = frame.machine.follow(function) if isinstance(function, Ref) else None
    function = frame.machine.plain(function)
    if isinstance(function, Closure):
        return function.call(arguments, expected, place)
    unknown = Unknown(frame.doubt(function, node))
    frame.machine.forget([function, *arguments], unknown.doubt)
    return unknown


class Call(Fields):
    """What a plug-in's handler is given."""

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
            raise MissingArgument
        return self.arguments[position]

    def argument(self, position: int) -> Value:
        """An argument's value, behind any `&mut`."""
        return self.frame.machine.plain(self.raw(position))

    def settled(self, position: int, of: Type) -> Value:
        """An argument as the type that the function takes, which finishes an `.into()`."""
        return coerce(self.argument(position), of)

    def invoke(self, position: int, *arguments: Value, expected: Type = ANY) -> Value:
        """Call the closure that an argument is."""
        return invoke(self.frame, self.node, self.raw(position), list(arguments), expected)

    def lend_closures(self) -> None:
        """Give each closure that owns variables a place, so that it keeps them from one item to the next."""
        for position, argument in enumerate(self.arguments):
            if isinstance(argument, Closure) and argument.owns_variables:
                self.arguments[position] = Ref(self.frame.machine.new_local(argument))

    def update(self, receiver: Value, result: Value = UNIT) -> Value:
        """Change the receiver, as a `&mut self` method does, and give `result`."""
        if self.place:
            self.frame.machine.write(self.place, receiver)
        return result

    def part(self, *keys: str | Value) -> Ref | None:
        """A `&mut` to a field or an item of the receiver, if that can be changed."""
        return Ref(self.place.cell, (*self.place.path, *keys)) if self.place else None

    @property
    def wanted(self) -> Type:
        """The type of the result, for methods such as `collect::<T>()`."""
        return merged(self.turbofish[0], self.expected) if self.turbofish else self.expected

    def unknown(self, *causes: object) -> Unknown:
        """An unknown result. It has the reason of the first unknown among these, the receiver and the arguments."""
        return first_unknown([*causes, self.receiver, *self.arguments]) or self.frame.unknown(self.node)
