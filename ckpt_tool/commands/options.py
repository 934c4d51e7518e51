"""A command's flags, checked and sorted into the groups that the packages below take.

The command line, the Python functions and ckpt.toml all give flags as one mapping, from a flag's Python name to its
value. Only `commands` sees them together.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ckpt_tool.burn.loaders import LOADERS
from ckpt_tool.burn.releases import DEFAULT
from ckpt_tool.core.errors import InvalidValueError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code
from ckpt_tool.core.wording import did_you_mean
from ckpt_tool.weights.options import ModelOptions, Progress, RuleOptions, VerdictOptions, WriteOptions, no_progress

Flags = Mapping[str, Any]


class FileOptions(NamedTuple):
    """The files that a command names besides SOURCE, its rules and OUT."""

    against: str | None = None
    trained_with: str | None = None
    ids: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    save_rules: str | None = None


class Options(NamedTuple):
    files: FileOptions
    rules: RuleOptions
    model: ModelOptions
    verdict: VerdictOptions
    writing: WriteOptions
    progress: Progress


_GROUPS = (FileOptions, RuleOptions, ModelOptions, VerdictOptions, WriteOptions)
DEFAULTS: Flags = {name: default for group in _GROUPS for name, default in group._field_defaults.items()}
"""Every flag. Its default shows its kind: `()` for a list, False for a switch and None for a single value."""


def options_from(flags: Flags, progress: Progress = no_progress) -> Options:
    """Sort the flags into their groups, and refuse a value that its flag does not take."""

    def fields_of(names: Sequence[str]) -> dict[str, Any]:
        return {name: flags[name] for name in names if name in flags}

    if flags.get("rtol") is not None:
        flags = {**flags, "values": True}  # a tolerance must not pass for a comparison that was never made
    options = Options(
        FileOptions(**fields_of(FileOptions._fields)),
        RuleOptions(**fields_of(RuleOptions._fields)),
        ModelOptions(**fields_of(ModelOptions._fields)),
        VerdictOptions(**fields_of(VerdictOptions._fields)),
        WriteOptions(**fields_of(WriteOptions._fields)),
        progress,
    )
    _require_choice("from_", options.rules.from_, ["burn", "pytorch"])
    _require_choice("to", options.writing.to, ["pytorch"])
    _validate_verdict(options.verdict)
    return options


def _validate_verdict(verdict: VerdictOptions) -> None:
    _require_choice("loader", verdict.loader, list(LOADERS))
    for name in verdict.allow:
        _require_choice("allow", name, [code.value for code in Code])
    if verdict.burn is not None and verdict.burn_version is None:
        hint = f"Give a release, such as 0.21 or {DEFAULT}."
        raise InvalidValueError("burn", f"does not take {verdict.burn!r}", hint=hint)
    if verdict.rtol is not None and not 0 <= verdict.rtol < math.inf:
        raise InvalidValueError("rtol", f"does not take {verdict.rtol}", hint="Give a small number, such as 1e-4.")
    if "" in verdict.ignore:  # an unset shell variable must not turn the check off
        raise InvalidValueError("ignore", "has an empty pattern", hint="Name some tensors, as in --ignore head.")


def _require_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        hint = did_you_mean(str(value), choices) or f"Choose from {', '.join(choices)}."
        raise InvalidValueError(option, f"does not take {value!r}", hint=hint)
