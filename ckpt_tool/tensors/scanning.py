"""One job for each of many tensors, on several cores where that is safe."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Span, Tensor
from ckpt_tool.core.wording import shape_text
from ckpt_tool.tensors.stream import Progress, about
from ckpt_tool.tensors.trees import spans_read

Result = TypeVar("Result")

THREADS = 4
"""Reading and NumPy both let go of the interpreter's lock. More threads than this only wait for it."""
THREAD_WORTHY_BYTES = MIB // 4
MOST_UNSTORED_VALUES = 2**31
"""In one tensor. An embedding of 256,000 by 8,192 is just below it."""


class _AbandonedError(Exception):
    """Unwinds a job whose result nobody waits for any more."""


class _Scan(Generic[Result]):
    """What the threads share. The first failure stops them all."""

    def __init__(self, job: Callable[[str, Progress], Result], progress: Progress | None) -> None:
        self.results: dict[str, Result] = {}
        self.failures: list[BaseException] = []
        self._job = job
        self._progress = progress
        self._progress_lock = threading.Lock()

    def work(self, names: Iterator[str]) -> None:
        try:
            for name in names:
                with about(name):
                    self.results[name] = self._job(name, self._advance)
        except BaseException as error:
            self.failures.append(error)

    def work_in_threads(self, names: list[str]) -> None:
        queue = iter(names)
        count = min(THREADS, os.cpu_count() or 1, len(names)) - 1
        helpers = [threading.Thread(target=self.work, args=(queue,), daemon=True) for _ in range(count)]
        try:
            with suppress(RuntimeError):  # no more threads are allowed, so this one does the rest
                for helper in helpers:
                    helper.start()
            self.work(queue)
            for helper in filter(threading.Thread.is_alive, helpers):
                helper.join()
        except BaseException as error:  # Ctrl-C while waiting must stop the helpers too
            self.failures.append(error)

    def _advance(self, count: int) -> None:
        if self.failures:
            raise _AbandonedError
        if self._progress:
            with self._progress_lock:
                self._progress(count)


def scan(
    groups: Mapping[str, Sequence[Tensor]], job: Callable[[str, Progress], Result], progress: Progress | None
) -> dict[str, Result]:
    """`job(name, advance)` for each name, in the order of `groups`, which gives the tensors that the job reads."""
    for name, tensors in groups.items():
        for tensor in tensors:
            _require_bounded(name, tensor)
    state = _Scan(job, progress)
    state.work_in_threads([name for name, tensors in groups.items() if all(map(_suits_a_thread, tensors))])
    if not state.failures:
        state.work(name for name in groups if name not in state.results)
    if state.failures:
        raise state.failures[0]
    return {name: state.results[name] for name in groups}


def in_threads(names: list[str], job: Callable[[str, Progress], None], progress: Progress | None) -> None:
    """`job(name, advance)` for each name, in any order. After a failure, the others stop when they next advance."""
    state = _Scan(job, progress)
    state.work_in_threads(names)
    if state.failures:
        raise state.failures[0]


def _require_bounded(name: str, tensor: Tensor) -> None:
    """Stored values take as long to read as their file is large. One mistyped size in a rule could take days."""
    elements = tensor.elements or 0
    if elements <= MOST_UNSTORED_VALUES or type(tensor.data) is Span:
        return
    with about(name):
        unstored = elements - sum(span.length for span in spans_read(tensor))
    if unstored > MOST_UNSTORED_VALUES:
        message = f"{name} {shape_text(tensor.shape)} is made by a rule, and has more new values than the limit of "
        hint = "Check the sizes in the `fill` or `grow` rule that makes it."
        raise VerdictError(f"{message}{MOST_UNSTORED_VALUES:,}", hint=hint, code=Code.LIMIT_EXCEEDED, names=[name])


def _suits_a_thread(tensor: Tensor) -> bool:
    """A computed tensor may take much memory, and a remote store need not be safe to share."""
    data = tensor.data
    return type(data) is Span and data.length >= THREAD_WORTHY_BYTES and data.store.fileno() is not None
