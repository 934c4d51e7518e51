"""Watches one function of the user's program for the instances of a module that it builds."""

from typing import TYPE_CHECKING

from ckpt_tool.core.fields import Fields, NamedTuple, field
from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.functions import signature
from ckpt_tool.rust.interpreter.inputs import FileRead
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import OneOf, Record, Value
from ckpt_tool.rust.loads.by_hand import with_built_shapes
from ckpt_tool.rust.loads.mentions import names_in
from ckpt_tool.rust.model.candidates import is_blank
from ckpt_tool.rust.model.constructors import unwrapped
from ckpt_tool.rust.model.watching import Decision, ProgramWatcher, holds_tensors
from ckpt_tool.rust.syntax import Node

if TYPE_CHECKING:
    from ckpt_tool.rust.model.saved import Saved

_MOST_INSTANCES = 24
_STEPS_AFTER_AN_INSTANCE = 3000
"""Enough to see the model changed and loaded, and to be spared the training loop."""


class ModelSearch(Fields):
    """The module that is looked for, and what has been learnt of the functions around it."""

    root: TypeDef
    parts: set[TypeDef]
    saved: "Saved | None"
    builders: set[Function]
    """They return it."""
    is_loaded_by_hand: bool
    callers: set[Function] = field(default_factory=set)
    """They were seen to build it."""
    out_of_steps: set[Function] = field(default_factory=set)
    """They ran out of steps before they built it."""
    passed_through: set[Function] = field(default_factory=set)
    """They were seen to build it with the values of a caller."""


class Instance(NamedTuple):
    value: Value
    node: Node
    follows_load: bool
    as_seen: Value
    """It is kept, so that no other value gets its id."""
    reads: tuple[FileRead, ...]


class ConstructionTracer(ProgramWatcher):
    def __init__(self, search: ModelSearch, decisions: tuple[Decision, ...] = ()) -> None:
        super().__init__(decisions)
        self._search = search
        self.instances: dict[int, Instance] = {}
        self._has_loaded = False
        self._last_built: Value | None = None

    def is_building(self, frame: Frame) -> bool:
        if self._is_in_builder(frame):
            return True
        return any(self._makes_a_part(frame, function) for function in frame.run.calls[1:])

    def _is_in_builder(self, frame: Frame) -> bool:
        return not self._search.builders.isdisjoint(frame.run.calls)

    def _makes_a_part(self, frame: Frame, function: Function) -> bool:
        returns = signature(frame.types, function).returns
        made = (returns.item if returns.item.head else returns).head
        if not isinstance(made, TypeDef) or "Module" not in made.derives:
            return False
        return made.is_burns or made in self._search.parts

    def follows(self, frame: Frame, function: Function) -> bool:
        """Only what may shape the model: no forward passes, no other models, and nothing run for its output."""
        search = self._search
        if function in search.out_of_steps:
            return False
        if not frame.run.calls or self.is_building(frame):
            return True
        if function in search.builders or function in search.callers or self._makes_a_part(frame, function):
            frame.machine.hold_back(None)
            return True
        declared = signature(frame.types, function)
        changed = [parameter for parameter in declared.parameters if parameter.borrows_mutably]
        if any(holds_tensors(parameter.type) for parameter in declared.parameters):
            return any(parameter.type.head is search.root for parameter in changed)
        result = declared.returns.item if declared.returns.head == "Result" else declared.returns
        if result in (Type(), Type("()")):
            return bool(changed)
        return result.head == "Tensor" or not holds_tensors(result)

    def wants_run(self, frame: Frame, closure: Node) -> bool:
        names = {function.name for function in self._search.builders | self._search.callers}
        return not self.is_building(frame) and not names.isdisjoint(names_in(closure))

    def rebuilds_in(self, frame: Frame, loop: Node) -> bool:
        name = self._search.root.name
        if name not in loop.text or self.is_building(frame):
            return False
        return not names_in(loop).isdisjoint((name, name + "Config"))

    def supplies(self, frame: Frame, of: Type, function: Function | None) -> Value | None:
        saved = self._search.saved
        if saved is None or not isinstance(of.head, TypeDef) or of.head not in saved.sections:
            return None
        is_outermost_builder = function in self._search.builders and not self._is_in_builder(frame)
        if function and frame.run.calls and not is_outermost_builder:
            return None
        frame.machine.note_read(saved.read)
        frame.run.outside_influences += 1
        return saved.sections[of.head]

    def sees_load(self, call: Call, model: Value, source: Value) -> None:
        if self._is_root(model):
            self._has_loaded = True
            self._keep(call.frame, model, call.node)

    def sees(self, frame: Frame, value: Value, node: Node) -> None:
        value = unwrapped(value)
        if not self._is_root(value):
            return
        if node.kind == "struct_expression" and not is_blank(value):
            self._last_built = value
        if not self._is_in_builder(frame):
            self._keep(frame, value, node)
            frame.machine.hold_back(_STEPS_AFTER_AN_INSTANCE)

    def _keep(self, frame: Frame, seen: Value, node: Node) -> None:
        if len(self.instances) >= _MOST_INSTANCES:
            return
        value = seen
        if self._search.is_loaded_by_hand and self._last_built is not None:
            value = with_built_shapes(seen, self._last_built)
        # The values come from the outermost function, so that is where to look.
        calls = frame.run.calls
        place = node if len(calls) <= 1 else calls[0].node
        earlier = self.instances.get(id(seen), Instance(value, place, False, seen, frame.machine.reads))
        self.instances[id(seen)] = earlier._replace(follows_load=self._has_loaded)
        self._search.passed_through.update(calls[1:])

    def sees_result(self, frame: Frame, arguments: list[Value], result: Value) -> None:
        """Of `Net::new().with_head(10)`, only the end counts."""
        super().sees_result(frame, arguments, result)
        result = unwrapped(result)
        if not self._is_root(result) or is_blank(result):
            return
        for argument in arguments:
            draft = self.instances.get(id(argument))
            if draft and not draft.follows_load and argument is not result:
                del self.instances[id(argument)]

    def _is_root(self, value: Value) -> bool:
        return isinstance(value, Record | OneOf) and type_of(value).head is self._search.root
