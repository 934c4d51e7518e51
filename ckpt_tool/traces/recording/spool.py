"""Reads what a traced Burn program wrote, and works out each module's path.

The program appends tensors' bytes to the file `data`, and one JSON object a line to `events`:

    {"event": "enter", "file", "line", "receiver", "type", "weights", "owner", "inputs"}
    {"event": "leave", "outputs"}          outputs are null if the call panicked
    {"event": "skipped", "file", "line", "reason"}
    {"event": "full"}, {"event": "unwritable"}

A tensor is [label, dtype, shape, offset]. A weight is [name, id, address, summary], named from the module that is
called. A module does not know its own path, but a call around it has the same weight under a longer name: if the model
has it as `blocks.0.norm.gamma` and the module as `gamma`, then the module is `blocks.0.norm`.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ckpt_tool.core.dtype import BY_LABEL
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.traces.recording.builder import Stored, TraceBuilder
from ckpt_tool.traces.trace import Skipped, Weight

Event = dict[str, Any]


class _Module(NamedTuple):
    path: str
    weights: list[Any]
    is_recorded: bool = True


def read_spool(folder: Path) -> TraceBuilder:
    builder = TraceBuilder("burn")
    under_way: list[_Module] = []
    events = list(_events(folder / "events"))
    model = _sole_model(events)
    for event in events:
        match event["event"]:
            case "enter":
                under_way.append(_enter(builder, event, under_way, model))
            case "leave":
                if under_way.pop().is_recorded:
                    builder.leave(None if event["outputs"] is None else _stored(event["outputs"]))
            case "skipped":
                builder.skipped.append(Skipped(event["file"], event["line"], event["reason"]))
            case "full":
                builder.is_full = True
            case "unwritable":
                hint = "Free some space, or set TMPDIR to a folder on another disk."
                raise CkptError("the recording could not be written", hint=hint, place=Place(str(folder.parent)))
    return builder


def _events(path: Path) -> Iterator[Event]:
    if not path.exists():
        return
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            if line.endswith("\n"):  # a program that is killed may leave half a line
                yield json.loads(line)


def _sole_model(events: list[Event]) -> str | None:
    """The type of the whole model, if it is all that the program calls, losses and the like apart."""
    models = set()
    depth = 0
    root: Event = {}
    for event in events:
        if event["event"] == "leave":
            depth -= 1
        elif event["event"] == "enter":
            root = event if depth == 0 else root
            depth += 1
            if event["weights"]:
                models.add((root["type"], root["weights"][0][1] if root["weights"] else None))
    return models.pop()[0] if len(models) == 1 else None


def _enter(builder: TraceBuilder, event: Event, under_way: list[_Module], model: str | None) -> _Module:
    type_name = event["type"].partition("<")[0].rpartition("::")[2].lstrip("&")
    if under_way and event["receiver"] == "self":
        # `self.forward_features(x)` is a part of the call that is under way.
        return under_way[-1]._replace(is_recorded=False)
    if not under_way and (event["type"] == model or event["receiver"] == "self"):
        path: str | None = ""
    else:
        path = _path_by_weights(event["weights"], [_Module("", event["owner"]), *under_way])
    if path is None:
        path = _joined(under_way[-1].path if under_way else "", _name_in_source(event["receiver"], type_name))
    weights = [Weight(_joined(path, name), *summary) for name, _, _, summary in event["weights"]]
    builder.enter(path, type_name, Place(event["file"], event["line"]), weights, _stored(event["inputs"]))
    return _Module(path, event["weights"])


def _path_by_weights(weights: list[Any], holders: list[_Module]) -> str | None:
    if not weights:
        return None
    name, param_id, address, _ = weights[0]
    for holder in reversed(holders):
        # Clones share an id, so the same address is better proof. A running mean is visited as a copy, and has none.
        same = [(held[2] != address, held[0]) for held in holder.weights if held[1] == param_id]
        if same:
            _, longer_name = min(same)
            return _joined(holder.path, longer_name.removesuffix(name).rstrip("."))
    return None


def _name_in_source(receiver: str, type_name: str) -> str:
    """For a module that its weights do not place. `receiver` is a dotted name, or empty for any other expression."""
    if not receiver:
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type_name).lower()
    return receiver.removeprefix("self.")


def _joined(path: str, name: str) -> str:
    return ".".join(filter(None, (path, name)))


def _stored(tensors: list[Any]) -> list[Stored]:
    return [
        Stored(label, BY_LABEL[dtype], tuple(shape), offset)
        for label, dtype, shape, offset in tensors
        if dtype in BY_LABEL
    ]
