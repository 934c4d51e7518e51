"""Bincode records, which hold no names.

    a number   a varint: one byte below 251, or 251, 252 or 253 and then 2, 4 or 8 little-endian bytes
    text       its length, then UTF-8
    struct     its fields in order, with nothing around them; an array or a tuple likewise
    Vec        its length, then its items
    Option     0, or 1 and then its content; a constant is 0
    enum       the number of the variant, then its content
    parameter  the id as text, the number of bytes, the bytes, the shape as a Vec, the dtype as an enum

Up to Burn 0.13 a parameter is the id, a Vec of numbers and the shape. The file is five texts of metadata and the item.

A parameter is found by its id and proved by its lengths. Optimizers and schedulers come in few forms, so each is
tried until one accounts for every byte.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ckpt_tool.core.errors import over_limit
from ckpt_tool.formats.records.bincode_values import Misfit, Values, unzigzag
from ckpt_tool.formats.records.cursor import Cursor
from ckpt_tool.formats.records.schedulers import COMPOSED_KINDS, from_count
from ckpt_tool.formats.records.tree import TREE_VALUES, Record

_ID = re.compile(rb"\x0d[0-9a-v]{13}|\x0a[0-9a-v]{10}|\x24[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_GAP_BYTES = 2**16
_SCHEDULER_BYTES = 2**10
_SMALL = bytes(range(32))
_MOST_LARGE = 6
"""Between parameters lie only flags, variants and list lengths. More large bytes than this are something else."""
_MOST_PARAMETERS = TREE_VALUES // 20

# Each optimizer's fields in their order. `time` is a count, the rest are tensors, and `?` marks an Option.
_MOMENTS = ("momentum.time", "momentum.moment_1", "momentum.moment_2")
_STATES = (
    (*_MOMENTS, "?momentum.max_moment_2"),
    _MOMENTS,
    ("?momentum.velocity",),
    ("momentum.velocity",),
    ("lr_decay.time", "lr_decay.sum"),
    ("square_avg.square_avg", "?centered.grad_avg", "centered.avg", "?momentum.buf"),
    ("momentum.time", "momentum.exp_avg", "momentum.exp_avg_sq", "momentum.exp_avg_diff", "momentum.neg_pre_grad"),
)


def parse(cursor: Cursor) -> Record:
    """Parse a record from its first byte."""
    try:
        values = Values(cursor)
    except Misfit as misfit:
        raise misfit.ended or cursor.damaged("its metadata cannot be read") from None
    start = cursor.offset
    for reading in _readings(cursor.peek(_SCHEDULER_BYTES)):
        cursor.seek(start)
        try:
            record = reading(values)
            values.end()
        except Misfit:
            continue
        return record
    cursor.seek(start)
    return _model(values)


def _readings(head: bytes) -> list[Callable[[Values], Record]]:
    if _ID.search(head):
        return [partial(_optimizer, fields=fields) for fields in _STATES]
    forms: list[Callable[[Values], Any]] = [
        lambda values: None,
        _count,
        _composed,
        _rate,
        lambda values: [_rate(values), values.double()],
        lambda values: [_rate(values), values.double(), values.varint()],
        lambda values: [_rate(values), _rate(values), _rate(values), values.varint(), values.varint()],
    ]
    return [partial(_scheduler, form=form, content=head) for form in forms]


def _scheduler(values: Values, form: Callable[[Values], Any], content: bytes) -> Record:
    return Record(values.metadata, form(values), gaps=(content,))


def _count(values: Values) -> Any:
    """The step scheduler's count is signed, and so is spelt differently."""
    count = values.varint()
    return from_count({"Cosine": count, "Linear": count, "Noam": count, "Step": unzigzag(count)})


def _rate(values: Values) -> float:
    rate = values.double()
    if not (rate == 0 or 1e-200 < rate < 1e6):
        raise Misfit
    return rate


def _composed(values: Values) -> dict[str, Any]:
    parts = []
    for _ in range(values.varint(most=64)):
        kind = COMPOSED_KINDS[values.varint(most=len(COMPOSED_KINDS) - 1)]
        parts.append({kind: _rate(values) if kind == "Exponential" else values.varint()})
    return {"schedulers": parts}


def _optimizer(values: Values, fields: tuple[str, ...]) -> Record:
    item, first_rank = {}, 0
    for _ in range(values.varint(most=_MOST_PARAMETERS)):
        if not _ID.match(values.cursor.peek(40)):
            raise Misfit
        owner = values.text()
        values.varint(most=0)  # V1
        number = values.varint(most=8)
        state = _state(values, fields)
        # The variant's number is the rank only since Rank0 was added, so the tensors are asked.
        if shapes := [tensor["shape"] for tensor in state.values() if isinstance(tensor, dict)]:
            first_rank = len(shapes[0]) - number
        if first_rank not in (0, 1):
            raise Misfit
        item[owner] = {"V1": {f"Rank{number + first_rank}": state}}
    return Record(values.metadata, item, state_fields=fields, first_rank=first_rank)


def _state(values: Values, fields: tuple[str, ...]) -> dict[str, Any]:
    state = {}
    for field in fields:
        if not field.startswith("?") or values.varint(most=1):
            state[field.lstrip("?")] = values.varint() if field.endswith(".time") else values.tensor()
    return state


def _model(values: Values) -> Record:
    cursor = values.cursor
    parameters: list[dict[str, Any]] = []
    gaps = []
    while True:
        gap, id_text = _next_id(cursor, is_first=not parameters)
        gaps.append(gap)
        if id_text is None:
            return Record(values.metadata, parameters, gaps=tuple(gaps))
        if len(parameters) >= _MOST_PARAMETERS:
            raise over_limit(cursor.store.name, "the number of tensors", None, _MOST_PARAMETERS)
        try:
            parameters.append({"id": id_text, "param": values.tensor()})
        except Misfit as misfit:
            if misfit.ended:
                misfit.ended.lose(f"tensor {len(parameters)}")
            raise misfit.ended or cursor.damaged(f"tensor {len(parameters)} does not match its shape") from None


def _next_id(cursor: Cursor, is_first: bool) -> tuple[bytes, str | None]:
    """Step over the next parameter's id. Gives the bytes before it, and the id, which is None at the end."""
    cursor.fill(2**10)
    found = _ID.search(cursor.window, cursor.at, cursor.at + 2**10)
    if found is None:
        cursor.fill(_GAP_BYTES)
        found = _ID.search(cursor.window, cursor.at)
    gap = cursor.window[cursor.at : found.start() if found else None]
    if found is None and (len(gap) >= _GAP_BYTES or is_first or _breaks_off(gap)):
        raise cursor.damaged("it breaks off, or holds data that is not a module's parameters")
    if len(gap.translate(None, _SMALL)) > _MOST_LARGE:
        raise cursor.damaged("it holds data that is not a module's parameters")
    if found is None:
        return gap, None
    cursor.at = found.end()
    return gap, found[0][1:].decode()


def _breaks_off(tail: bytes) -> bool:
    return re.search(rb"[\x0a\x0d\x24][-0-9a-v]+\Z", tail) is not None
