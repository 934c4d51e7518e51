"""Starts runs of the interpreter, and sees to it that they end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.items import Scope
from ckpt_tool.rust.index.project import Project
from ckpt_tool.rust.index.types import Generics, TypeReader
from ckpt_tool.rust.interpreter import plugins  # noqa: F401
from ckpt_tool.rust.interpreter.frame import Frame, Memory, Run, Watcher
from ckpt_tool.rust.interpreter.inputs import ProgramInputs
from ckpt_tool.rust.interpreter.machine import Leave, Machine, OutOfSteps
from ckpt_tool.rust.interpreter.values import Unknown, Value
from ckpt_tool.rust.syntax import Malformed, Node

STEPS = 300_000
_STEPS_FOR_A_LENGTH = 20_000
_PYTHON_FRAMES = 4000
_TOO_DEEP = f"is nested too deeply to read within the limit of {_PYTHON_FRAMES:,} stack frames"


class Session:
    """One project's interpreter. It keeps what does not depend on a run, such as types and constants."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.types = TypeReader(self._length)
        self.steps_taken = 0
        self.inputs = ProgramInputs()
        self._memory = Memory()

    def use(self, inputs: ProgramInputs) -> None:
        """Take the program to run with these files, from now on."""
        self.inputs = inputs

    def run(self, action: Callable[[Frame], Value], watcher: Watcher | None = None, steps: int = STEPS) -> Value:
        """Whatever happens in `action`, this returns. Its result is unknown if it panics or takes too long."""
        machine = Machine(self.types)
        machine.steps_left = steps
        run = Run(self.project, machine, self._memory, watcher or Watcher(), self.inputs)
        frame = Frame(run, self.project.burn_scope, {})
        try:
            return machine.plain(machine.catch(lambda leave: leave.kind == "return", lambda: action(frame)))
        except Leave as leave:
            if isinstance(leave.value, Unknown):
                return leave.value
            return Unknown(UnknownReason("the code does not finish"))
        except OutOfSteps:
            return Unknown(UnknownReason(f"the code takes over {steps:,} steps"))
        except RecursionError:
            return Unknown(UnknownReason(f"the code {_TOO_DEEP}"))
        except Malformed:
            return Unknown(UnknownReason("the code is not valid Rust"))
        finally:
            self.steps_taken += steps - machine.budget

    def _length(self, node: Node, scope: Scope, generics: Generics) -> int | None:
        value = self.run(lambda frame: Frame(frame.run, scope, generics).plain(node), steps=_STEPS_FOR_A_LENGTH)
        if isinstance(value, bool):
            return value
        return int(value) if isinstance(value, int) else None


@contextmanager
def reading(location: str) -> Iterator[None]:
    """Room for deep code, and a plain error for code that is deeper still or that the index cannot make sense of."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _PYTHON_FRAMES))
    hint = "Check that it compiles. docs/source.md shows how to get a manifest from the compiled model instead."
    try:
        yield
    except RecursionError:
        raise CkptError(f"the source {_TOO_DEEP}", hint=hint, place=Place(location)) from None
    except Malformed:
        raise CkptError("the source is not valid Rust", hint=hint, place=Place(location)) from None
    finally:
        sys.setrecursionlimit(limit)
