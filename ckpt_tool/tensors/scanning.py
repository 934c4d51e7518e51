"""One job for each of many tensors, on several cores where that is safe."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Span, Tensor
from ckpt_tool.tensors.stream import Progress, about

Result = TypeVar("Result")

THREADS = 4
"""Reading and NumPy both let go of the interpreter's lock. More threads than this only wait for it."""
THREAD_WORTHY_BYTES = MIB // 4


class _AbandonedError(Exception):
    """Unwinds a job whose result nobody waits for any more."""


def scan(
    groups: Mapping[str, Sequence[Tensor]], job: Callable[[str, Progress], Result], progress: Progress | None
) -> dict[str, Result]:
    """`job(name, advance)` for each name, in the order of `groups`, which gives the tensors that the job reads."""
    results: dict[str, Result] = {}
    failures: list[BaseException] = []
    telling = threading.Lock()

    def advance(count: int) -> None:
        if failures:
            raise _AbandonedError
        if progress:
            with telling:
                progress(count)

    def work(names: Iterator[str]) -> None:
        try:
            for name in names:
                with about(name):
                    results[name] = job(name, advance)
        except BaseException as error:
            failures.append(error)

    shared = [name for name, tensors in groups.items() if all(map(_suits_a_thread, tensors))]
    queue = iter(shared)
    count = min(THREADS, os.cpu_count() or 1, len(shared)) - 1
    helpers = [threading.Thread(target=work, args=(queue,), daemon=True) for _ in range(count)]
    try:
        with suppress(RuntimeError):  # no more threads are allowed, so this one does the rest
            for helper in helpers:
                helper.start()
        work(queue)
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
    except BaseException as error:  # Ctrl-C while waiting must stop the helpers too
        failures.append(error)
    if not failures:
        work(name for name in groups if name not in results)
    if failures:
        raise failures[0]
    return {name: results[name] for name in groups}


def _suits_a_thread(tensor: Tensor) -> bool:
    """A computed tensor may take much memory, and a remote store need not be safe to share."""
    data = tensor.data
    return type(data) is Span and data.length >= THREAD_WORTHY_BYTES and data.store.fileno() is not None
