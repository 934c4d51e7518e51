"""`ckpt trace`: run the user's Burn program, and record its module calls."""

from collections.abc import Sequence

from ckpt_tool.traces.inspect import notes_on
from ckpt_tool.traces.recording.builder import Bounds
from ckpt_tool.traces.recording.cargo import record_cargo
from ckpt_tool.traces.results import Recorded


def trace(
    crate: str, out: str, arguments: Sequence[str], bounds: Bounds, *, force: bool, keep_stdout_clear: bool = False
) -> Recorded:
    """`keep_stdout_clear` sends what the program prints to stderr, where stdout is for a result in JSON."""
    recorded, status = record_cargo(crate, out, arguments, bounds, force=force, keep_stdout_clear=keep_stdout_clear)
    return Recorded(trace=recorded, shown=list(range(len(recorded.calls))), status=status, notes=notes_on(recorded))
