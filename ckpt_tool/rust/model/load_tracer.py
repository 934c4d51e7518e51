"""Watches one function of the user's program for the files that it loads, and the modules that it loads them into."""

from collections.abc import Collection

from ckpt_tool.burn.stores.load import Load, Reader
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.rust.index.items import Function
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.frame import Frame, is_module
from ckpt_tool.rust.interpreter.functions import signature
from ckpt_tool.rust.interpreter.inputs import FileRead
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.machine import Machine
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Unknown, Value
from ckpt_tool.rust.loads.calls import LOADING_METHODS, loading_calls
from ckpt_tool.rust.loads.describing import describe
from ckpt_tool.rust.loads.files import LoadedFile
from ckpt_tool.rust.loads.mentions import mentions, names_in
from ckpt_tool.rust.model.constructors import unwrapped
from ckpt_tool.rust.model.watching import Decision, ProgramWatcher, holds_tensors, is_module_type
from ckpt_tool.rust.syntax import Node, descendants

_OPEN_A_FILE = ("load_file", "try_load_file", "load_from", "apply_to")
_MOST_LOADS = 64
_STEPS_BETWEEN = 20_000
_STEPS_AFTER_A_LOAD = 6000
"""Enough to reach the next constructor or load, and to be spared what the program does with the model."""


class SeenLoad(NamedTuple):
    node: Node
    method: str
    model: Value
    load: Load | None
    """None if the store or the record is unknown, perhaps because a caller gives it."""
    file: LoadedFile
    calls: tuple[Function, ...]
    """The functions that were running."""
    reads: tuple[FileRead, ...]
    is_in_branch: bool


