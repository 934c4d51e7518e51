"""The text of `ckpt inspect`."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import natural_key
from ckpt_tool.core.tensor import Tensor, Values
from ckpt_tool.core.wording import plural, printable, shape_text, size_text, some
from ckpt_tool.render.folding import Row, fold
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.render.tree import tree
from ckpt_tool.runs.optimizer.state import states_by_id
from ckpt_tool.weights.results import Manifest

_MOST_LINES = 200
_WIDEST_NAME = 60
_BARS = " ▁▂▃▄▅▆▇█"


def draw(report: Manifest, page: Page) -> None:
    checkpoint = report.checkpoint
    _headline(report, page)
    page.blank()
    if any(tensor.values for tensor in checkpoint.tensors.values()):
        _values(checkpoint, page)
    elif page.everything:
        _listing(checkpoint, page)
    elif checkpoint.role == "optimizer" and states_by_id(checkpoint):
        from ckpt_tool.render.state import draw_state

        draw_state(checkpoint, page)
        checkpoint = checkpoint._replace(scalars={}, metadata={})  # they are in its rows
    else:
        _tree(checkpoint, page)
    _settings(checkpoint, page)
    _pairs("Scalars", {name: str(scalar.value) for name, scalar in checkpoint.scalars.items()}, page)
    _pairs("Metadata", checkpoint.metadata, page)
    _doubts(checkpoint, page)
    page.notes(report.notes)
    page.findings(report.findings)


def _headline(report: Manifest, page: Page) -> None:
    checkpoint = report.checkpoint
    if checkpoint.format == "rust":
        facts = [f"the model {checkpoint.modules.get('', '')}".strip() + ", from Rust source"]
        facts += [f"for Burn {checkpoint.writer}"] * bool(checkpoint.writer)
    else:
        facts = [checkpoint.format or "a manifest"]
        facts[0] = facts[0] if checkpoint.has_data or not checkpoint.format else f"a manifest of {facts[0]}"
        facts += [f"{checkpoint.role} state"] * (checkpoint.role != "weights")
        facts += [f"written by Burn {checkpoint.writer}"] * bool(checkpoint.writer)
        facts += ["PyTorch's convention"] * (checkpoint.convention == "pytorch" and checkpoint.format != "pytorch")
    page.prose(", ".join(facts), lead=(f"{checkpoint.location}: ", "bold"), indent="  ")

    forms = Counter(tensor[:2] for tensor in checkpoint.tensors.values())
    samples = {form: Tensor(*form) for form in forms}
    dtypes = Counter[str]()
    for form, count in forms.items():
        dtypes[_dtype_text(form[1])] += count
    elements = sum((samples[form].elements or 0) * count for form, count in forms.items())
    size = sum((samples[form].nbytes or 0) * count for form, count in forms.items())
    size += sum(tensor.nbytes or 0 for tensor in checkpoint.tensors.values() if tensor.dtype is DType.QFLOAT)
    at_least = "at least " * (bool(checkpoint.unchecked) or any(None in shape for shape, _ in forms))
    count = len(checkpoint.tensors)
    totals = [
        plural(count, "tensor") if count == report.total else f"{count:,} of {plural(report.total, 'tensor')}",
        at_least + plural(elements, "parameter" if checkpoint.role == "weights" else "value"),
        *[size_text(size)] * bool(size),
        *(label if len(dtypes) == 1 else f"{n:,} {label}" for label, n in dtypes.most_common() if label != "?"),
    ]
    page.prose(", ".join(totals), lead=("", ""), indent="  ")


def _in_order(checkpoint: Checkpoint) -> list[str]:
    return (
        list(checkpoint.tensors) if checkpoint.order == "declaration" else sorted(checkpoint.tensors, key=natural_key)
    )


def _dtype_text(dtype: DType) -> str:
    return f"BOOL({dtype.bool_store})" if dtype.bool_store not in (None, "Native") else dtype.label


def _facts(tensor: Tensor) -> tuple[str, str, str]:
    size = tensor.nbytes
    return shape_text(tensor.shape), _dtype_text(tensor.dtype), "" if size is None else size_text(size)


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

    page.plain_lines(
        name.ljust(name_width) + (plain_tail(each.shape, each.dtype, each.layer) if each.dtype.bits else tail(each))
        for name, each in tensors.items()
    )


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
            table.append([guide + label, shape, dtype, size, (f"×{count}" * (count > 1), "dim"), (layer, "dim")])
    page.table(table, indent="", right=[3])
    page.say_cut(rows, shown)


def _values(checkpoint: Checkpoint, page: Page) -> None:
    names = _in_order(checkpoint)
    shown = page.cut(names, _MOST_LINES)
    branches = [("", name, i) for i, name in enumerate(shown)] if page.everything else list(tree(shown))
    table: list[list[Cell]] = [[(title, "dim") for title in ("", "shape", "dtype", "min", "max", "mean")]]
    for guide, label, position in branches:
        if position is None:
            table.append([(guide + label, "bold")])
            continue
        tensor = checkpoint.tensors[shown[position]]
        values = tensor.values or Values(None)
        stats = values.stats or {}
        broken = ", ".join(f"{stats[key]:,} {word}" for key, word in (("nan", "NaN"), ("inf", "inf")) if stats.get(key))
        figures = [number_text(stats.get(key)) for key in ("min", "max", "mean")]
        bars = _bars(values.histogram or ()) if page.on_terminal else ""
        digest = values.hash or "" if page.everything else ""
        table.append([guide + label, *_facts(tensor)[:2], *figures, (bars, "cyan"), digest, (broken, "bold red")])
    for column in (2, 1):  # the listing has these too, so they are the first to give way
        if not page.everything and not page.has_room_for(table):
            table = [[*row[:column], "", *row[column + 1 :]] if len(row) > 1 else row for row in table]
    page.table(table, indent="", right=[3, 4, 5])
    page.say_cut(names, shown)


def number_text(number: float | None) -> str:
    if number is None:
        return "-"
    if isinstance(number, int):
        return str(number)
    return (f"{number:.3g}" if number == 0 or 0.01 <= abs(number) < 1000 else f"{number:.1e}").replace("e-0", "e-")


def _bars(histogram: tuple[int, ...]) -> str:
    counts = [sum(histogram[i : i + 2]) for i in range(0, len(histogram), 2)]
    return "".join(_BARS[-(-count * 8 // max(*counts, 1))] for count in counts)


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


def _doubts(checkpoint: Checkpoint, page: Page) -> None:
    if groups := grouped(checkpoint.unchecked, lambda each: (each.reason, each.place)):
        page.heading("Not known")
        shown = page.cut(groups, 10)
        for group in shown:
            paths, (_, reason, place, *_) = [each.path or "the model" for each in group], group[0]
            page.prose(f"{some(paths, 2)}: {reason}{f' ({place})' if place else ''}", lead="  ", indent="    ")
        page.say_cut(groups, shown)
        for hint in dict.fromkeys(group[0].hint for group in shown if group[0].hint):
            page.hint(hint)


def _pairs(title: str, pairs: Mapping[str, str], page: Page) -> None:
    if pairs:
        page.heading(title)
        room = max(page.width - max(map(len, pairs)) - 5, 20)
        clipped = {
            key: text if page.everything or len(text) <= room else text[:room] + "…" for key, text in pairs.items()
        }
        page.rows(list(clipped.items()), 12)
