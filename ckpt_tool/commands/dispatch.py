"""The commands on one SOURCE. Each opens it once, and hands it to the module for its subject."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from ckpt_tool.commands.options import Options
from ckpt_tool.commands.sources import Source, open_source
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Place
from ckpt_tool.formats.damage import StrayBytesError
from ckpt_tool.runs.epochs import Run
from ckpt_tool.storage.locations import shown
from ckpt_tool.storage.watch import watching_inputs
from ckpt_tool.traces.trace import Trace
from ckpt_tool.weights.request import ConfigFile, Crate
from ckpt_tool.weights.results import Diff, Report

_SUBJECTS: dict[type, str] = {
    Checkpoint: "on_weights",
    Crate: "on_weights",
    ConfigFile: "on_config",
    Run: "on_run",
    Trace: "on_trace",
}


class Subject(Protocol):
    """What each `on_*` module offers. `source` is of the type that `_SUBJECTS` sends to it."""

    def inspect(self, source: Any, patterns: Sequence[str], options: Options) -> Report: ...
    def diff(self, source: Any, target: str, options: Options) -> Report: ...
    def remap(self, source: Any, out: str, options: Options) -> Report: ...
    def check(self, source: Any, options: Options) -> Diff: ...


def inspect(location: str, patterns: Sequence[str], options: Options) -> Report:
    """Say what is in SOURCE."""
    source = open_source(location, options)
    return _subject_of(source).inspect(source, patterns, options)


def diff(location: str, target: str, options: Options) -> Report:
    """Say what stands between SOURCE and TARGET."""
    source = open_source(location, options)
    return _subject_of(source).diff(source, target, options)


def remap(location: str, out: str, options: Options) -> Report:
    """Write a changed copy of SOURCE."""
    with watching_inputs():
        try:
            source, damage = open_source(location, options), []
        except StrayBytesError as error:
            if error.code not in options.verdict.allow:
                raise
            source, damage = error.salvaged, [f"{error.place}: {error.message}. The stray bytes are left out."]
        if options.writing.to and isinstance(source, ConfigFile | Run):
            hint = "Name the model's file; in a run's folder, that of one epoch."
            raise CkptError("--to pytorch converts one checkpoint", hint=hint, place=Place(shown(location)))
        result = _subject_of(source).remap(source, out, options)
        result.notes[:0] = damage
        return result


def check_source(location: str, options: Options) -> Diff:
    """The verdict on SOURCE, before `--allow` and `--strict`."""
    try:
        source = open_source(location, options)
    except VerdictError as error:
        # A damaged SOURCE is a verdict. A damaged TARGET, further on, means that there can be none.
        against = options.files.against
        return Diff(source=shown(location), target=against and shown(against), findings=error.findings)
    return _subject_of(source).check(source, options)


def _subject_of(source: Source) -> Subject:
    """Imported only now, so that a command pays the start-up time of one subject."""
    return cast(Subject, import_module(f"ckpt_tool.commands.{_SUBJECTS[type(source)]}"))
