"""Arguments to one command, and its result to an exit code. Every error ends here."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING

from ckpt_tool.cli.imports import shorten_own_imports
from ckpt_tool.core.errors import CkptError

if TYPE_CHECKING:
    from ckpt_tool.cli.commands import Command, Given

_OPEN_FILES = 10_240  # the most that macOS grants


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy starts faster, and products here are too small to share
    gc.disable()  # a short run makes few cycles, and collecting is half the time of a 100,000-tensor header
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    _allow_many_open_files()
    shorten_own_imports()
    codes: list[int] = []
    atexit.register(_exit_at_once, codes)  # registered first, so it runs last
    codes.append(run(sys.argv[1:]))
    sys.exit(codes[0])


def _exit_at_once(codes: list[int]) -> None:
    """Threads have ended and files are closed by now. Taking every module apart would be a tenth of a short run."""
    with suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
        if codes:
            os._exit(codes[0])


def _allow_many_open_files() -> None:
    """Every shard and epoch stays open while it is in use, and macOS starts a process with room for 256."""
    with suppress(ImportError, OSError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(_OPEN_FILES, hard), hard))


def run(arguments: Sequence[str]) -> int:
    """Carry out a command line, and give its exit code."""
    try:
        return _parse_and_run(arguments)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("CKPT_DEBUG") and not isinstance(error, CkptError):
            raise
        from ckpt_tool.render.output import show_error

        try:
            show_error(_explained(error), _format_in(arguments))
        except OSError:
            _silence_stdout()
        return 2


def _parse_and_run(arguments: Sequence[str]) -> int:
    from ckpt_tool.cli.commands import COMMANDS  # only now, with the garbage collector off
    from ckpt_tool.cli.parsing import parse

    command = COMMANDS.get(arguments[0]) if arguments else None
    if command and (given := parse(command, arguments[1:])) is not None:
        return _run_command(command, given)
    from ckpt_tool.cli.typer_app import run_with_typer

    return run_with_typer(arguments, _run_command)


def _run_command(command: "Command", given: "Given") -> int:
    from ckpt_tool.render.output import show

    report = command.run(given)
    try:
        show(report, given["format"], given.get("everything", False))
    except BrokenPipeError:
        _silence_stdout()
    return 0 if report.ok else 1


def _silence_stdout() -> None:
    """The reader has seen enough, as with `| head`. Python would complain again as it flushes on the way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _explained(error: Exception) -> CkptError:
    if isinstance(error, CkptError):
        return error
    if isinstance(error, MemoryError):
        return CkptError("ran out of memory", hint="Free some, or work on fewer tensors at a time.")
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return CkptError(f"{where}{error.strerror or error}", hint="Check the path, its permissions and the disk.")
    hint = "This is a fault in ckpt. Please report it, with what the same command prints when CKPT_DEBUG=1 is set."
    return CkptError(f"unexpected {type(error).__name__}: {error}", hint=hint)


def _format_in(arguments: Sequence[str]) -> str:
    """Read by hand, so that even a mistake in the arguments is answered in JSON when JSON was asked for."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--format=") else [word])]
    asked = [value for flag, value in pairwise(words) if flag == "--format"]
    return asked[-1] if asked and asked[-1] in ("json", "github") else "text"
