"""The commands, where SOURCE is a trace."""

from collections.abc import Sequence

from ckpt_tool.commands.options import Options
from ckpt_tool.commands.sources import not_a_checkpoint, open_source
from ckpt_tool.core.errors import CkptError, flag_of
from ckpt_tool.core.finding import Place
from ckpt_tool.storage.locations import shown
from ckpt_tool.traces.trace import Trace
from ckpt_tool.weights.results import Diff, Report

_NOT_FOR_TRACES = ("against", "trained_with", "save_rules", "cast", "drop", "burn", "with_")


def inspect(trace: Trace, patterns: Sequence[str], options: Options) -> Report:
    from ckpt_tool.traces.inspect import inspect_trace

    _refuse_flags(trace, options, *options.rules._fields)
    return inspect_trace(trace, patterns, values=options.verdict.values)


def diff(trace: Trace, target: str, options: Options) -> Report:
    from ckpt_tool.traces.diff import diff_traces
    from ckpt_tool.weights.rule_files import load_rule_sets

    _refuse_flags(trace, options)
    other = open_source(target, options)
    if not isinstance(other, Trace):
        hint = "Record the other model too, with `ckpt trace` or `ckpt_tool.trace_torch`."
        raise CkptError(f"{trace.location} is a trace, and this is not", hint=hint, place=Place(shown(target)))
    return diff_traces(trace, other, load_rule_sets(options.rules), options.verdict)


def remap(trace: Trace, out: str, options: Options) -> Report:
    raise not_a_checkpoint(trace)


def check(trace: Trace, options: Options) -> Diff:
    raise not_a_checkpoint(trace)


def _refuse_flags(trace: Trace, options: Options, *more: str) -> None:
    given = options.files._asdict() | options.rules._asdict() | options.model._asdict() | options.verdict._asdict()
    for option in (*_NOT_FOR_TRACES, *options.model._fields, *more):
        if given[option]:
            message = f"{flag_of(option)} is for checkpoints, and this is a trace"
            raise CkptError(message, hint="Leave it out.", place=Place(trace.location))
