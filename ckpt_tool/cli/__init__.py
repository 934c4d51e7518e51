"""Arguments to one command, and its result to an exit code. Every error ends here."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from ckpt_tool.core.errors import CkptError

_OPEN_FILES = 10_240  # the most that macOS grants


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy starts faster, and nothing here multiplies matrices
    gc.disable()  # a short run makes few cycles, and collecting is half the time of a 100,000-tensor header
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    _allow_many_open_files()
    code = run(sys.argv[1:])
    gc.freeze()  # nor is there a reason to collect on the way out
    sys.exit(code)


def _allow_many_open_files() -> None:
    """Every shard and epoch stays open while it is in use, and macOS starts a process with room for 256."""
    with suppress(ImportError, OSError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(_OPEN_FILES, hard), hard))


def run(arguments: Sequence[str]) -> int:
    import typer

    from ckpt_tool.cli.commands import application, silence_stdout
    from ckpt_tool.render.output import show_error

    try:
        command = typer.main.get_command(application(arguments[0] if arguments else None))
        return int(command.main(list(arguments) or ["--help"], "ckpt", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except Exception as error:
        if os.environ.get("CKPT_DEBUG") and not isinstance(error, (CkptError, typer.TyperException)):
            raise
        try:
            show_error(_explained(error), _format_in(arguments))
        except OSError:
            silence_stdout()
        return 2


def _explained(error: Exception) -> CkptError:
    if isinstance(error, CkptError):
        return error
    if describe := getattr(error, "format_message", None):  # a mistake in the arguments
        context = getattr(error, "ctx", None)
        return CkptError(describe(), hint=f"See `{context.command_path if context else 'ckpt'} --help`.")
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
