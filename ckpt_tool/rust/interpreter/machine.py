"""The state of a run, and how control flow goes on when a condition is not known.

Each branch is run on its own copy of the heap, and the results are joined: what agrees is kept. A branch that leaves
early (`return`, `break`, `?`) waits in `exits` until the function or loop that it leaves has finished its other
branches. A branch that panics builds no model, so it is dropped.
"""

from collections.abc import Callable, Iterable
from typing import Literal

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.types import TypeReader
from ckpt_tool.rust.interpreter.inputs import FileRead
from ckpt_tool.rust.interpreter.joining import Joiner, refs_in
from ckpt_tool.rust.interpreter.parts import part_of, with_part
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import UNIT, Cell, Record, Ref, Unknown, Value

_ROUNDS_BEFORE_FORGETTING = 3
_GONE = Unknown(UnknownReason("a variable is used after its function has returned"))

Heap = dict[Cell, Value]
Branch = Callable[[], Value]
LeaveKind = Literal["return", "break", "continue", "stop"]


class Leave(Exception):
    """Control leaves early. `stop` ends the branch for good: it panics, or all of its own branches have left."""

    def __init__(self, kind: LeaveKind, value: Value = UNIT, label: str | None = None) -> None:
        self.kind = kind
        self.value = value
        self.label = label


class OutOfSteps(Exception):
    """The run has used up its budget."""


class Exit(NamedTuple):
    """A branch that has left, and the heap that it left with."""

    leave: Leave
    heap: Heap
    doubt: UnknownReason


