"""Lists in which each entry has an index: a tokenizer.json, a vocab.json or a vocab.txt."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ckpt_tool.core.wording import plural
from ckpt_tool.token_ids.readers.cells import Use, is_numeric, is_usual
from ckpt_tool.token_ids.readers.lines import Text
from ckpt_tool.token_ids.readers.tally import Tally

_FEWEST_ENTRIES = 2
_SAMPLE_LINES = 200
_INTEGER = re.compile(r"-?[0-9]{1,30}")
_SAVE_AGAIN = "Save the tokenizer again, or give the number of tokens instead."


def is_tokenizer(document: Any, use: Use) -> bool:
    """Whether a JSON document gives each token or class its index."""
    if not isinstance(document, dict):
        return bool(_names_by_index(document, use))
    if "added_tokens" in document or (isinstance(document.get("model"), dict) and "vocab" in document["model"]):
        return True
    if _names_by_index(document, use):
        return True
    if len(document) < _FEWEST_ENTRIES or not all(type(index) is int for index in document.values()):
        return False
    # One record of whole numbers, such as {"id": 7, "label": 2}, looks the same but does not count up from 0.
    return {0, 1} <= set(document.values()) or not any(is_usual(name, use) for name in document)


def read_tokenizer(text: Text, document: Any, use: Use, tally: Tally) -> None:
    """Add the index of every token or class to the tally, with those that the tokenizer inserts itself."""
    if names := _names_by_index(document, use):
        document = {}
    try:
        learned, added = names or dict(_learned(document)), dict(_added(document))
    except (KeyError, TypeError, ValueError, AttributeError, IndexError):
        raise text.error("its vocabulary is not laid out as in a tokenizer.json", _SAVE_AGAIN) from None
    tokens = dict(_inserted(document)) | learned | added
    if not all(type(index) is int for index in tokens):
        raise text.error("one of its token ids is not a whole number", _SAVE_AGAIN)
    tally.is_vocabulary = True
    for index in sorted(tokens):
        if 0 <= index < tally.size:
            tally.add((index,))
            continue
        tally.only_added = tally.only_added and index in added
        tally.add((index,), None, repr(tokens[index]))
    if tally.examples:
        index = tally.examples[0].value
        tally.examples[0] = tally.examples[0]._replace(line=_line_of(text.whole(), index, tokens[index]))


def read_vocabulary(text: Text, tally: Tally) -> None:
    """One entry a line. A blank line between entries takes an index, as it does when a tokenizer loads the file."""
    tally.is_vocabulary = True
    tally.only_added = False
    pending_blanks: list[int] = []
    blanks = 0
    for index, line in enumerate(text.lines()):
        if not line.strip(" \t\n"):
            pending_blanks.append(index)
            continue
        for blank in pending_blanks:
            tally.add((blank,), blank + 1, "''")
        blanks += len(pending_blanks)
        pending_blanks.clear()
        tally.add((index,), index + 1, repr(line.rstrip("\n")))
    if blanks:
        tally.notes.append(
            f"{text.name} has {plural(blanks, 'blank line')} before its last entry. Each takes an index."
        )


def numbered_side(text: Text, use: Use) -> int | None:
    """For lines such as `img.jpg 3` or `3 cat`: the end, 0 or -1, that holds the index."""
    lines = text.head.splitlines()
    if not text.head.endswith("\n"):
        lines = lines[:-1]  # the sample may end inside a line
    lines = lines or [text.head]
    rows = [words for line in lines[:_SAMPLE_LINES] if (words := line.split())]
    for side in (-1, 0):
        if len(rows) < _FEWEST_ENTRIES or not all(_INTEGER.fullmatch(words[side]) for words in rows):
            continue
        numbers = [int(words[side]) for words in rows]
        names = {tuple(words[:-1] if side else words[1:]) for words in rows}
        # `Class 1` is a name. Beside a token, a number that does not count up is how often it was seen.
        counts_up = numbers[0] <= 1 and numbers == sorted(set(numbers))
        if len(names) > 1 and (use == "labels" or counts_up):
            return side
    return None


def read_numbered(text: Text, side: int, tally: Tally) -> None:
    """Add the number at one end of each line to the tally."""
    tally.part = "the last number of each line" if side else "the first number of each line"
    for line, content in enumerate(text.lines(), 1):
        if words := content.split():
            if not _INTEGER.fullmatch(words[side]):
                raise text.error("the lines above have an index, and this one has none", "Add it to this line.", line)
            tally.add((int(words[side]),), line)


def _names_by_index(document: Any, use: Use) -> dict[int, str]:
    """`["cat", "dog"]`, `{"0": "cat"}`, or the same under a config's `id2label`."""
    if isinstance(document, dict) and use == "labels":
        document = document.get("id2label", document)
    if isinstance(document, list) and all(isinstance(name, str) for name in document):
        is_list_of_names = len(set(document)) == len(document) and not all(map(is_numeric, document))
        return dict(enumerate(document)) if is_list_of_names else {}
    if isinstance(document, dict) and all(_INTEGER.fullmatch(key) for key in document):
        return {int(key): name for key, name in document.items() if isinstance(name, str)}
    return {}


def _learned(document: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    is_bare = all(type(index) is int for index in document.values())
    vocabulary = document if is_bare else document["model"]["vocab"]
    if isinstance(vocabulary, list):  # Unigram: [token, score] pairs, in the order of their ids
        yield from ((index, entry[0]) for index, entry in enumerate(vocabulary))
    else:
        yield from ((index, token) for token, index in vocabulary.items())


def _added(document: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    entries = document.get("added_tokens")
    for entry in entries if isinstance(entries, list) else ():
        yield entry["id"], entry["content"]


def _inserted(document: dict[str, Any]) -> Iterator[tuple[int, Any]]:
    """The ids that padding and post-processing put in. They need not be in the vocabulary."""
    steps = [document.get("padding"), document.get("post_processor")]
    while steps:
        step = steps.pop()
        if not isinstance(step, dict):
            continue
        yield from ((index, token) for index, token in _inserted_by(step) if type(index) is int)
        if isinstance(inner := step.get("processors"), list):
            steps += inner


def _inserted_by(step: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    yield step.get("pad_id"), step.get("pad_token")
    for key in ("cls", "sep"):
        if isinstance(pair := step.get(key), list) and len(pair) == 2:
            token, index = pair
            yield index, token
    special = step.get("special_tokens")
    if not isinstance(special, dict):
        return
    for token, entry in special.items():
        if isinstance(entry, dict) and isinstance(ids := entry.get("ids"), list):
            yield from ((index, token) for index in ids)


def _line_of(content: str, index: int, token: Any) -> int | None:
    spellings = "|".join(re.escape(json.dumps(token, ensure_ascii=escaped)) for escaped in (False, True))
    for regex in (rf'"(?:pad_)?id"\s*:\s*{index}\b', rf"(?:{spellings})\s*:\s*{index}\b", spellings):
        if found := re.search(regex, content):
            return content.count("\n", 0, found.start()) + 1
    return None
