"""The ckpt.toml that repeats what `ckpt check` found by itself, and fails if a file goes missing."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from ckpt_tool.commands.options import DEFAULTS, Options
from ckpt_tool.storage.locations import is_remote
from ckpt_tool.weights.results import FoundLoad

_PATHS = ("rules", "with_", "config", "trained_with", "ids", "labels")
_NOT_PINNED = ("against", "module", "features", "rtol", "save_rules", "is_gate")


def pin(folder: str, rows: list[FoundLoad], features: Mapping[str, tuple[str, ...]], options: Options) -> str | None:
    """For a file in `folder`. `features` are each crate's own."""
    files_by_model: dict[tuple[str, str | None], list[str]] = {}
    for row in rows:
        if row.result:
            module = options.model.module or (row.module if row.is_own_module else None)
            files_by_model.setdefault((row.crate, module), []).append(_relative(row.result.source, folder))
    lines = ["version = 1"]
    for (crate, module), files in files_by_model.items():
        entries: dict[str, object] = {"checkpoints": list(dict.fromkeys(files)), "against": _relative(crate, folder)}
        entries |= {"module": module, "features": features[crate], **_flags(options, folder)}
        lines += ["", "[[check]]"]
        lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entries.items() if value]
    return "\n".join(lines) if files_by_model else None


def _flags(options: Options, folder: str) -> dict[str, object]:
    """Those that were given, by their keys in the file."""
    entries: dict[str, object] = {}
    for group in (options.files, options.rules, options.model, options.verdict):
        for field, value in group._asdict().items():
            if field in _NOT_PINNED or value == DEFAULTS[field]:
                continue
            if field in _PATHS and isinstance(value, tuple):
                value = [_argument(text, folder) for text in value]
            elif field in _PATHS:
                value = _argument(value, folder)
            entries[field.rstrip("_").replace("_", "-")] = value
    return entries


def _argument(text: str, folder: str) -> str:
    """A path, perhaps with a part or a layer after it. --ids and --labels may give a count instead."""
    is_count = text.partition("=")[0].isdigit()
    return text if is_count or is_remote(text) else _relative(text, folder)


def _relative(path: str, folder: str) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()
