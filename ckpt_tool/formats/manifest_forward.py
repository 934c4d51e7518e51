"""A manifest's `forward`: for each module's path, the calls that its `forward` makes.

    "forward": {"": [{"layer": "first"}, {"function": "relu"}, {"layer": "skip", "after": []}]}

`after` lists the positions of the calls whose results a call takes. Left out, it is the call just before.
"""

from collections.abc import Mapping
from typing import Any

from ckpt_tool.core.forward import Call, Forward


def to_json(forwards: Mapping[str, Forward]) -> dict[str, list[dict[str, Any]]]:
    """Without line numbers, so that a manifest changes only when the model does."""
    followed = {path: forward.calls for path, forward in forwards.items() if not forward.problem}
    return {
        path: [_call_json(call, position) for position, call in enumerate(calls)] for path, calls in followed.items()
    }


def _call_json(call: Call, position: int) -> dict[str, Any]:
    content: dict[str, Any] = {key: name for key, name in (("layer", call.layer), ("function", call.function)) if name}
    if call.after != _usual_inputs(position):
        content["after"] = list(call.after)
    return content


def _usual_inputs(position: int) -> tuple[int, ...]:
    return (position - 1,) if position else ()


def from_json(entries: list[Any]) -> Forward | None:
    """One module's list. None if it is not as `to_json` writes it."""
    calls = []
    for position, entry in enumerate(entries):
        if not isinstance(entry, dict) or not entry.keys() <= {"layer", "function", "after"}:
            return None
        layer, function = entry.get("layer"), entry.get("function")
        after = entry.get("after", _usual_inputs(position))
        if not (isinstance(layer, str | None) and isinstance(function, str | None) and isinstance(after, list | tuple)):
            return None
        if not all(type(earlier) is int and 0 <= earlier < position for earlier in after):
            return None
        calls.append(Call(layer, function, tuple(after)))
    return Forward(tuple(calls))