class Machine:
    """The mutable variables of a run, and its budget of steps."""

    def __init__(self, types: TypeReader) -> None:
        self.types = types
        self.heap: Heap = {}
        self.written: set[Cell] = set()
        self.exits: list[Exit] = []
        self.steps_left = 0
        self.steps_held_back = 0
        self.locals: list[Cell] = []
        self.modules_built = 0
        self.open_forks = 0
        self.expansions = 0
        self.reads: tuple[FileRead, ...] = ()
        """The files whose content has been used on the way here."""

    @property
    def undecided_branches(self) -> int:
        """How many unknown conditions the running code depends on."""
        return self.open_forks + len(self.exits)

    @property
    def budget(self) -> int:
        """The steps that are left, with those that are held back."""
        return self.steps_left + self.steps_held_back

    def spend(self, steps: int) -> None:
        """Charge for work that takes longer than evaluating one node."""
        self.steps_left -= steps
        if self.steps_left < 0:
            raise OutOfSteps

    def hold_back(self, leaving: int | None) -> None:
        """Allow only this many more steps for now; with None, all that are left."""
        total = self.budget
        self.steps_left = total if leaving is None else min(self.steps_left, leaving)
        self.steps_held_back = total - self.steps_left

    def note_read(self, read: FileRead) -> None:
        """The content of this file is being used."""
        if read not in self.reads:
            self.reads += (read,)

    def new_cell(self, value: Value) -> Cell:
        """A mutable variable that lasts for the run."""
        cell = Cell()
        self.heap[cell] = value
        return cell

    def new_local(self, value: Value) -> Cell:
        """A cell that goes when its function returns. Each unknown branch copies the heap, so it has to stay small."""
        cell = self.new_cell(value)
        self.locals.append(cell)
        return cell

    def free_locals(self, keep: int) -> None:
        """Drop all but the first `keep` locals."""
        for cell in self.locals[keep:]:
            self.heap.pop(cell, None)
        del self.locals[keep:]

    def read(self, ref: Ref) -> Value:
        """What is at this place."""
        value = self.heap.get(ref.cell, _GONE)
        for key in ref.path:
            value = part_of(self.types, self.plain(value), key)
        return value

    def follow(self, ref: Ref) -> Ref:
        """The place at the end of a chain of references."""
        while isinstance(value := self.read(ref), Ref):
            self.spend(1)
            ref = value
        return ref

    def plain(self, value: Value) -> Value:
        """The value behind any references."""
        while isinstance(value, Ref):
            self.spend(1)
            value = self.read(value)
        return value

    def write(self, ref: Ref, value: Value) -> None:
        """Put a value at this place."""
        self.written.add(ref.cell)
        self.heap[ref.cell] = with_part(self.types, self.heap.get(ref.cell, _GONE), ref.path, value)

    def forget(self, values: Iterable[Value], doubt: UnknownReason) -> None:
        """Code that we cannot follow has got hold of these, and may change whatever they can reach."""
        waiting = refs_in(list(values))
        while waiting:
            self.spend(1)
            old = self.read(ref := waiting.pop())
            if isinstance(old, Unknown) and old.finish is None:
                continue
            known = type_of(old)
            self.write(ref, Unknown(doubt, known) if known.head != "[]" else Unknown(doubt))
            waiting += [inner for inner in refs_in([old]) if inner.cell is not ref.cell]

    def fork(self, doubt: UnknownReason, *branches: Branch) -> Value:
        """Exactly one of these branches happens, but which is not known."""
        before = self.heap
        reads_before = all_reads = self.reads
        ends = []
        stop = Leave("stop", Unknown(doubt))
        for branch in branches:
            self.heap = dict(before)
            self.reads = reads_before
            self.spend(2 + len(before) // 16)
            self.open_forks += 1
            try:
                ends.append((branch(), self.heap))
            except Leave as leave:
                self._set_aside(leave, doubt)
            self.open_forks -= 1
            all_reads += self.reads[len(reads_before) :]
        self.reads = all_reads
        if not ends:
            raise stop
        return self._merge(ends, doubt)

    def catch(self, is_ours: Callable[[Leave], bool], body: Branch) -> Value:
        """Run a function's or a loop's body, and gather every branch that leaves it."""
        mark = len(self.exits)
        ends = []
        passing = None
        try:
            ends.append((body(), self.heap))
        except Leave as leave:
            if is_ours(leave):
                ends.append((leave.value, self.heap))
            else:
                passing = leave
        ours = [left for left in self.exits[mark:] if is_ours(left.leave)]
        if not ours:
            if passing:
                raise passing
            return ends[0][0]
        self.exits[mark:] = [left for left in self.exits[mark:] if not is_ours(left.leave)]
        if passing:
            self._set_aside(passing, ours[0].doubt)
        # Failing is the usual early way out, and seldom the reason why a size differs.
        doubt = min(ours, key=lambda left: _is_failure(left.leave.value)).doubt
        return self._merge(ends + [(left.leave.value, left.heap) for left in ours], doubt)

    def repeat(self, doubt: UnknownReason, body: Branch) -> None:
        """Run `body` an unknown number of times: until another round teaches nothing new about the heap."""
        rounds = 0
        while True:
            before = self.heap
            self.fork(doubt, lambda: UNIT, body)
            changed = [cell for cell, value in before.items() if self.heap[cell] is not value]
            if not changed:
                return
            if (rounds := rounds + 1) >= _ROUNDS_BEFORE_FORGETTING:
                self.forget(map(Ref, changed), doubt)

    def _set_aside(self, leave: Leave, doubt: UnknownReason) -> None:
        if leave.kind != "stop":
            self.exits.append(Exit(leave.with_traceback(None), self.heap, doubt))

    def _merge(self, ends: list[tuple[Value, Heap]], doubt: UnknownReason) -> Value:
        joiner = Joiner(doubt)
        heap = ends[0][1]
        for _, other in ends[1:]:
            self.spend(len(other) // 16)
            for cell, value in other.items():
                if (own := heap.setdefault(cell, value)) is not value:
                    heap[cell] = joiner.join(own, value)
        self.heap = heap
        result = joiner.all([value for value, _ in ends])
        self.spend(joiner.work // 4)
        self.forget(joiner.lost, doubt)
        return result

    def join(self, values: Iterable[Value], doubt: UnknownReason) -> Value:
        """What is known of a value that is any one of these."""
        joiner = Joiner(doubt)
        listed = list(values)
        result = joiner.all(listed)
        self.spend(len(listed) + joiner.work // 4)
        self.forget(joiner.lost, doubt)
        return result


def _is_failure(value: Value) -> bool:
    return isinstance(value, Record) and value.variant in ("Err", "None")
