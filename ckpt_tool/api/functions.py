"""The commands as Python functions. Each takes its command's long flags as keywords."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from ckpt_tool.api.answers import CheckResult, DiffResult, InspectResult, RemapResult, TraceResult
from ckpt_tool.commands import check as checking
from ckpt_tool.commands import dispatch
from ckpt_tool.commands.options import DEFAULTS, Flags, options_from
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.limits import TRACE_MIB

if TYPE_CHECKING:
    from numpy.typing import NDArray

StrPath = str | os.PathLike[str]
Texts = str | Iterable[str]


class _Common(TypedDict, total=False):
    rules: StrPath | Iterable[StrPath]
    drop: Texts
    rename: Texts | Mapping[str, str]
    regex: Texts | Mapping[str, str]
    cast: Texts
    module: str | None
    init: str | None
    config: StrPath | None
    config_type: str | None
    features: Texts
    from_: Literal["burn", "pytorch"] | None
    with_: StrPath | Iterable[StrPath]
    all: bool


class _Compared(_Common, total=False):
    ignore: Texts
    burn: str | None


class _Gate(_Compared, total=False):
    against: StrPath | None
    loader: Literal["record", "store", "adapter-store", "pytorch-store"] | None
    allow: Texts
    strict: bool


class _InspectFlags(_Common, total=False):
    against: StrPath | None
    values: bool


class _LoadFlags(_Common, total=False):
    against: StrPath | None
    allow: Texts


class _DiffFlags(_Compared, total=False):
    values: bool
    rtol: float | None
    trained_with: StrPath | None
    save_rules: StrPath | None
    force: bool


class _RemapFlags(_Gate, total=False):
    to: Literal["pytorch"] | None
    dry_run: bool
    force: bool


class _CheckFlags(_Gate, total=False):
    values: bool
    trained_with: StrPath | None
    ids: StrPath | int | Iterable[StrPath | int]
    labels: StrPath | int | Iterable[StrPath | int]


def inspect(source: StrPath, *patterns: Texts, **flags: Unpack[_InspectFlags]) -> InspectResult:
    """Say what is in a checkpoint, a model's source, a config or a training run."""
    texts = [text for pattern in patterns for text in _texts(pattern)]
    options = options_from(_flags(flags, _InspectFlags))
    return InspectResult(dispatch.inspect(os.fspath(source), texts, options).to_json())


def diff(source: StrPath, target: StrPath, **flags: Unpack[_DiffFlags]) -> DiffResult:
    """Say what stands between what you have and what you want, and suggest the fix."""
    options = options_from(_flags(flags, _DiffFlags))
    return DiffResult(dispatch.diff(os.fspath(source), os.fspath(target), options).to_json())


def remap(source: StrPath, out: StrPath, **flags: Unpack[_RemapFlags]) -> RemapResult:
    """Write a changed copy. If the result is not `ok`, its findings say why, and nothing was written."""
    options = options_from(_flags(flags, _RemapFlags))
    return RemapResult(dispatch.remap(os.fspath(source), os.fspath(out), options).to_json())


def check(*sources: StrPath | Iterable[StrPath], **flags: Unpack[_CheckFlags]) -> CheckResult:
    """Say whether Burn will load each source. With none, run the nearest ckpt.toml."""
    locations = [location for source in sources for location in _texts(source)]
    if sources and not locations:  # an empty glob must not turn into another check altogether
        raise CkptError("there is no checkpoint to check", hint="Name at least one.")
    return CheckResult(checking.check(locations, _flags(flags, _CheckFlags)).to_json())


def load(source: StrPath, *patterns: Texts, **flags: Unpack[_LoadFlags]) -> "Mapping[str, NDArray[Any]]":
    """A lazy, read-only mapping from names to NumPy arrays, from any format and seen through the rules."""
    from ckpt_tool.commands import load as loading

    texts = [text for pattern in patterns for text in _texts(pattern)]
    return loading.load(os.fspath(source), texts, options_from(_flags(flags, _LoadFlags)))


def trace(
    crate: StrPath, out: StrPath, *arguments: Texts, calls: int = 1, max_mib: float = TRACE_MIB, force: bool = False
) -> TraceResult:
    """Run `cargo ARGUMENTS` in `crate`, and record what each module takes and gives. This runs the crate's code."""
    from ckpt_tool.commands import trace as tracing
    from ckpt_tool.traces.recording.builder import Bounds

    words = [word for argument in arguments for word in _texts(argument)]
    report = tracing.trace(os.fspath(crate), os.fspath(out), words, Bounds(calls, max_mib), force=force)
    return TraceResult(report.to_json())


def trace_torch(
    model: Any, out: StrPath, *, calls: int = 1, max_mib: float = TRACE_MIB, force: bool = False
) -> AbstractContextManager[None]:
    """Record what each part of a PyTorch module takes and gives, for the calls made inside a `with` block."""
    from ckpt_tool.traces.recording.builder import Bounds
    from ckpt_tool.traces.recording.pytorch import record_torch

    return record_torch(model, os.fspath(out), Bounds(calls, max_mib), force=force)


def _flags(keywords: Mapping[str, Any], allowed: type) -> Flags:
    """The keywords with the values that the command line would have given."""
    flags = {}
    for name, value in keywords.items():
        if name not in allowed.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if name != "all" and value is not None:  # a result is never folded or cut
            flags[name] = _value(name, value)
    return flags


def _value(name: str, value: Any) -> tuple[str, ...] | float | str:
    if name == "rtol":
        return float(value)
    if name == "burn" and not isinstance(value, str):  # 0.20 would be 0.2
        raise TypeError('burn must be a string, such as "0.20"')
    if isinstance(value, Mapping):
        joiner = "=>" if name == "regex" else "="
        value = [f"{old}{joiner}{new}" for old, new in value.items()]
    if DEFAULTS[name] == ():
        return _texts(value)
    if DEFAULTS[name] is False:
        return bool(value)
    return str(value)


def _texts(value: Any) -> tuple[str, ...]:
    items = [value] if isinstance(value, (str, int, os.PathLike)) else value
    return tuple(os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in items)
