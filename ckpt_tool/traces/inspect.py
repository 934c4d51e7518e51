"""List a trace's calls, and say what it lacks."""

from collections.abc import Sequence

from ckpt_tool.core.finding import Place
from ckpt_tool.core.pattern import Pattern, PatternSet, nearest
from ckpt_tool.traces.results import TraceListing
from ckpt_tool.traces.trace import Ending, Trace

_MOST_SKIPPED = 10


def inspect_trace(trace: Trace, patterns: Sequence[str], *, values: bool) -> TraceListing:
    """The calls of the modules that the patterns match, or all. `values` adds each tensor's statistics."""
    chosen = PatternSet(map(Pattern, patterns))
    shown = [position for position, call in enumerate(trace.calls) if not patterns or call.module in chosen]
    listing = TraceListing(trace=trace, shown=shown, notes=notes_on(trace))
    modules = {call.module for call in trace.calls}
    for text in patterns:
        if not any(map(Pattern(text).match, modules)):
            listing.notes.append(f"'{text}' matches nothing. {nearest(text, modules) or ''}".strip())
    if values:
        from ckpt_tool.tensors.values import measure

        calls = (trace.calls[position] for position in shown)
        names = (value.tensor for call in calls for value in (*call.inputs, *(call.outputs or ())))
        measured = measure({name: trace.tensors[name] for name in names})
        listing.stats = {name: found.stats for name, found in measured.items()}
    return listing


def notes_on(trace: Trace) -> list[str]:
    notes = [f"{Place(call.file, call.line)}: {call.reason}." for call in trace.skipped[:_MOST_SKIPPED]]
    if len(trace.skipped) > _MOST_SKIPPED:
        notes.append(f"{len(trace.skipped) - _MOST_SKIPPED} more calls were skipped; --format json lists them.")
    if trace.ending is not Ending.COMPLETE:
        notes.append(" ".join(why_it_ends_early(trace)))
    return notes


def why_it_ends_early(trace: Trace) -> tuple[str, str]:
    """What happened, and what to do."""
    if trace.ending is Ending.FULL:
        advice = "Record it again with a smaller input, or raise --max-mib (max_mib in Python)."
        return f"{trace.location} ends early, at the cap on its size.", advice
    call = trace.stopping_call()
    place = f", called at {call.place}" if call and call.place else ""
    inside = f" inside {call.name}{place}" if call else ""
    return f"The program stopped{inside}.", f"{trace.location} has the calls until then."
