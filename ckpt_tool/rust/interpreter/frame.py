"""Where code runs: its variables, its scope and its generics. Each kind of syntax registers how it is evaluated."""

from collections.abc import Callable
from typing import Any, TypeVar

from ckpt_tool.core.fields import Fields, field
from ckpt_tool.core.schema import ReasonKind, UnknownReason
from ckpt_tool.rust.index.items import Constant, Function, Scope
from ckpt_tool.rust.index.project import Project
from ckpt_tool.rust.index.types import ANY, Generics, Type, TypeReader
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.inputs import ProgramInputs
from ckpt_tool.rust.interpreter.machine import Machine, OutOfSteps
from ckpt_tool.rust.interpreter.parts import opened
from ckpt_tool.rust.interpreter.values import Cell, Record, Ref, Unknown, Value
from ckpt_tool.rust.syntax import Malformed, Node

Evaluator = Callable[["Frame", Node, Type], Value]
E = TypeVar("E", bound=Evaluator)

_EVALUATORS: dict[str, Evaluator] = {}


def evaluates(*kinds: str) -> Callable[[E], E]:
    """Register the function that evaluates these kinds of syntax node."""

    def register(evaluator: E) -> E:
        _EVALUATORS.update(dict.fromkeys(kinds, evaluator))
        return evaluator

    return register


class Watcher:
    """Lets the search for constructors see what a program builds, and spare it the rest of the program."""

    def is_building(self, frame: "Frame") -> bool:
        """Whether the code is inside a constructor of the model, where nothing is of interest but the result."""
        return True

    def enters(self, frame: "Frame", function: Function) -> bool:
        """Whether to follow a call of this function."""
        return True

    def wants_run(self, frame: "Frame", closure: Node) -> bool:
        """Whether to try a closure that is handed to code which we cannot see, such as `thread::spawn`."""
        return False

    def rebuilds_in(self, frame: "Frame", loop: Node) -> bool:
        """Whether a loop of the program may build the model anew. Its later rounds may never be reached."""
        return False

    def decides(
        self, frame: "Frame", node: Node, subject: Node, options: tuple[str, ...], doubt: UnknownReason
    ) -> int | UnknownReason:
        """For an `if` or a `match` whose subject is not known: which option to take, or the reason for taking all."""
        return doubt

    def supplies(self, frame: "Frame", of: Type, function: Function | None) -> Value | None:
        """The saved config, to stand in for an argument of `function`, or for one that the code loads."""
        return None

    def sees(self, frame: "Frame", value: Value, node: Node) -> None:
        """Told of each module that is built, returned, loaded or saved."""

    def sees_loop(self, frame: "Frame", loop: Node) -> None:
        """Told of each loop as it starts."""

    def sees_result(self, frame: "Frame", arguments: list[Value], result: Value) -> None:
        """Told of each call that is followed, since it may make one module from another."""


class Memory(Fields):
    """What holds from one run to the next."""

    constants: dict[tuple[Constant, Type], Value] = field(default_factory=dict)
    members: dict[tuple[object, ...], Any] = field(default_factory=dict)
    results: dict[tuple[object, ...], Value] = field(default_factory=dict)
    """By function and arguments, for modules and sizes. Most models repeat their blocks."""
    attribute_values: dict[tuple[object, ...], Node | None] = field(default_factory=dict)
    """Their syntax. Burn's configs repeat a few defaults."""


class Run(Fields):
    """What all frames share."""

    project: Project
    machine: Machine
    memory: Memory
    watcher: Watcher
    inputs: ProgramInputs
    too_deep: set[Function] = field(default_factory=set)
    calls: list[Function] = field(default_factory=list)
    doubts_at_call: list[int] = field(default_factory=list)
    """How many branches were undecided when each of the calls began."""
    outside_influences: int = 0
    """Counts what was taken from a file, the command line or the watcher. A result that rests on it is not kept."""


class Frame:
    """The variables, the scope and the generics of the code that is running."""

    __slots__ = ("generics", "machine", "returns", "run", "scope", "types", "variables")

    def __init__(self, run: Run, scope: Scope, generics: Generics, returns: Type = ANY) -> None:
        self.run = run
        self.machine = run.machine
        self.types: TypeReader = run.machine.types
        self.scope = scope
        self.generics = generics
        self.returns = returns
        self.variables: dict[str, Value | Cell] = {}

    def inner(self) -> "Frame":
        """A frame whose new variables this one will not see."""
        frame = Frame(self.run, self.scope, self.generics, self.returns)
        frame.variables = dict(self.variables)
        return frame

    def evaluate(self, node: Node, expected: Type = ANY) -> Value:
        """`expected` is the type that the surroundings ask for. `into()` and `collect()` depend on it."""
        machine = self.machine
        machine.steps_left -= 1
        if machine.steps_left < 0:
            raise OutOfSteps
        evaluator = _EVALUATORS.get(node.kind)
        try:
            return evaluator(self, node, expected) if evaluator else self.skip(node, "is not understood")
        except Malformed:
            return self.skip(node, "is not valid Rust")

    def plain(self, node: Node, expected: Type = ANY) -> Value:
        """The value behind any `&mut`."""
        value = self.evaluate(node, expected)
        return self.machine.plain(value) if type(value) is Ref else value

    def typed(self, node: Node, of: Type) -> Value:
        """The value of an expression that must have this type."""
        return coerce(self.evaluate(node, of), of)

    def opened(self, value: Value) -> Value:
        """The value behind any `&mut`. An unknown one is taken apart as far as its type allows."""
        return opened(self.types, self.machine.plain(value))

    def type(self, node: Node | None) -> Type:
        """The type that this syntax names here."""
        return self.types.read(node, self.scope, self.generics) if node else ANY

    def bind(self, name: str, value: Value, is_mutable: bool) -> None:
        """Declare a variable."""
        self.variables[name] = self.machine.new_local(value) if is_mutable else value

    def unknown(
        self, node: Node, why: str = "could not be worked out", of: Type = ANY, kind: ReasonKind = ReasonKind.OTHER
    ) -> Unknown:
        """An unknown whose reason is this code, followed by `why`."""
        return Unknown(UnknownReason(f"{node.excerpt()} {why}", node.place, kind=kind), of)

    def doubt(self, value: Value, node: Node) -> UnknownReason:
        """Why `value`, which `node` came to, is of no use."""
        return getattr(value, "doubt", None) or self.unknown(node).doubt

    def mentioned(self, names: set[str]) -> list[Value]:
        """The variables among these names, as `&mut` wherever they may be changed."""
        found = (self.variables[name] for name in names & self.variables.keys())
        return [Ref(variable) if isinstance(variable, Cell) else variable for variable in found]

    def skip(self, node: Node, why: str) -> Unknown:
        """Pass over code, and forget whatever it could change."""
        unknown = self.unknown(node, why)
        self.machine.forget(self.mentioned(node.words()), unknown.doubt)
        return unknown

    def saw(self, value: Value, node: Node) -> None:
        """Tell the watcher of a value that may be a module."""
        self.run.watcher.sees(self, value, node)


def is_module(value: Value) -> bool:
    """Whether the value is a struct or a variant that derives `Module`."""
    return isinstance(value, Record) and "Module" in getattr(value.type.head, "derives", ())
