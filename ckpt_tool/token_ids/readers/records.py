"""Indices in JSON: one record a line, one document of records, or a tokenizer."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ckpt_tool.token_ids.readers.cells import (
    Unreadable,
    Use,
    choose_name,
    find_name,
    indices_in,
    not_an_index,
    plain_name,
)
from ckpt_tool.token_ids.readers.lines import Text
from ckpt_tool.token_ids.readers.tally import Tally
from ckpt_tool.token_ids.readers.vocabulary import is_tokenizer, read_tokenizer

_BLANK = re.compile(r"\s*")
_TITLE_LINES = 10
_SIZE = "vocab_size"

Record = tuple[int, Any]
"""The line that a value starts on, and the value."""


def looks_like_json(text: Text) -> bool:
    """A vocabulary may start with `[PAD]`, a list with `{`, and a stream of records with a title."""
    lines = text.head.lstrip("\ufeff").strip().splitlines()[:_TITLE_LINES]
    return bool(re.match(r'\s*(\{\s*"|\[\s*[-0-9\[{"])', "\n".join(lines))) or any(
        re.match(r'\s*\{\s*".*":.*\}\s*$', line) for line in lines
    )


def read_json(text: Text, field: str | None, use: Use, tally: Tally) -> None:
    records = _records(text)
    first = next(records, None)
    if first is None:
        return
    second = next(records, None)
    is_document = second is None and not text.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    if is_document and use == "ids" and field in (None, _SIZE) and (size := _vocabulary_size(first[1])):
        tally.part = f"field {_SIZE}"
        tally.add_count(size)
    elif is_document and field is None and is_tokenizer(first[1], use):
        read_tokenizer(text, first[1], use, tally)
    elif second is None and isinstance(first[1], list):
        _read_records(text, ((None, f"item {i}", each) for i, each in enumerate(first[1])), field, use, tally)
    else:
        every = chain([first], [second] if second else [], records)
        _read_records(text, ((line, None, each) for line, each in every), field, use, tally)


def _vocabulary_size(config: Any) -> int | None:
    """A config gives a count, where a vocabulary with such a token would give an id."""
    if not isinstance(config, dict) or type(size := config.get(_SIZE)) is not int or size < 1:
        return None
    return None if all(type(each) is int for each in config.values()) and {0, 1} <= set(config.values()) else size


def _read_records(
    text: Text, records: Iterator[tuple[int | None, str | None, Any]], field: str | None, use: Use, tally: Tally
) -> None:
    absent: Unreadable | None = None
    for line, item, record in records:
        try:
            if field is None and isinstance(record, dict):
                field = list(record)[choose_name(list(record), use, "field", text.name)]
            try:
                value = record if field is None else _field_of(record, field)
            except _Absent as fault:
                absent, value = absent or fault, None
            tally.add(_flattened(value), line, item)
        except Unreadable as fault:
            raise text.error(f"{item}: {fault.message}" if item else fault.message, fault.hint, line) from None
    if absent and not tally.count:
        raise text.error(absent.message, absent.hint)
    tally.part = field and f"field {field}"


class _Absent(Unreadable):
    """One record may lack the field. All of them may not."""


def _field_of(record: Any, field: str) -> Any:
    if isinstance(record, list):
        return [_field_of(each, field) for each in record]
    if not isinstance(record, dict):
        raise _Absent(f"there is no field {field!r}", "The records are plain values, so leave out the # and the name.")
    if field in record:
        return record[field]
    names, plain = list(record), set(map(plain_name, record))
    head, _, rest = (field, "", "") if plain_name(field) in plain else field.partition(".")
    try:
        value = record[names[find_name(head, names, "field")]]
    except Unreadable as fault:
        raise (fault if plain_name(head) in plain else _Absent(fault.message, fault.hint)) from None
    return _field_of(value, rest) if rest else value


def _flattened(value: Any) -> list[int]:
    if type(value) is int:
        return [value]
    if isinstance(value, list):
        if set(map(type, value)) <= {int}:
            return value
        return [index for each in value for index in _flattened(each)]
    if value is None:
        return []
    if isinstance(value, str):
        return indices_in(value)
    if isinstance(value, float) and value.is_integer():
        return [int(value)]
    raise not_an_index(value)


def _records(text: Text) -> Iterator[Record]:
    started = False
    for number, line in enumerate(text.lines(), 1):
        content = line.strip()
        if not content or content.startswith(("#", "//")) or not (started or content.startswith(("{", "["))):
            continue
        try:
            record = json.loads(content)
        except (ValueError, RecursionError) as error:
            if started:
                raise _invalid(text, error, number) from None
            yield from _spread_records(text, number)
            return
        started = True
        yield number, record


def _spread_records(text: Text, line: int) -> Iterator[Record]:
    """Values that take several lines each, from `line` on."""
    content = text.whole()
    decoder = json.JSONDecoder()
    start = len(content) - len(content.split("\n", line - 1)[-1])
    counted = start
    while (start := _skip_blanks(content, start)) < len(content):
        line, counted = line + content.count("\n", counted, start), start
        try:
            record, start = decoder.raw_decode(content, start)
        except (ValueError, RecursionError) as error:
            raise _invalid(text, error, getattr(error, "lineno", line)) from None
        yield line, record


def _skip_blanks(content: str, start: int) -> int:
    blanks = _BLANK.match(content, start)
    return blanks.end() if blanks else start


def _invalid(text: Text, error: Exception, line: int) -> Exception:
    reason = (
        error.msg if isinstance(error, json.JSONDecodeError) else "it is nested too deeply, or a number is too long"
    )
    return text.error(f"this is not valid JSON: {reason}", "Fix this line, or save the file again.", line)