class LoadTracer(ProgramWatcher):
    def __init__(
        self,
        loaders: Collection[Function],
        by_hand: Collection[Function],
        decisions: tuple[Decision, ...] = (),
        is_patient: bool = False,
        builds_models: bool = True,
    ) -> None:
        """`loaders` are known to reach a loading call. `by_hand` read weights. A patient run takes all its steps.

        A list of loads needs only each model's type, and is spared the constructors.
        """
        super().__init__(decisions)
        self._loaders = loaders
        self._by_hand = by_hand
        self._is_patient = is_patient
        self._builds_models = builds_models
        self._machine: Machine | None = None
        self.loads: list[SeenLoad] = []
        self.last_loop: Node | None = None
        """The latest loop of the watched function itself."""
        self.steps_to_build = 0
        """The most that one module took."""
        self._steps_before_building = 0
        self.changed_after_loading: list[tuple[Value, Node]] = []

    @property
    def ran_out_of_steps(self) -> bool:
        return self._machine is not None and self._machine.steps_left < 0

    def _allow(self, frame: Frame, steps: int) -> None:
        frame.machine.hold_back(None)
        if not self._is_patient:
            frame.machine.hold_back(steps)

    def is_building(self, frame: Frame) -> bool:
        calls = frame.run.calls
        return any(function not in self._loaders and _builds_module(frame, function) for function in calls[1:])

    def follows(self, frame: Frame, function: Function) -> bool:
        """Only what may lead to a load or give it a value: no forward passes, and nothing run for its output."""
        if not frame.run.calls:
            self._machine = frame.machine
            self._allow(frame, _STEPS_BETWEEN)
            return True
        if self.is_building(frame):
            return True
        if self._is_assigning_by_hand([*frame.run.calls, function]):
            return False
        if function in self._loaders:
            self._allow(frame, _STEPS_BETWEEN)
            return True
        if _builds_module(frame, function):
            if not self._builds_models:
                return False
            frame.machine.hold_back(None)
            self._steps_before_building = frame.machine.steps_left
            return True
        declared = signature(frame.types, function)
        changed = [parameter for parameter in declared.parameters if parameter.borrows_mutably]
        if any(holds_tensors(parameter.type) for parameter in declared.parameters):
            return any(is_module_type(parameter.type) for parameter in changed)
        result = declared.returns.item if declared.returns.head == "Result" else declared.returns
        return bool(changed) or result not in (Type(), Type("()")) or _returns_generic(function, result)

    def _is_assigning_by_hand(self, calls: list[Function]) -> bool:
        """What follows a reader of single tensors assigns them one by one, unless Burn has a file to load as well."""
        latest = self.loads[-1].load if self.loads else None
        if latest is None or latest.reader is not Reader.BY_HAND:
            return False
        return not any(mentions(function, name) for function in calls for name in _OPEN_A_FILE)

    def wants_run(self, frame: Frame, closure: Node) -> bool:
        names = LOADING_METHODS | {function.name for function in self._loaders}
        return not self.is_building(frame) and not names.isdisjoint(names_in(closure))

    def sees_load(self, call: Call, model: Value, source: Value) -> None:
        described = describe(call, source)
        if len(self.loads) >= _MOST_LOADS or (described is None and not isinstance(source, Unknown)):
            return
        load, file = described or (None, LoadedFile(None, call.frame.doubt(source, call.node)))
        calls, reads = tuple(call.frame.run.calls), call.frame.machine.reads
        if load and load.reader is Reader.BY_HAND and not any(function in self._by_hand for function in calls):
            return  # it reads data
        is_in_branch = bool(call.frame.machine.open_forks or self.decisions)
        seen = SeenLoad(call.node, call.name, model, load, file, calls, reads, is_in_branch)
        if seen in self.loads:  # in an earlier round of a loop
            return
        self.loads.append(seen)
        has_more = bool(calls) and not loading_calls(calls[-1]) <= {earlier.node for earlier in self.loads}
        self._allow(call.frame, _STEPS_BETWEEN if has_more else _STEPS_AFTER_A_LOAD)

    def sees_loop(self, frame: Frame, loop: Node) -> None:
        if len(frame.run.calls) == 1:
            self.last_loop = loop

    def sees_result(self, frame: Frame, arguments: list[Value], result: Value) -> None:
        super().sees_result(frame, arguments, result)
        if self._steps_before_building and not self.is_building(frame):
            self.steps_to_build = max(self.steps_to_build, self._steps_before_building - frame.machine.steps_left)
            self._steps_before_building = 0
            self._allow(frame, _STEPS_BETWEEN)

    def sees(self, frame: Frame, value: Value, node: Node) -> None:
        if not self.loads or not is_module(value := unwrapped(value)) or self.is_building(frame):
            return
        if any(type_of(seen.model).head is type_of(value).head for seen in self.loads):
            self.changed_after_loading.append((value, node))


def stopped_short(function: Function, tracer: LoadTracer) -> bool:
    """Whether the run was out of steps before one of the function's own loading calls."""
    if not tracer.ran_out_of_steps:
        return False
    missed = loading_calls(function) - {seen.node for seen in tracer.loads}
    return bool(missed and missed - _left_behind(function, tracer.last_loop))


def _left_behind(function: Function, loop: Node | None) -> set[Node]:
    """The code that a run had done with when it got to this loop. A closure may still be called."""
    body = function.node["body"]
    if loop is None or loop.origin.file != body.origin.file:
        return set()
    if loop.line > body.line + body.text.count("\n"):  # it is in a macro's definition
        return set()
    begun = [statement for statement in body.children if statement.line < loop.line]
    done = {node for statement in begun[:-1] for node in descendants(statement)}
    closures = [node for node in done if node.kind == "closure_expression"]
    return done.difference(*map(descendants, closures))


def _builds_module(frame: Frame, function: Function) -> bool:
    returns = signature(frame.types, function).returns
    return is_module_type(returns.item if returns.head in ("Option", "Result") else returns)


def _returns_generic(function: Function, result: Type) -> bool:
    """As `impl ModuleAdapter` does, which has no type here."""
    return result == Type() and function.node.get("return_type") is not None
