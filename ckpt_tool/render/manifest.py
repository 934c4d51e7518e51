"""The text of `ckpt inspect`."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import groupby
from typing import Any

from ckpt_tool.burn import releases
from ckpt_tool.burn.files.readers import series_that_open
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import in_reading_order, natural_key
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import location_text, plural, printable, shape_text, size_text, some
from ckpt_tool.render.folding import Row, fold
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.render.state import draw_state
from ckpt_tool.render.tree import tree
from ckpt_tool.render.values import draw_numbers, draw_statistics
from ckpt_tool.render.verdict import draw_failure
from ckpt_tool.runs.optimizer.state import states_by_id
from ckpt_tool.weights.results import Manifest

_MOST_LINES = 200
_WIDEST_NAME = 60


def draw(report: Manifest, page: Page) -> None:
    draw_failure(report, page)
    _headline(report, page)
    page.blank()
    checkpoint = _labelled(report)
    is_state = checkpoint.role == "optimizer" and bool(states_by_id(report.checkpoint))
    if any(tensor.values for tensor in checkpoint.tensors.values()):
        draw_statistics({name: checkpoint.tensors[name] for name in _in_order(checkpoint)}, page)
    elif page.everything:
        _listing(checkpoint, page)
    elif is_state:
        draw_state(report.checkpoint, report.labels, page)
    else:
        _tree(checkpoint, page)
    if is_state and not page.everything:
        checkpoint = checkpoint._replace(scalars={}, metadata={})  # they only name each parameter and count its steps
    for name, array in report.numbers.items():
        draw_numbers(name, array, page)
    _settings(checkpoint, page)
    _pairs("Scalars", {name: str(scalar.value) for name, scalar in checkpoint.scalars.items()}, page)
    _pairs("Metadata", checkpoint.metadata, page)
    _unknown_parts(checkpoint, page)
    page.findings(report.findings)
    page.notes(report.notes)


def _labelled(report: Manifest) -> Checkpoint:
    checkpoint, labels = report.checkpoint, report.labels
    if not labels:
        return checkpoint
    return checkpoint._replace(
        tensors={labels.get(name, name): tensor for name, tensor in checkpoint.tensors.items()},
        scalars={labels.get(name, name): scalar for name, scalar in checkpoint.scalars.items()},
    )


def _headline(report: Manifest, page: Page) -> None:
    checkpoint = report.checkpoint
    facts = _model_facts(checkpoint) if checkpoint.format == "rust" else _file_facts(checkpoint)
    page.prose(", ".join(facts), lead=(f"{location_text(checkpoint.location)}: ", "bold"), indent="  ")
    page.prose(", ".join(_totals(checkpoint, report.total)), lead=("", ""), indent="  ")
    if checkpoint.format not in (None, "rust"):
        page.prose(_readers(checkpoint), lead=("", ""), indent="  ")


def _readers(checkpoint: Checkpoint) -> str:
    """Which releases can open the file, such as `Burn 0.14 to 0.21 can open it`."""
    spans = []
    for opens, run in groupby(releases.SERIES, series_that_open(checkpoint).__contains__):
        names = [f"{burn.major}.{burn.minor}" for burn in run]
        if opens:
            spans.append(names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}")
    if not spans:
        return "No release of Burn can open it as it is; `ckpt check` says why"
    return f"Burn {' and '.join(spans)} can open it"


def _model_facts(model: Checkpoint) -> list[str]:
    facts = [f"the model {model.modules.get('', '')}".strip(), "from Rust source"]
    if model.writer:
        facts.append(f"for Burn {model.writer}")
    return facts


def _file_facts(checkpoint: Checkpoint) -> list[str]:
    facts = [checkpoint.format or "a manifest"]
    if checkpoint.format and not checkpoint.has_data:
        facts = [f"a manifest of {checkpoint.format}"]
    if checkpoint.role != "weights":
        facts.append(f"{checkpoint.role} state")
    if checkpoint.writer:
        facts.append(f"written by Burn {checkpoint.writer}")
    if checkpoint.convention == "pytorch" and checkpoint.format != "pytorch":
        facts.append("PyTorch's convention")
    return facts


def _totals(checkpoint: Checkpoint, before_patterns: int) -> list[str]:
    """Each shape and dtype is measured once, since there may be 100,000 tensors of a few."""
    forms = Counter(tensor[:2] for tensor in checkpoint.tensors.values())
    dtypes = Counter[str]()
    elements = size = 0
    for (shape, dtype), count in forms.items():
        sample = Tensor(shape, dtype)
        dtypes[dtype.description] += count
        elements += (sample.elements or 0) * count
        size += (sample.nbytes or 0) * count
    if any(not dtype.bits for _, dtype in forms):
        size += sum(tensor.nbytes or 0 for tensor in checkpoint.tensors.values() if not tensor.dtype.bits)

    count = len(checkpoint.tensors)
    noun = "parameter" if checkpoint.role == "weights" else "value"
    totals = [plural(before_patterns, "tensor"), plural(elements, noun)]
    if count != before_patterns:
        totals[0] = f"{count:,} of {totals[0]}"
    if checkpoint.unchecked or any(None in shape for shape, _ in forms):
        totals[1] = f"at least {totals[1]}" if elements else "sizes not known"
    if size:
        totals.append(size_text(size))
    for label, number in dtypes.most_common():
        if label != DType.ANY.label:
            totals.append(label if len(dtypes) == 1 else f"{number:,} {label}")
    return totals


def _in_order(checkpoint: Checkpoint) -> list[str]:
    if checkpoint.order == "declaration":
        return list(checkpoint.tensors)
    return sorted(checkpoint.tensors, key=natural_key)


def _facts(tensor: Tensor) -> tuple[str, str, str]:
    size = tensor.nbytes
    dtype = tensor.dtype.description
    if tensor.dtype is DType.GGML and tensor.scheme:
        dtype = str(tensor.scheme.get("ggml"))
    return shape_text(tensor.shape), dtype, "" if size is None else size_text(size)


def _listing(checkpoint: Checkpoint, page: Page) -> None:
    """Plain formatting, and each distinct tail made once: a table would take seconds at 100,000 tensors."""
    tensors = checkpoint.tensors
    name_width = min(max(map(len, tensors), default=0), _WIDEST_NAME)
    shape_width = max(map(len, map(shape_text, {tensor.shape for tensor in tensors.values()})), default=0)

    def tail(tensor: Tensor) -> str:
        shape, dtype, size = _facts(tensor)
        return f"  {shape:{shape_width}}  {dtype:4}  {size:>10}  {tensor.layer or ''}"

    @cache
    def plain_tail(shape: Any, dtype: DType, layer: str | None) -> str:
        return tail(Tensor(shape, dtype, layer=layer))

    def line(name: str, tensor: Tensor) -> str:
        rest = plain_tail(tensor.shape, tensor.dtype, tensor.layer) if tensor.dtype.bits else tail(tensor)
        return name.ljust(name_width) + rest

    page.plain_lines(line(name, tensors[name]) for name in in_reading_order(list(tensors)))


def _tree(checkpoint: Checkpoint, page: Page) -> None:
    tensors = checkpoint.tensors
    rows = fold(Row((name,), (*_facts(tensors[name]), tensors[name].layer or "")) for name in _in_order(checkpoint))
    shown = page.cut(rows, _MOST_LINES)
    table: list[list[Cell]] = []
    for guide, label, position in tree([row.names[0] for row in shown]):
        if position is None:
            table.append([(guide + label, "bold")])
        else:
            (shape, dtype, size, layer), count = shown[position].facts, shown[position].size
            times = f"×{count}" if count > 1 else ""
            table.append([guide + label, shape, dtype, size, (times, "dim"), (layer, "dim")])
    page.table(table, indent="", right=[3])
    page.say_cut(rows, shown)


def _settings(checkpoint: Checkpoint, page: Page) -> None:
    described = (
        Row((path or "(model)",), (checkpoint.modules.get(path, ""), text))
        for path, settings in checkpoint.settings.items()
        if (text := _settings_text(settings))
    )
    if rows := fold(described, everything=page.everything):
        page.heading("Settings", "they change the output, but no tensor")
        shown = page.cut(rows)
        for row in shown:
            module, text = row.facts
            page.prose(text, lead=f"  {printable(row.names[0])}{f' ({module})' if module else ''}: ", indent="      ")
        page.say_cut(rows, shown)


def _settings_text(settings: Mapping[str, Any]) -> str:
    worth_saying = {key: value for key, value in settings.items() if (key, value) != ("layout", "Row")}
    return ", ".join(
        f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in worth_saying.items()
    ).replace('"', "")


def _unknown_parts(checkpoint: Checkpoint, page: Page) -> None:
    groups = grouped(checkpoint.unchecked, lambda part: (part.reason, part.place))
    if not groups:
        return
    page.heading("Not known")
    shown = page.cut(groups, 10)
    for group in shown:
        paths = [part.path or "the model" for part in group]
        where = f" ({group[0].place})" if group[0].place else ""
        page.prose(f"{some(paths, 2)}: {group[0].reason}{where}", lead="  ", indent="    ")
    page.say_cut(groups, shown)
    for hint in dict.fromkeys(group[0].hint for group in shown if group[0].hint):
        page.hint(hint)


def _pairs(title: str, pairs: Mapping[str, str], page: Page) -> None:
    if pairs:
        page.heading(title)
        room = max(page.width - max(map(len, pairs)) - 5, 20)
        rows = []
        for key in in_reading_order(list(pairs)):
            text = pairs[key]
            rows.append([key, text if page.everything or len(text) <= room else text[:room] + "…"])
        page.rows(rows, 12)
