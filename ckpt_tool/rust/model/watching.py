"""What every run of the user's program is watched for: the choices that it makes, and the calls that build modules."""

from functools import partial

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.schema import Choice, ReasonKind, UnknownReason
from ckpt_tool.rust.index.items import Function
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.frame import Frame, is_module
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import Record, Value
from ckpt_tool.rust.loads.calls import LoadWatcher
from ckpt_tool.rust.model.constructors import call_blind, unwrapped
from ckpt_tool.rust.syntax import Node, descendants

YES_OR_NO = ("true", "false")
_RUN_TIME_INPUTS = (ReasonKind.ARGUMENT, ReasonKind.COMMAND_LINE)


class Question(NamedTuple):
    """An `if` or a `match` on a value that the program's user gives."""

    origin: UnknownReason
    node: Node
    subject: Node
    options: tuple[str, ...]

    @property
    def variable(self) -> str:
        """`args.large`, `self.large` and `large` are one variable."""
        return self.subject["field"].text if self.subject.kind == "field_expression" else self.subject.text

    def repeats(self, other: "Question") -> bool:
        """Whether both must get the same answer."""
        if self.origin != other.origin or self.options != other.options:
            return False
        if _read_other_fields(self.subject, other.subject):
            return False
        return self.options != YES_OR_NO or self.variable == other.variable

    def is_independent_of(self, other: "Question") -> bool:
        """Whether any answer to this can go with any answer to the other."""
        is_same_source = self.origin.reason == other.origin.reason
        if not is_same_source or any(node is self.node for node in descendants(other.node)):
            return True
        are_fields = self.subject.kind == other.subject.kind == "field_expression"
        return are_fields and self.variable != other.variable


def _read_other_fields(first: Node, second: Node) -> bool:
    """As `args.encoder` and `args.decoder` do. They are two values, though they are unknown for one reason."""
    if first is second:
        return False
    own, others = _fields_read(first), _fields_read(second)
    holders = {holder for holder, _ in own - others}
    return any(holder in holders for holder, _ in others - own)


def _fields_read(subject: Node) -> set[tuple[str, str]]:
    nodes = list(descendants(subject))
    methods = {node["function"] for node in nodes if node.kind == "call_expression"}
    fields = [node for node in nodes if node.kind == "field_expression" and node not in methods]
    return {(field["value"].text, field["field"].text) for field in fields}


class Decision(NamedTuple):
    question: Question
    option: int

    @property
    def label(self) -> str:
        return f"{self.question.subject.excerpt()} is {self.question.options[self.option]}"


class Questions(NamedTuple):
    """Those that one run met and could not answer."""

    by_choice: dict[Choice, Question]
    repeated: set[Choice]
    """They were met more than once, perhaps about different values."""


class Construction(NamedTuple):
    """A call that returned a module."""

    function: Function
    arguments: list[Value]


class ProgramWatcher(LoadWatcher):
    def __init__(self, decisions: tuple[Decision, ...]) -> None:
        self.decisions = decisions
        self.questions = Questions({}, set())
        self._asked: set[tuple[Node, UnknownReason]] = set()
        self._entered: dict[int, Function] = {}
        """The latest function that was entered at each depth of calls."""
        self._constructions: dict[int, tuple[Record, list[Construction]]] = {}

    def run(self, session: Session, function: Function, steps: int) -> Value:
        """Call the function with unknown arguments, and watch."""
        return unwrapped(session.run(partial(call_blind, function=function), self, steps))

    def decides(
        self, frame: Frame, node: Node, subject: Node, options: tuple[str, ...], doubt: UnknownReason
    ) -> int | UnknownReason:
        """A value from a file, or one that is only not understood, is no choice: it has just one answer."""
        if doubt.kind not in _RUN_TIME_INPUTS or doubt.choice or node.place is None:
            return doubt
        question = Question(doubt, node, subject, options)
        for decision in self.decisions:
            if question.repeats(decision.question):
                return decision.option
        choice = Choice(subject.text, options, node.place)
        if (node, doubt) in self._asked:
            self.questions.repeated.add(choice)
        self._asked.add((node, doubt))
        self.questions.by_choice[choice] = question
        frame.run.outside_influences += 1  # a remembered result would hide the question from the next run
        return doubt._replace(choice=choice)

    def enters(self, frame: Frame, function: Function) -> bool:
        self._entered[len(frame.run.calls)] = function
        return self.follows(frame, function)

    def follows(self, frame: Frame, function: Function) -> bool:
        """Whether a call of this function is worth running."""
        return True

    def sees_result(self, frame: Frame, arguments: list[Value], result: Value) -> None:
        module = unwrapped(result)
        if isinstance(module, Record) and is_module(module):
            # A value keeps its fields when it meets a type. It is kept here, so that no other gets their id.
            _, calls = self._constructions.setdefault(id(module.fields), (module, []))
            calls.append(Construction(self._entered[len(frame.run.calls)], arguments))

    def constructions_of(self, module: Value) -> tuple[Construction, ...]:
        """The calls that returned this module, from the outermost inwards."""
        if not isinstance(module, Record) or id(module.fields) not in self._constructions:
            return ()
        return tuple(reversed(self._constructions[id(module.fields)][1]))


def holds_tensors(of: Type) -> bool:
    """Whether a value of this type is or has a tensor or a module."""
    if of.head == "Tensor" or is_module_type(of):
        return True
    return any(holds_tensors(argument) for argument in of.arguments)


def is_module_type(of: Type) -> bool:
    """Whether the type derives `Module`."""
    return "Module" in getattr(of.head, "derives", ())
